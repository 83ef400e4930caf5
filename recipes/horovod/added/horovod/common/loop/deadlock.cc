#include "deadlock.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <map>
#include <mutex>
#include <set>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../activity.h"
#include "../controller.h"
#include "../logging.h"
#include "standstill.h"

namespace horovod {
namespace common {
namespace deadlock {

namespace {

// Long enough for all that could match to have run, and for a wait that gives up at a standstill to have done so.
constexpr int kQuietCycles = 2 * standstill::kCyclesPerComparison;
constexpr std::size_t kWaitsNamed = 3, kGroupsNamed = 8, kRangesNamed = 8;

struct State {
  std::mutex mutex;
  std::vector<const Wait*> waits;
  std::atomic<int64_t> changes_of_waits{0};
  std::atomic<int64_t> blocked_at{-1};

  // Only the background thread uses these.
  int64_t progress_in_last_cycle = -1;
  int quiet_cycles = 0;
};

// Never destroyed, because threads can wait while the process exits.
State& waiting() {
  static State* const only = new State();
  return *only;
}

int64_t Progress() { return activity::EnqueuedAndFinished() + waiting().changes_of_waits; }

uint64_t NativeId() {
  static thread_local const uint64_t id = syscall(SYS_gettid);
  return id;
}

std::string Describe(const TensorTableEntry& entry) {
  std::string kind = Request::RequestType_Name(entry.record.type);
  std::transform(kind.begin(), kind.end(), kind.begin(), [](char letter) { return std::tolower(letter); });
  if (entry.record.type == Request::JOIN) {
    return kind;
  }
  // PyTorch puts the kind before the name.
  const std::string name = entry.tensor_name.substr(entry.tensor_name.rfind(kind + ".", 0) == 0 ? kind.size() + 1 : 0);
  return kind + (entry.record.type == Request::BARRIER ? "" : " '" + name + "'") +
         (entry.process_set_id == 0 ? "" : " of process set " + std::to_string(entry.process_set_id));
}

std::vector<std::string> Waits() {
  std::set<std::string> found;
  activity::ForEachEnqueued([&](const TensorTableEntry& entry) { found.insert(Describe(entry)); });
  std::lock_guard<std::mutex> guard(waiting().mutex);
  for (const Wait* wait : waiting().waits) {
    if (wait->what != nullptr) {
      found.insert(wait->what);
    }
  }
  return {found.begin(), found.end()};
}

std::string Listed(const std::vector<std::string>& items, std::size_t most, const std::string& separator) {
  std::string text;
  for (std::size_t at = 0; at < std::min(items.size(), most); ++at) {
    text += (at == 0 ? "" : separator) + items[at];
  }
  return items.size() <= most ? text : text + separator + "and " + std::to_string(items.size() - most) + " more";
}

std::string AsRanges(const std::vector<int>& ranks) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    ranges.push_back(std::to_string(ranks[first]) + (last == first ? "" : "-" + std::to_string(ranks[last])));
  }
  return Listed(ranges, kRangesNamed, ", ");
}

std::string Explain(const std::vector<std::string>& waits_by_rank) {
  std::map<std::string, std::vector<int>> ranks_by_waits;
  for (std::size_t rank = 0; rank < waits_by_rank.size(); ++rank) {
    ranks_by_waits[waits_by_rank[rank]].push_back(rank);
  }
  std::vector<std::string> groups;
  for (std::size_t rank = 0; rank < waits_by_rank.size(); ++rank) {
    const auto& ranks = ranks_by_waits[waits_by_rank[rank]];
    if (ranks[0] == (int)rank) {
      groups.push_back((ranks.size() == 1 ? "rank " + AsRanges(ranks) + " waits in " : "ranks " + AsRanges(ranks) + " wait in ") +
                       waits_by_rank[rank]);
    }
  }
  return "Horovod's ranks are deadlocked: " + Listed(groups, kGroupsNamed, "; ") +
         ". The usual causes are unequal numbers of batches (give each rank as many, or call hvd.join() after the "
         "last), and a collective that only some ranks call.";
}

} // namespace

Wait::Wait(std::function<bool()> is_pending, const char* what)
    : is_pending(std::move(is_pending)), what(what), python_id(pthread_self()), native_id(NativeId()) {
  std::lock_guard<std::mutex> guard(waiting().mutex);
  waiting().waits.push_back(this);
  ++waiting().changes_of_waits;
}

Wait::~Wait() {
  std::lock_guard<std::mutex> guard(waiting().mutex);
  auto& waits = waiting().waits;
  waits.erase(std::find(waits.begin(), waits.end(), this));
  ++waiting().changes_of_waits;
}

void NameThisThread() { pthread_setname_np(pthread_self(), "horovod"); }

bool IsBlockedHere() {
  State& state = waiting();
  const int64_t progress = Progress();
  state.quiet_cycles = progress == state.progress_in_last_cycle ? std::min(state.quiet_cycles + 1, kQuietCycles) : 0;
  state.progress_in_last_cycle = progress;
  return state.quiet_cycles == kQuietCycles && state.blocked_at == progress;
}

int64_t horovod_progress_of_waiting() {
  const int64_t progress = Progress();
  return activity::IsMoving() || Waits().empty() ? -1 : progress;
}

void horovod_report_blocked(int64_t progress) { waiting().blocked_at = progress; }

bool horovod_thread_waits(uint64_t id) {
  std::lock_guard<std::mutex> guard(waiting().mutex);
  return std::any_of(waiting().waits.begin(), waiting().waits.end(), [id](const Wait* wait) {
    return (wait->python_id == id || wait->native_id == id) && wait->is_pending();
  });
}

bool horovod_is_resting_call(long number) {
  static constexpr long kCalls[] = {
    SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll, SYS_pselect6, SYS_epoll_pwait,
    SYS_accept4, SYS_rt_sigtimedwait, SYS_restart_syscall,
#ifdef __x86_64__
    SYS_poll, SYS_select, SYS_epoll_wait, SYS_accept,
#endif
  };
  return std::count(std::begin(kCalls), std::end(kCalls), number) > 0;
}

} // namespace deadlock

// The texts travel as a request's name and a response's error.
ResponseList Controller::EndDeadlock(HorovodGlobalState& state) {
  const std::string here = deadlock::Listed(deadlock::Waits(), deadlock::kWaitsNamed, ", ");
  ResponseList verdict;
  if (is_coordinator_) {
    std::vector<std::string> unused, waits_by_rank{here};
    std::vector<RequestList> received;
    RecvReadyTensors(unused, received);
    for (int rank = 1; rank < size_; ++rank) {
      waits_by_rank.push_back(received[rank].requests()[0].tensor_name());
    }
    Response response;
    response.set_error_message(deadlock::Explain(waits_by_rank));
    LOG(ERROR) << response.error_message();
    verdict.add_response(response);
    SendFinalTensors(verdict);
  } else {
    Request request;
    request.set_tensor_name(here);
    RequestList requests;
    requests.add_request(request);
    SendReadyTensors(requests);
    RecvFinalTensors(verdict);
  }
  state.shut_down = true;
  const auto error = Status::PreconditionError(verdict.responses()[0].error_message());
  for (auto id : state.process_set_table.Ids()) {
    state.process_set_table.Get(id).tensor_queue.FinalizeTensorQueue(error);
  }
  ResponseList shutdown;
  shutdown.set_shutdown(true);
  return shutdown;
}

} // namespace common
} // namespace horovod
