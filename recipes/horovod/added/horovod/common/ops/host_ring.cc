#include "host_ring.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../controller.h"

namespace horovod {
namespace common {

namespace {

// A piece stays in the processor's cache between its three steps.
constexpr int64_t kPieceBytes = 512 << 10;
constexpr int64_t kSmallestShare = 16 << 10;
// About as long as a rank that is running takes for a step.
constexpr std::chrono::microseconds kSpinForPeers{50};
constexpr timespec kSleepBetweenRollCalls{0, 100'000'000};

struct Invitation {
  int64_t process;
  int64_t file;
  uint64_t token;

  std::string Name() const { return "horovod-" + std::to_string(token); }

  // On another host, or in another container, that process and descriptor are something else.
  int Open() const {
    const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(file);
    char target[128] = {};
    const bool is_ours = readlink(path.c_str(), target, sizeof(target) - 1) > 0 &&
                         std::string(target).find(Name()) != std::string::npos;
    return is_ours ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  }
};

// Each rank locks the byte with its number. The kernel takes the lock away when the rank ends.
struct flock LockOf(int rank) {
  struct flock lock = {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = rank;
  lock.l_len = 1;
  return lock;
}

} // namespace

std::unique_ptr<HostRing> HostRing::Connect(Controller& controller, bool wanted) {
  auto ring = std::make_unique<HostRing>(controller.GetLocalRank(), controller.GetLocalSize());
  Invitation invitation{getpid(), -1, 0};
  if (wanted && ring->rank == 0) {
    std::random_device random;
    invitation.token = (uint64_t)random() << 32 | random();
    ring->file_ = (int)syscall(SYS_memfd_create, invitation.Name().c_str(), 1 /* MFD_CLOEXEC */);
    invitation.file = ftruncate(ring->file_, ring->Bytes()) == 0 ? ring->file_ : -1;
  }
  if (ring->size > 1) {
    controller.Bcast(&invitation, sizeof(invitation), 0, Communicator::LOCAL);
  }
  if (wanted && ring->rank != 0) {
    ring->file_ = invitation.Open();
  }
  std::vector<long long> works{invitation.file >= 0 && ring->Map()};
  controller.CrossRankBitwiseAnd(works, 1);
  return works[0] ? std::move(ring) : nullptr;
}

HostRing::HostRing(int rank, int size)
    : rank(rank), size(size), share_bytes(std::max<int64_t>(1, kPieceBytes / size / kSmallestShare) * kSmallestShare) {}

HostRing::~HostRing() {
  if (bell_ != nullptr) {
    munmap(bell_, Bytes());
  }
  if (file_ >= 0) {
    close(file_);
  }
}

int64_t HostRing::Bytes() const { return sizeof(Bell) + size * (sizeof(Counters) + kPieces * size * share_bytes); }

bool HostRing::Map() {
  void* memory = mmap(nullptr, Bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (memory == MAP_FAILED) {
    return false;
  }
  bell_ = static_cast<Bell*>(memory);
  counters_ = reinterpret_cast<Counters*>(bell_ + 1);
  pieces_ = reinterpret_cast<char*>(counters_ + size);
  auto lock = LockOf(rank);
  return fcntl(file_, F_SETLK, &lock) == 0;
}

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
  if (bell_->sleepers > 0) {
    ++bell_->rings;
    syscall(SYS_futex, &bell_->rings, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }
}

void HostRing::Await(const std::function<bool()>& ready) {
  const auto spin_end = std::chrono::steady_clock::now() + kSpinForPeers;
  while (!ready()) {
    if (std::chrono::steady_clock::now() < spin_end) {
      continue;
    }
    // In this order, either Advance sees the sleeper or the sleeper sees the progress.
    ++bell_->sleepers;
    const uint32_t ticket = bell_->rings;
    const bool timed_out = !ready() &&
                           syscall(SYS_futex, &bell_->rings, FUTEX_WAIT, ticket, &kSleepBetweenRollCalls, nullptr, 0) &&
                           errno == ETIMEDOUT;
    --bell_->sleepers;
    if (timed_out && HasLostARank() && !ready()) {
      throw std::runtime_error("Horovod has been shut down: a rank of this host ended or failed during an allreduce.");
    }
  }
}

void HostRing::Leave() {
  auto lock = LockOf(rank);
  lock.l_type = F_UNLCK;
  fcntl(file_, F_SETLK, &lock);
}

bool HostRing::HasLostARank() const {
  for (int other = 0; other < size; ++other) {
    auto lock = LockOf(other);
    if (other != rank && fcntl(file_, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK) {
      return true;
    }
  }
  return false;
}

} // namespace common
} // namespace horovod
