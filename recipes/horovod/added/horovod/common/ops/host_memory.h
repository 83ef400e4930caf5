// Memory that the ranks of one host share, with a bell to sleep on.
//
// It has no name in any file system. The first rank makes it and the others open that rank's descriptor through /proc,
// which only the same user can. So it is gone with the last rank, however that ends.

#ifndef HOROVOD_OPS_HOST_MEMORY_H
#define HOROVOD_OPS_HOST_MEMORY_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace horovod {
namespace common {

// How ranks talk before they share anything. The ranks are one host's, but `all` may take in other hosts' too.
struct Peers {
  int rank;
  int size;
  std::function<void(void* data, size_t bytes)> copy_from_first;
  std::function<bool(bool)> all;
};

class HostMemory {
public:
  // A collective call. Returns zeroed memory on all ranks, or null on all.
  static std::unique_ptr<HostMemory> Connect(const Peers& peers, int64_t bytes, bool wanted);

  explicit HostMemory(int64_t bytes) : bytes_(sizeof(Bell) + bytes) {}
  HostMemory(const HostMemory&) = delete;
  ~HostMemory();

  char* Data() const { return reinterpret_cast<char*>(bell_ + 1); }
  // To follow each change that another rank may wait for.
  void Ring();
  // Sleeps until such a change makes `ready` true. Returns false after a tenth of a second without any.
  bool Await(const std::function<bool()>& ready);
  void Leave(int own_rank);
  // Whether that other rank has left, died, or let go of this memory.
  bool HasLeft(int rank) const;

private:
  struct alignas(128) Bell {
    std::atomic<uint32_t> rings;
    std::atomic<uint32_t> sleepers;
  };

  bool Map(int rank);

  const int64_t bytes_;
  int file_ = -1;
  Bell* bell_ = nullptr; // the start of the memory
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_HOST_MEMORY_H
