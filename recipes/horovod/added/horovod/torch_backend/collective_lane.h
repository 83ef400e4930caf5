// Runs a group's collectives one after another: a blocking one on its caller's thread, the others on the lane's.

#ifndef HOROVOD_BACKEND_COLLECTIVE_LANE_H
#define HOROVOD_BACKEND_COLLECTIVE_LANE_H

#include <deque>
#include <optional>
#include <thread>

#include "../common/activity.h"
#include "algorithms.h"

namespace horovod {
namespace backend {

struct Collective {
  const char* kind;
  Signature signature;
  size_t bytes;
  Milliseconds timeout;
  std::function<void(Algorithms&)> run;
  std::function<void(std::exception_ptr)> finish; // runs the callbacks of the future

  // Set by the lane.
  std::optional<common::activity::ListedCall> listed;
  uint64_t number = 0;
  // The last call before the future was asked for. Where this one has finished by then, a callback runs at once, and
  // a collective that it starts follows that call. So that is its place on every rank.
  std::atomic<uint64_t> last_before_callbacks{0};
};

class CollectiveLane : public Lane {
public:
  CollectiveLane(std::shared_ptr<Wires> wires, Members members, std::unique_ptr<common::HostRing> ring)
      : Lane(std::move(wires), std::move(members)), algorithms_(*this, std::move(ring)) {}

  void Submit(std::shared_ptr<Collective> call, bool is_blocking);

  std::atomic<uint64_t> submitted{0};

private:
  bool IsIdle() const override { return queue_.empty() && running_ == nullptr; }
  void LeaveWires() override;
  void Serve(std::unique_lock<std::mutex>& lock) override;
  void RunFirst(std::unique_lock<std::mutex>& lock);

  Algorithms algorithms_;
  std::deque<std::shared_ptr<Collective>> queue_;
  Collective* running_ = nullptr;
  std::thread::id runner_;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_COLLECTIVE_LANE_H
