#include "collective_lane.h"

#include <utility>

namespace horovod {
namespace backend {

void CollectiveLane::Submit(std::shared_ptr<Collective> call, bool is_blocking) {
  std::unique_lock<std::mutex> lock(mutex_);
  // A callback may wait for the collective that it starts, as PowerSGD's does, so that can't be left in the queue.
  const bool is_callback = running_ != nullptr && runner_ == std::this_thread::get_id();
  if (!is_callback) {
    CheckIsOpen();
  }
  call->number = ++submitted;
  const bool reduces = std::string_view(call->kind).find("reduce") != std::string_view::npos;
  call->listed.emplace(call->kind, "#" + std::to_string(call->number) + " of " + members.name, reduces, call->bytes);
  if (is_callback) {
    while (!queue_.empty() && queue_.front()->number <= running_->last_before_callbacks) {
      RunFirst(lock);
    }
  } else if (!is_blocking || !IsIdle()) {
    queue_.push_back(std::move(call));
    return WakeThread();
  }
  const Waiting waiting;
  queue_.push_front(std::move(call));
  RunFirst(lock);
  if (!queue_.empty()) {
    WakeThread();
  }
}

void CollectiveLane::RunFirst(std::unique_lock<std::mutex>& lock) {
  auto call = std::move(queue_.front());
  queue_.pop_front();
  Collective* const outer = std::exchange(running_, call.get());
  runner_ = std::this_thread::get_id();
  std::exception_ptr error = failure_;
  lock.unlock();
  try {
    if (!error) {
      algorithms_.Agree(call->signature, call->timeout);
      call->listed->Start();
      call->run(algorithms_);
    }
  } catch (const std::exception&) {
    std::lock_guard<std::mutex> guard(mutex_);
    Fail(error = std::current_exception(), std::make_shared<decltype(call->run)>(call->run));
  }
  call->listed.reset();
  call->finish(error);
  // Freeing a tensor can take the GIL, so it happens neither under the lock nor after the lane's end.
  call->finish = nullptr;
  call->run = nullptr;
  lock.lock();
  running_ = outer;
  EndIfDue();
}

void CollectiveLane::Serve(std::unique_lock<std::mutex>& lock) {
  while (changed_.wait(lock, [&] { return ended_ || (!queue_.empty() && running_ == nullptr); }), !ended_) {
    RunFirst(lock);
  }
}

void CollectiveLane::LeaveWires() {
  algorithms_.Leave();
  Lane::LeaveWires();
}

} // namespace backend
} // namespace horovod
