#include "lane.h"

#include <algorithm>
#include <sstream>
#include <thread>
#include <utility>

namespace horovod {
namespace backend {

namespace {

thread_local const Lane* lane_of_thread = nullptr;

// Never destroyed, because threads can wait while the process exits.
std::mutex& waiters_mutex = *new std::mutex;
std::vector<pthread_t>& waiters = *new std::vector<pthread_t>;

} // namespace

Waiting::Waiting() {
  std::lock_guard<std::mutex> guard(waiters_mutex);
  waiters.push_back(pthread_self());
}

Waiting::~Waiting() {
  std::lock_guard<std::mutex> guard(waiters_mutex);
  waiters.erase(std::find(waiters.begin(), waiters.end(), pthread_self()));
}

bool Waiting::Includes(pthread_t thread) {
  std::lock_guard<std::mutex> guard(waiters_mutex);
  return std::count(waiters.begin(), waiters.end(), thread) > 0;
}

void Lane::Close(Milliseconds patience) {
  std::lock_guard<std::mutex> guard(mutex_);
  closed_ = true;
  patience_ = std::min(patience, patience_.load());
  EndIfDue();
}

void Lane::AwaitEnd() {
  std::unique_lock<std::mutex> lock(mutex_);
  changed_.wait(lock, [&] { return ended_ || IsOwnThread(); });
}

void Lane::GiveUp(const std::string& reason) {
  std::lock_guard<std::mutex> guard(mutex_);
  if (!IsIdle() && !gives_up_) {
    reason_to_give_up_ = reason;
    gives_up_ = true;
  }
}

bool Lane::IsOwnThread() const { return lane_of_thread == this; }

void Lane::CheckPatience(const std::string& call, int peer, Clock::time_point since, Milliseconds timeout) const {
  if (gives_up_) {
    throw std::runtime_error(reason_to_give_up_);
  }
  const auto waited = std::chrono::duration_cast<Milliseconds>(Clock::now() - since);
  if (waited < std::min(timeout, patience_.load())) {
    return;
  }
  std::ostringstream text;
  text << "Horovod's back end " << (waited < timeout ? "was closed" : "timed out") << ": " << members.Rank(wires->rank)
       << " waited " << std::min(waited, timeout).count() << " ms for "
       << (peer < 0 ? "another rank" : members.Rank(peer)) << " in " << call << " of " << members.name
       << (waited < timeout ? "." : ". The group's timeout sets that limit.");
  throw std::runtime_error(text.str());
}

std::runtime_error Lane::Deserted(const std::string& call, int peer) const {
  return std::runtime_error("Horovod's back end lost a rank: " + members.Rank(wires->rank) + " waits in " + call +
                            " of " + members.name + ", which " + members.Rank(peer) +
                            " has left. It has ended, failed, or destroyed the group.");
}

void Lane::CheckIsOpen() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  if (closed_) {
    throw std::runtime_error("Horovod's back end was closed: " + members.name + " has been destroyed.");
  }
}

void Lane::WakeThread() {
  if (!has_thread_) {
    std::thread([this, alive = shared_from_this()] {
      pthread_setname_np(pthread_self(), "horovod-backend");
      lane_of_thread = this;
      std::unique_lock<std::mutex> lock(mutex_);
      Serve(lock);
    }).detach();
    has_thread_ = true;
  }
  changed_.notify_all();
}

void Lane::Fail(std::exception_ptr error, std::shared_ptr<void> buffers) {
  if (!failure_) {
    failure_ = error;
    // MPI can't take a message back, and may still touch its memory. So that is never freed.
    new std::pair(shared_from_this(), std::move(buffers));
  }
  if (!std::exchange(has_left_, true)) {
    LeaveWires();
  }
}

void Lane::EndIfDue() {
  if (closed_ && IsIdle()) {
    if (!std::exchange(has_left_, true)) {
      LeaveWires();
    }
    ended_ = true;
    changed_.notify_all();
  }
}

} // namespace backend
} // namespace horovod
