// Connects the event loop to Horovod's state: the choice between it and fixed cycles, and the start of a cycle.

#ifndef HOROVOD_LOOP_CYCLES_H
#define HOROVOD_LOOP_CYCLES_H

#define HOROVOD_EVENT_LOOP "HOROVOD_EVENT_LOOP"

namespace horovod {
namespace common {

struct HorovodGlobalState;

// A collective call. The event loop is enabled only if every rank wants it, because MPI's blocking and non-blocking
// collectives don't match each other.
void AgreeOnLoopMode(HorovodGlobalState& state);

// Sleeps until the event loop wants a cycle. Returns false if all ranks have agreed to skip it.
bool WaitForEventCycle(HorovodGlobalState& state);

extern "C" {

// Whether this build uses the event loop when no variable says otherwise.
bool horovod_event_loop_by_default();

// Whether the ranks agreed on the event loop at the last init.
bool horovod_event_loop_enabled();

// Whether the background thread starts on an allreduce in host memory before a thread waits for it.
bool horovod_works_beside_computation();
}

} // namespace common
} // namespace horovod

#endif // HOROVOD_LOOP_CYCLES_H
