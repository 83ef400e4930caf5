#include "cycles.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include <sched.h>
#include <unistd.h>

#include "../controller.h"
#include "../global_state.h"
#include "../logging.h"
#include "event_loop.h"

namespace horovod {
namespace common {

namespace {

bool TrueOnAllRanks(Controller& controller, bool here) {
  std::vector<long long> bits{here};
  controller.CrossRankBitwiseAnd(bits, 1);
  return bits[0];
}

bool WantsEventLoop(HorovodGlobalState& state) {
  const char* variable = std::getenv(HOROVOD_EVENT_LOOP);
  const std::string choice = variable ? variable : "";
  const bool cycle_time_is_set = std::getenv(HOROVOD_CYCLE_TIME) || state.parameter_manager.IsAutoTuning();
  if (state.global_controller->IsCoordinator()) {
    if (choice != "" && choice != "0" && choice != "1") {
      LOG(WARNING) << HOROVOD_EVENT_LOOP "=" << choice << " is ignored: it must be 0 or 1.";
    } else if (choice == "1" && cycle_time_is_set) {
      LOG(WARNING) << HOROVOD_EVENT_LOOP "=1 is ignored: " HOROVOD_CYCLE_TIME " and autotuning need fixed cycles.";
    }
  }
  return !cycle_time_is_set && choice != "0" && (choice == "1" || horovod_event_loop_by_default());
}

// A collective call. A rank's cores are its own, but for the host's ranks that were given the same.
bool HasSpareCore(Controller& controller) {
  cpu_set_t cores;
  if (sched_getaffinity(getpid(), sizeof(cores), &cores) != 0) {
    std::memset(&cores, 0xff, sizeof(cores)); // the host has more than a set can hold
  }
  int first = 0;
  while (!CPU_ISSET(first, &cores)) {
    ++first;
  }
  std::vector<int> all;
  controller.Allgather2Ints({first, CPU_COUNT(&cores)}, all);
  const auto& neighbours = controller.GetLocalCommRanks();
  const auto shares = [&](int rank) { return all[2 * rank] == first; };
  return CPU_COUNT(&cores) > std::max<int64_t>(1, std::count_if(neighbours.begin(), neighbours.end(), shares));
}

Backlog BacklogOf(ProcessSetTable& table) {
  std::lock_guard<std::recursive_mutex> guard(table.mutex);
  Backlog total;
  for (auto id : table.Ids()) {
    const auto& process_set = table.Get(id);
    const Backlog backlog = process_set.tensor_queue.GetBacklog();
    total.pending |= backlog.pending;
    total.only_allreduces &= backlog.only_allreduces;
    total.new_tensors += backlog.new_tensors;
    total.new_gpu_bytes += backlog.new_gpu_bytes;
    total.outside_some_set |= process_set.initialization_done && !process_set.IsCurrentProcessIncluded();
  }
  return total;
}

} // namespace

void AgreeOnLoopMode(HorovodGlobalState& state) {
  auto& controller = *state.global_controller;
  event_loop().Disable();
  const bool wanted = WantsEventLoop(state);
  if (TrueOnAllRanks(controller, wanted)) {
    event_loop().Enable(controller.GetSize(), HasSpareCore(controller));
  } else if (wanted && controller.IsCoordinator()) {
    LOG(WARNING) << "Another rank needs fixed cycles, so all use them. Check that all ranks have the same "
                    HOROVOD_EVENT_LOOP " and " HOROVOD_CYCLE_TIME ".";
  }
}

bool WaitForEventCycle(HorovodGlobalState& state) {
  const bool has_work = event_loop().WaitForCycle([&] { return BacklogOf(state.process_set_table); });
  state.mark_cycles_in_timeline = state.timeline_controller.MarkCyclesInTimelinePending();

  // A cycle usually begins with the cache's collective, in which a rank can sleep. In these two cases it begins with
  // one that spins, or that holds a lock which the framework needs, so the ranks meet before it.
  const bool meet_first = state.dynamic_process_sets || state.cache_capacity == 0;
  return !meet_first || !TrueOnAllRanks(*state.global_controller, !has_work && !state.shut_down);
}

bool horovod_event_loop_by_default() {
#if HAVE_GPU && !HOROVOD_ONLY_PYTORCH
  return false; // on GPUs it has run only with PyTorch
#else
  return true;
#endif
}

bool horovod_event_loop_enabled() { return event_loop().enabled(); }

bool horovod_works_beside_computation() { return !event_loop().Gathers(0); }

} // namespace common
} // namespace horovod
