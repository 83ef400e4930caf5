// Ends a job in which every rank waits inside Horovod and nothing can match.
//
// Whether a rank's threads are all blocked is for horovod/common/deadlock.py to say. Its word holds until something is
// enqueued or finishes here. The ranks compare that along with standstill.h's bit, and then call
// Controller::EndDeadlock.

#ifndef HOROVOD_LOOP_DEADLOCK_H
#define HOROVOD_LOOP_DEADLOCK_H

#include <cstdint>
#include <functional>

namespace horovod {
namespace common {
namespace deadlock {

// Exists while a thread is blocked on Horovod. `what` names a wait for something other than an enqueued operation.
struct Wait {
  explicit Wait(std::function<bool()> is_pending, const char* what = nullptr);
  Wait(const Wait&) = delete;
  ~Wait();

  const std::function<bool()> is_pending;
  const char* const what;
  const uint64_t python_id, native_id; // of the thread
};

// For the background thread.

// The threads that it starts, such as MPI's and Gloo's, inherit the name. That tells them from the framework's.
void NameThisThread();
// Once a cycle, before it takes requests from the queue.
bool IsBlockedHere();

// For deadlock.py.
extern "C" {

// A number that changes whenever an operation or a wait begins or ends. -1 if nothing waits, or data is moving.
int64_t horovod_progress_of_waiting();
// All threads were blocked when that number was current. -1 takes it back.
void horovod_report_blocked(int64_t progress);
// Takes either of a thread's two ids.
bool horovod_thread_waits(uint64_t id);
// Whether a system call is one in which idle threads rest, and not one that fetches data.
bool horovod_is_resting_call(long number);
}

} // namespace deadlock
} // namespace common
} // namespace horovod

#endif // HOROVOD_LOOP_DEADLOCK_H
