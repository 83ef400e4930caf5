#include "host_ring.h"

#include <algorithm>
#include <stdexcept>

namespace horovod {
namespace common {

namespace {

// A piece stays in the processor's cache between its three steps.
constexpr int64_t kPieceBytes = 512 << 10;
constexpr int64_t kSmallestShare = 16 << 10;

} // namespace

std::unique_ptr<HostRing> HostRing::Connect(const Peers& peers, bool wanted) {
  auto ring = std::make_unique<HostRing>(peers.rank, peers.size);
  const int64_t size = peers.size;
  ring->memory_ = HostMemory::Connect(peers, size * (sizeof(Counters) + kPieces * size * ring->share_bytes), wanted);
  if (ring->memory_ == nullptr) {
    return nullptr;
  }
  ring->counters_ = reinterpret_cast<Counters*>(ring->memory_->Data());
  ring->pieces_ = reinterpret_cast<char*>(ring->counters_ + size);
  return ring;
}

HostRing::HostRing(int rank, int size)
    : rank(rank), size(size), share_bytes(std::max<int64_t>(1, kPieceBytes / size / kSmallestShare) * kSmallestShare) {}

char* HostRing::Piece(int owner, int64_t number) const {
  return pieces_ + (owner * kPieces + number % kPieces) * size * share_bytes;
}

int64_t HostRing::CountOfSlowest(Stage stage) const {
  int64_t count = Count(stage);
  for (int other = 0; other < size; ++other) {
    count = std::min(count, counters_[other].of[stage].load());
  }
  return count;
}

void HostRing::Advance(Stage stage) {
  ++counters_[rank].of[stage];
  memory_->Ring();
}

void HostRing::Await(const std::function<bool()>& ready) {
  const auto since = std::chrono::steady_clock::now();
  while (!memory_->Await(ready)) {
    for (int other = 0; other < size; ++other) {
      if (other != rank && memory_->HasLeft(other) && !ready()) {
        throw std::runtime_error(
            "Horovod has been shut down: a rank of this host ended or failed during an allreduce.");
      }
    }
    if (while_stalled) {
      while_stalled(since);
    }
  }
}

} // namespace common
} // namespace horovod
