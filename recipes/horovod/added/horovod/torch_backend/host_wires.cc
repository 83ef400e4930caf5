// Wires through shared memory: a few slots for each pair of ranks and direction.

#include <algorithm>
#include <chrono>
#include <cstring>

#include "wires.h"

namespace horovod {
namespace backend {

namespace {

constexpr int64_t kSlots = 8;

class InHostMemory : public Wires {
public:
  struct Pipe {
    alignas(128) std::atomic<int64_t> sent;
    alignas(128) std::atomic<int64_t> released;
  };

  // Small enough to stay in the cache between its two copies. Only the pipes that are used take memory.
  static size_t SlotBytes(int size) { return std::clamp(64 / size, 1, 8) * (16 << 10); }

  InHostMemory(const common::Peers& peers, std::unique_ptr<common::HostMemory> memory)
      : Wires(peers.rank, peers.size, SlotBytes(peers.size)), memory_(std::move(memory)),
        pipes_(reinterpret_cast<Pipe*>(memory_->Data())), slots_(reinterpret_cast<char*>(pipes_ + size * size)) {}

  bool TrySend(int peer, const char* data, size_t bytes) override {
    const int index = rank * size + peer;
    Pipe& pipe = pipes_[index];
    const int64_t number = pipe.sent;
    if (number - pipe.released == kSlots) {
      return false;
    }
    std::memcpy(Slot(index, number), data, bytes);
    ++pipe.sent;
    memory_->Ring();
    return true;
  }

  const char* TryReceive(int peer, char*, size_t) override {
    const int index = peer * size + rank;
    const int64_t number = pipes_[index].released;
    return number < pipes_[index].sent ? Slot(index, number) : nullptr;
  }

  void Release(int peer) override {
    ++pipes_[peer * size + rank].released;
    memory_->Ring();
  }

  bool Await(const std::function<bool()>& progress) override {
    // The other ranks' traffic rings the same bell, and must not keep this one from looking up.
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    bool moved = false;
    memory_->Await([&] { return (moved = progress()) || std::chrono::steady_clock::now() > end; });
    return moved;
  }

  void Leave() override { memory_.reset(); }
  bool HasLeft(int peer) override { return memory_->HasLeft(peer); }

private:
  char* Slot(int pipe, int64_t number) const { return slots_ + (pipe * kSlots + number % kSlots) * piece_bytes; }

  std::unique_ptr<common::HostMemory> memory_;
  Pipe* const pipes_;
  char* const slots_;
};

} // namespace

std::shared_ptr<Wires> HostWires(const common::Peers& peers, bool wanted) {
  const int64_t pipe_bytes = sizeof(InHostMemory::Pipe) + kSlots * InHostMemory::SlotBytes(peers.size);
  auto memory = common::HostMemory::Connect(peers, pipe_bytes * peers.size * peers.size, wanted);
  return memory ? std::make_shared<InHostMemory>(peers, std::move(memory)) : nullptr;
}

} // namespace backend
} // namespace horovod
