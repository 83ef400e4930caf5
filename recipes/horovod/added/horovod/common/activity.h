// Lets a rank say which operations it waits for and, with HOROVOD_PROFILE, where its time goes.
// horovod/common/status/ reads the result.
//
// The waiting operations are listed only when someone asks, from the tensor queues themselves. Without a profile, an
// operation therefore pays for a timestamp and two counters, and allocates nothing.

#ifndef HOROVOD_ACTIVITY_H
#define HOROVOD_ACTIVITY_H

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "message.h"

namespace horovod {
namespace common {

struct TensorTableEntry;

namespace activity {

class TimedOperation;

// Part of a TensorTableEntry, and used only by the thread that owns the entry at the time.
struct OperationRecord {
  void Enqueued(Request::RequestType request_type, int64_t bytes, bool on_gpu);
  void Finished();

  Request::RequestType type = Request::ALLREDUCE;
  std::chrono::steady_clock::time_point enqueued_at;
  bool started = false;
  std::shared_ptr<TimedOperation> timed; // only with a profile
};

// All ranks have enqueued these operations, and their data begins to move.
void Started(std::vector<TensorTableEntry>& entries);

// Whether an operation has started and not finished.
bool IsMoving();

// The sum of the two counts.
int64_t EnqueuedAndFinished();

// Of all process sets, until they start.
void ForEachEnqueued(const std::function<void(const TensorTableEntry&)>& visit);

// While it lives, horovod_activity() lists the entries of a table, which it reads under that table's mutex.
class ListedTable {
public:
  ListedTable(const std::unordered_map<std::string, TensorTableEntry>& entries, std::mutex& mutex);
  ListedTable(const ListedTable&) = delete;
  ~ListedTable();

  const std::unordered_map<std::string, TensorTableEntry>& entries;
  std::mutex& mutex;
};

// A call of torch.distributed's, which is in no table. While it lives, it is listed and counted like those that are.
class ListedCall {
public:
  ListedCall(const char* kind, std::string name, bool is_reduction, int64_t bytes);
  ListedCall(const ListedCall&) = delete;
  ~ListedCall();

  // All its ranks have come.
  void Start();

  const char* const kind;
  const std::string name;
  const std::chrono::steady_clock::time_point made_at = std::chrono::steady_clock::now();
  std::atomic<bool> started{false};

private:
  std::shared_ptr<TimedOperation> timed_; // only with a profile
};

// A line of counters, then a line for each of the oldest unfinished operations. Any thread may call it at any time.
// The text is valid until the same thread's next call.
extern "C" const char* horovod_activity();

// Whether the operations that are enqueued from now on count towards the times.
extern "C" void horovod_set_profiling(bool on);

} // namespace activity
} // namespace common
} // namespace horovod

#endif // HOROVOD_ACTIVITY_H
