#include "mpi_thread.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <unistd.h>

#include "../logging.h"

namespace horovod {
namespace common {
namespace mpi_thread {

namespace {

constexpr std::chrono::milliseconds kBetweenQuestions{100}, kBetweenTests{1};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  pid_t process = 0; // that has the thread; a forked child hasn't
  const std::function<void()>* loop = nullptr;
  bool exiting = false;
  bool ending = false;
  bool ended = false;
  bool abandoned = false;
  bool held = false;

  MPI_Comm ranks = MPI_COMM_NULL; // only for the thread
};

// Never destroyed, because the thread can outlive main().
State& shared() {
  static State* const only = new State();
  return *only;
}

// Waits until all ranks have called init again, or one exits.
bool AllStartAgain(State& state) {
  while (true) {
    std::unique_lock<std::mutex> lock(state.mutex);
    state.changed.wait_for(lock, kBetweenQuestions, [&] { return state.loop != nullptr || state.exiting; });
    int answers[] = {!state.exiting, state.loop != nullptr};
    const auto& [all_stay, all_start] = answers;
    lock.unlock();

    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, answers, 2, MPI_INT, MPI_MIN, state.ranks, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
      std::this_thread::sleep_for(kBetweenTests);
    }
    if (!all_stay || all_start) {
      return all_stay;
    }
  }
}

void Serve(State& state) {
  do {
    (*state.loop)();
    std::lock_guard<std::mutex> guard(state.mutex);
    state.loop = nullptr;
    state.changed.notify_all();
  } while (state.ranks != MPI_COMM_NULL && AllStartAgain(state));
  if (state.ranks != MPI_COMM_NULL) {
    std::unique_lock<std::mutex> lock(state.mutex);
    state.ending = true;
    state.changed.notify_all();
    state.changed.wait(lock, [&] { return !state.held; });
    lock.unlock();
    MPI_Comm_free(&state.ranks);
    MPIContextManager().EnvFinalize();
  }
  std::lock_guard<std::mutex> guard(state.mutex);
  state.ended = true;
  state.changed.notify_all();
}

} // namespace

bool Run(const MPIContext& context, const std::function<void()>& loop) {
  State& state = shared();
  std::unique_lock<std::mutex> lock(state.mutex);
  if (state.abandoned || (state.process != 0 && state.process != getpid())) {
    LOG(ERROR) << "Horovod can't start again under MPI after its background loop has failed, or in a forked process.";
    return false;
  }
  if (state.process == 0) {
    int started_by_another = 0;
    if (!context.IsEnabled() || (MPI_Initialized(&started_by_another), started_by_another)) {
      lock.unlock();
      loop();
      return true;
    }
    state.process = getpid();
    state.loop = &loop;
    std::thread(Serve, std::ref(state)).detach();
  } else {
    state.loop = &loop;
    state.changed.notify_all();
  }
  state.changed.wait(lock, [&] { return state.loop == nullptr || state.ending || state.ended; });
  if (state.loop != nullptr) {
    LOG(ERROR) << "Horovod can't start again: another rank has exited, and that has ended MPI.";
    return false;
  }
  return true;
}

void KeepMpiAlive(MPIContext& context) {
  MPI_Comm& ranks = shared().ranks;
  int is_ours = context.should_finalize || ranks != MPI_COMM_NULL;
  MPI_Allreduce(MPI_IN_PLACE, &is_ours, 1, MPI_INT, MPI_MIN, context.global_comm);
  if (is_ours && ranks == MPI_COMM_NULL) {
    MPI_Comm_dup(context.global_comm, &ranks);
    context.should_finalize = false;
  }
}

void Abandon() {
  std::lock_guard<std::mutex> guard(shared().mutex);
  shared().abandoned = true;
  shared().ranks = MPI_COMM_NULL;
}

void Hold(bool held) {
  std::lock_guard<std::mutex> guard(shared().mutex);
  shared().held = held;
  shared().changed.notify_all();
}

void horovod_end_mpi() {
  State& state = shared();
  if (state.process == getpid()) {
    std::unique_lock<std::mutex> lock(state.mutex);
    state.exiting = true;
    state.changed.notify_all();
    state.changed.wait(lock, [&] { return state.ended || state.held; });
  }
}

} // namespace mpi_thread
} // namespace common
} // namespace horovod
