// Memory that the ranks of one host share: for each a ring of pieces, and two counters of its progress.
//
// It has no name in any file system. The first rank makes it and the others open that rank's descriptor through /proc,
// which only the same user can. So it is gone with the last rank, however that ends.

#ifndef HOROVOD_OPS_HOST_RING_H
#define HOROVOD_OPS_HOST_RING_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace horovod {
namespace common {

class Controller;

class HostRing {
public:
  // A rank can be this far ahead of one that has lost its core.
  static constexpr int64_t kPieces = 8;

  enum Stage { kPosted, kReduced };

  // A collective call. Returns a ring of this host's ranks, on all hosts or on none.
  static std::unique_ptr<HostRing> Connect(Controller& controller, bool wanted);

  HostRing(int rank, int size);
  HostRing(const HostRing&) = delete;
  ~HostRing();

  // Pieces are numbered from the ring's making on.
  char* Piece(int owner, int64_t number) const;
  int64_t Count(Stage stage) const { return counters_[rank].of[stage]; }
  int64_t CountOfSlowest(Stage stage) const;
  void Advance(Stage stage);
  // Sleeps until another rank's progress makes `ready` true. Throws if a rank has died.
  void Await(const std::function<bool()>& ready);
  // From now on the others take this rank for dead.
  void Leave();

  const int rank;
  const int size;
  const int64_t share_bytes; // a piece has a share for each rank

private:
  struct alignas(128) Bell {
    std::atomic<uint32_t> rings;
    std::atomic<uint32_t> sleepers;
  };
  struct alignas(128) Counters {
    std::atomic<int64_t> of[2];
  };

  int64_t Bytes() const;
  bool Map();
  bool HasLostARank() const;

  int file_ = -1;
  Bell* bell_ = nullptr; // the start of the memory
  Counters* counters_ = nullptr;
  char* pieces_ = nullptr;
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_HOST_RING_H
