// Decides when the background thread starts a cycle, and lets it sleep in between.
//
// Only the timing differs from fixed cycles: every rank still takes part in every cycle. A rank starts its next cycle
// within a second whatever happens, so an event that is missed can delay a job but never hang it.

#ifndef HOROVOD_LOOP_EVENT_LOOP_H
#define HOROVOD_LOOP_EVENT_LOOP_H

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

#include "doorbell.h"

namespace horovod {
namespace common {

// What this rank has to do, over all process sets.
struct Backlog {
  bool pending = false;          // an operation has been enqueued and has not run; a join counts
  bool only_allreduces = true;   // of those that are pending
  int64_t new_tensors = 0;       // enqueued since the last cycle
  int64_t new_gpu_bytes = 0;
  bool outside_some_set = false; // other ranks can have work in which this one has no part
};

class EventLoop {
public:
  using Clock = std::chrono::steady_clock;

  bool enabled() const { return enabled_; }

  // For the framework's threads.

  // Promises that each thread that needs a result says so, with Waiter or ResultPolled. Otherwise the loop guesses.
  void ExpectWaitsToBeReported() { waits_are_reported_ = true; }
  void TensorsEnqueued(const Backlog& before, const Backlog& after);
  void ResultPolled();
  // Whether allreduces with this many bytes on GPUs would wait for each other, until a thread needs a result.
  bool Gathers(int64_t gpu_bytes) const;
  // For work that is not a tensor: shutting down, or changing the process sets.
  void RequestCycle();

  // Exists while a thread is blocked on a result.
  struct Waiter {
    Waiter();
    ~Waiter();
  };

  // For the background thread.

  void Enable(int ranks, bool has_spare_core);
  void Disable() { enabled_ = false; }
  // Sleeps until a cycle is due. Returns whether this rank has a reason for it other than the idle beat.
  bool WaitForCycle(const std::function<Backlog()>& look);
  // Calls `arrived` until it returns true, more and more rarely.
  void WaitForOtherRanks(const std::function<bool()>& arrived);
  // More operations are likely to follow, even if this rank has joined and enqueues none.
  void OperationPerformed();

private:
  void Wake();
  bool WaitIsReported() const { return waiters_ > 0 || polled_; }
  bool WorthGathering(const Backlog& backlog) const;
  void BeginCycle(const Backlog& backlog);

  Doorbell doorbell_;
  std::atomic_bool enabled_{false};
  std::atomic_bool waits_are_reported_{false};
  std::atomic_bool cycle_requested_{false};
  std::atomic_bool polled_{false};
  std::atomic_bool has_spare_core_{false};
  std::atomic_int waiters_{0};
  std::atomic<Clock::time_point> last_event_{Clock::time_point()};

  // Only the background thread uses these.
  bool wait_is_guessed_ = false;
  int collective_rounds_ = 1;
  Clock::time_point cycle_start_;
  Clock::duration retry_delay_{};
};

EventLoop& event_loop();

} // namespace common
} // namespace horovod

#endif // HOROVOD_LOOP_EVENT_LOOP_H
