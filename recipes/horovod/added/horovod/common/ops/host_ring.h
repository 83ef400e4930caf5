// Shared memory that holds for each rank a ring of pieces, and two counters of its progress.

#ifndef HOROVOD_OPS_HOST_RING_H
#define HOROVOD_OPS_HOST_RING_H

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "../message.h"
#include "host_memory.h"

namespace horovod {
namespace common {

class HostRing {
public:
  // A rank can be this far ahead of one that has lost its core.
  static constexpr int64_t kPieces = 8;

  enum Stage { kPosted, kReduced };

  // A collective call. Returns a ring of this host's ranks, on all hosts or on none.
  static std::unique_ptr<HostRing> Connect(const Peers& peers, bool wanted);

  HostRing(int rank, int size);

  // Pieces are numbered from the ring's making on.
  char* Piece(int owner, int64_t number) const;
  int64_t Count(Stage stage) const { return counters_[rank].of[stage]; }
  int64_t CountOfSlowest(Stage stage) const;
  void Advance(Stage stage);
  // Sleeps until another rank's progress makes `ready` true. Throws if a rank has died.
  void Await(const std::function<bool()>& ready);
  // From now on the others take this rank for dead.
  void Leave() { memory_->Leave(rank); }

  const int rank;
  const int size;
  const int64_t share_bytes; // a piece has a share for each rank
  std::function<void(std::chrono::steady_clock::time_point since)> while_stalled; // may end Await by throwing

private:
  struct alignas(128) Counters {
    std::atomic<int64_t> of[2];
  };

  std::unique_ptr<HostMemory> memory_;
  Counters* counters_ = nullptr;
  char* pieces_ = nullptr;
};

// Over the ring's ranks. The type is float32, float64 or int64, and the input may be the output.
void SumOnHost(HostRing& ring, DataType type, const void* input, void* output, int64_t length, double scale);

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_HOST_RING_H
