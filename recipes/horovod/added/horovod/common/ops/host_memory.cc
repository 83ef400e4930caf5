#include "host_memory.h"

#include <cerrno>
#include <chrono>
#include <climits>
#include <random>
#include <string>

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace horovod {
namespace common {

namespace {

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

std::unique_ptr<HostMemory> HostMemory::Connect(const Peers& peers, int64_t bytes, bool wanted) {
  auto memory = std::make_unique<HostMemory>(bytes);
  Invitation invitation{getpid(), -1, 0};
  if (wanted && peers.rank == 0) {
    std::random_device random;
    invitation.token = (uint64_t)random() << 32 | random();
    memory->file_ = (int)syscall(SYS_memfd_create, invitation.Name().c_str(), 1 /* MFD_CLOEXEC */);
    invitation.file = ftruncate(memory->file_, memory->bytes_) == 0 ? memory->file_ : -1;
  }
  if (peers.size > 1) {
    peers.copy_from_first(&invitation, sizeof(invitation));
  }
  if (wanted && peers.rank != 0) {
    memory->file_ = invitation.Open();
  }
  return peers.all(invitation.file >= 0 && memory->Map(peers.rank)) ? std::move(memory) : nullptr;
}

HostMemory::~HostMemory() {
  if (bell_ != nullptr) {
    munmap(bell_, bytes_);
  }
  if (file_ >= 0) {
    close(file_);
  }
}

bool HostMemory::Map(int rank) {
  void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (memory == MAP_FAILED) {
    return false;
  }
  bell_ = static_cast<Bell*>(memory);
  auto lock = LockOf(rank);
  return fcntl(file_, F_SETLK, &lock) == 0;
}

void HostMemory::Ring() {
  if (bell_->sleepers > 0) {
    ++bell_->rings;
    syscall(SYS_futex, &bell_->rings, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }
}

bool HostMemory::Await(const std::function<bool()>& ready) {
  const auto spin_end = std::chrono::steady_clock::now() + kSpinForPeers;
  while (!ready()) {
    if (std::chrono::steady_clock::now() < spin_end) {
      continue;
    }
    // In this order, either Ring sees the sleeper or the sleeper sees the progress.
    ++bell_->sleepers;
    const uint32_t ticket = bell_->rings;
    const bool is_ready = ready();
    const bool timed_out = !is_ready &&
                           syscall(SYS_futex, &bell_->rings, FUTEX_WAIT, ticket, &kSleepBetweenRollCalls, nullptr, 0) &&
                           errno == ETIMEDOUT;
    --bell_->sleepers;
    if (is_ready || timed_out) {
      return is_ready;
    }
  }
  return true;
}

void HostMemory::Leave(int own_rank) {
  auto lock = LockOf(own_rank);
  lock.l_type = F_UNLCK;
  fcntl(file_, F_SETLK, &lock);
}

bool HostMemory::HasLeft(int rank) const {
  auto lock = LockOf(rank);
  return fcntl(file_, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

} // namespace common
} // namespace horovod
