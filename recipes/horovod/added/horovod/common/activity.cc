#include "activity.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "common.h"
#include "time_ledger.h"

namespace horovod {
namespace common {
namespace activity {

namespace {

constexpr std::size_t kOperationsListed = 8;

struct Unfinished {
  std::string name;
  std::string kind;
  Clock::time_point enqueued_at;
  bool started;
};

// The order of locking is `tables_mutex`, a table's own mutex, `mutex`.
struct State {
  std::atomic<bool> profiling{false};
  std::atomic<int64_t> moving{0}; // operations that have started and not finished
  std::atomic<int64_t> enqueued{0};
  std::atomic<int64_t> finished{0};

  std::mutex tables_mutex;
  std::set<const ListedTable*> tables;

  std::mutex mutex; // for the rest
  Unfinished latest_started;
  std::set<const ListedCall*> calls;
  int64_t finished_calls = 0;
  TimeLedger ledger;
};

// Never destroyed, because operations can end while the process exits.
State& state() {
  static State* const only = new State();
  return *only;
}

// What has started comes first, then the oldest.
std::vector<Unfinished> UnfinishedOperations() {
  std::vector<Unfinished> found;
  ForEachEnqueued([&](const TensorTableEntry& entry) {
    found.push_back({entry.tensor_name, Request::RequestType_Name(entry.record.type), entry.record.enqueued_at, false});
  });
  std::lock_guard<std::mutex> guard(state().mutex);
  for (const ListedCall* call : state().calls) {
    found.push_back({call->name, call->kind, call->made_at, call->started});
  }
  std::sort(found.begin(), found.end(),
            [](const Unfinished& a, const Unfinished& b) { return a.enqueued_at < b.enqueued_at; });
  if (state().moving > 0) {
    found.insert(found.begin(), state().latest_started);
  }
  found.resize(std::min(found.size(), kOperationsListed));
  return found;
}

std::string Microseconds(Clock::duration time) {
  return std::to_string(std::chrono::duration_cast<std::chrono::microseconds>(time).count());
}

std::string Counters() {
  std::lock_guard<std::mutex> guard(state().mutex);
  const TimeLedger& ledger = state().ledger;
  return std::to_string(state().finished + state().finished_calls) + " " + std::to_string(ledger.bytes) + " " +
         std::to_string(ledger.used_gpu) + " " + Microseconds(ledger.settled.outside) + " " +
         Microseconds(ledger.settled.waiting) + " " + Microseconds(ledger.settled.communicating);
}

} // namespace

// Shared by the copies of an entry, so that the ledger sees it end exactly once, even if it is dropped.
class TimedOperation {
public:
  TimedOperation(bool is_reduction, int64_t bytes, bool on_gpu) : is_reduction_(is_reduction), bytes_(bytes) {
    std::lock_guard<std::mutex> guard(state().mutex);
    state().ledger.Enqueued(on_gpu);
  }

  ~TimedOperation() { Finish(); }

  void Start() {
    std::lock_guard<std::mutex> guard(state().mutex);
    started_ = true;
    state().ledger.Started();
  }

  void Finish() {
    std::lock_guard<std::mutex> guard(state().mutex);
    if (!finished_) {
      finished_ = true;
      state().ledger.Finished(started_, is_reduction_, bytes_);
    }
  }

private:
  const bool is_reduction_;
  const int64_t bytes_;
  bool started_ = false;
  bool finished_ = false;
};

void OperationRecord::Enqueued(Request::RequestType request_type, int64_t bytes, bool on_gpu) {
  type = request_type;
  enqueued_at = Clock::now();
  state().enqueued += 1;
  if (state().profiling) {
    const bool is_reduction = type == Request::ALLREDUCE || type == Request::ADASUM || type == Request::REDUCESCATTER;
    timed = std::make_shared<TimedOperation>(is_reduction, bytes, on_gpu);
  }
}

void OperationRecord::Finished() {
  state().finished += 1;
  state().moving -= started;
  if (timed) {
    timed->Finish();
  }
}

void Started(std::vector<TensorTableEntry>& entries) {
  // A rank that has joined takes part with entries that it never enqueued.
  if (entries.empty() || entries[0].record.enqueued_at == Clock::time_point()) {
    return;
  }
  for (auto& entry : entries) {
    entry.record.started = true;
    if (entry.record.timed) {
      entry.record.timed->Start();
    }
  }
  std::lock_guard<std::mutex> guard(state().mutex);
  Unfinished& latest = state().latest_started;
  latest.name = entries[0].tensor_name; // reuses the string's memory
  latest.kind = Request::RequestType_Name(entries[0].record.type);
  latest.enqueued_at = entries[0].record.enqueued_at;
  latest.started = true;
  state().moving += entries.size();
}

bool IsMoving() { return state().moving > 0; }

int64_t EnqueuedAndFinished() { return state().enqueued + state().finished; }

void ForEachEnqueued(const std::function<void(const TensorTableEntry&)>& visit) {
  std::lock_guard<std::mutex> tables_guard(state().tables_mutex);
  for (const auto* table : state().tables) {
    std::lock_guard<std::mutex> guard(table->mutex);
    for (const auto& entry : table->entries) {
      visit(entry.second);
    }
  }
}

ListedTable::ListedTable(const TensorTable& entries, std::mutex& mutex) : entries(entries), mutex(mutex) {
  std::lock_guard<std::mutex> guard(state().tables_mutex);
  state().tables.insert(this);
}

ListedTable::~ListedTable() {
  std::lock_guard<std::mutex> guard(state().tables_mutex);
  state().tables.erase(this);
}

ListedCall::ListedCall(const char* kind, std::string name, bool is_reduction, int64_t bytes)
    : kind(kind), name(std::move(name)) {
  if (state().profiling) {
    timed_ = std::make_shared<TimedOperation>(is_reduction, bytes, false);
  }
  std::lock_guard<std::mutex> guard(state().mutex);
  state().calls.insert(this);
}

ListedCall::~ListedCall() {
  std::lock_guard<std::mutex> guard(state().mutex);
  state().calls.erase(this);
  state().finished_calls += 1;
}

void ListedCall::Start() {
  if (!started.exchange(true) && timed_) {
    timed_->Start();
  }
}

const char* horovod_activity() {
  static thread_local std::string text;
  text = Counters();
  for (auto& operation : UnfinishedOperations()) {
    std::replace(operation.name.begin(), operation.name.end(), '\n', ' ');
    text += "\n" + operation.kind + " " + std::to_string(operation.started) + " " +
            Microseconds(Clock::now() - operation.enqueued_at) + " " + operation.name;
  }
  return text.c_str();
}

void horovod_set_profiling(bool on) { state().profiling = on; }

} // namespace activity
} // namespace common
} // namespace horovod
