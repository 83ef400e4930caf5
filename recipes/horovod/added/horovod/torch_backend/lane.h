// What a group's collectives and its messages each have: wires, a thread for calls that nobody waits in, and an end.
//
// A lane that has failed leaves its wires, so that the other ranks fail too, and gives every later call the same error.

#ifndef HOROVOD_BACKEND_LANE_H
#define HOROVOD_BACKEND_LANE_H

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>

#include <pthread.h>

#include "wires.h"

namespace horovod {
namespace backend {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

struct Members {
  std::string name;              // such as "the default group"
  std::vector<int> global_ranks; // which are what messages show

  std::string Rank(int rank) const { return "rank " + std::to_string(global_ranks[rank]); }
};

// Exists while a thread waits for a call, with no limit of its own. deadlock.py asks for that.
struct Waiting {
  Waiting();
  Waiting(const Waiting&) = delete;
  ~Waiting();
  static bool Includes(pthread_t thread);
};

class Lane : public std::enable_shared_from_this<Lane> {
public:
  // How long a call that is under way may stand still once its group has been destroyed.
  static constexpr Milliseconds kLastPatience{10'000};

  Lane(std::shared_ptr<Wires> wires, Members members) : wires(std::move(wires)), members(std::move(members)) {}
  virtual ~Lane() = default;

  // Takes no more calls. The wires are left when those under way have ended.
  void Close(Milliseconds patience);
  void AwaitEnd();
  // Fails the calls that are under way, if there are any.
  void GiveUp(const std::string& reason);

  // Throws if a call should wait no longer for that peer, or for any if it is negative.
  void CheckPatience(const std::string& call, int peer, Clock::time_point since, Milliseconds timeout) const;
  std::runtime_error Deserted(const std::string& call, int peer) const;

  const std::shared_ptr<Wires> wires;
  const Members members;

protected:
  bool IsOwnThread() const;

  // These need `mutex_`.
  virtual bool IsIdle() const = 0;
  virtual void LeaveWires() { wires->Leave(); }
  void CheckIsOpen() const;
  void WakeThread();
  void Fail(std::exception_ptr error, std::shared_ptr<void> buffers);
  void EndIfDue();

  // The thread's work, until the lane has ended.
  virtual void Serve(std::unique_lock<std::mutex>& lock) = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr failure_;
  std::atomic<bool> closed_{false};
  bool ended_ = false;

private:
  std::atomic<Milliseconds> patience_{Milliseconds::max()};
  std::string reason_to_give_up_; // written once, before the flag
  std::atomic<bool> gives_up_{false};
  bool has_thread_ = false;
  bool has_left_ = false;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_LANE_H
