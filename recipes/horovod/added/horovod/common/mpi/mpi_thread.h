// Keeps MPI alive between a shutdown and the next init, because it can start only once.
//
// The thread that started MPI must also end it, so one thread runs the background loops of all inits. In between, the
// ranks ask each other what comes next. MPI ends on all of them as soon as one exits: MPI_Finalize waits for every rank,
// and would otherwise keep a rank that has failed from ending the job.

#ifndef HOROVOD_MPI_THREAD_H
#define HOROVOD_MPI_THREAD_H

#include <functional>

#include "mpi_context.h"

namespace horovod {
namespace common {
namespace mpi_thread {

// Runs a background loop and waits for its end. Returns false, without running it, if MPI has ended.
bool Run(const MPIContext& context, const std::function<void()>& loop);

// A collective call, for that loop. If Horovod has started MPI on all ranks, the context no longer ends it.
void KeepMpiAlive(MPIContext& context);

// For a loop that has failed on this rank alone: MPI is neither used again nor ended.
void Abandon();

// While it is held, MPI doesn't end on this rank, and horovod_end_mpi() doesn't wait for that.
void Hold(bool held);

// For the exit of the process, after the shutdown.
extern "C" void horovod_end_mpi();

} // namespace mpi_thread
} // namespace common
} // namespace horovod

#endif // HOROVOD_MPI_THREAD_H
