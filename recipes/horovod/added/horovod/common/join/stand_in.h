// The side of a rank that has called join(): it takes part in the others' collectives with stand-ins for tensors.

#ifndef HOROVOD_JOIN_STAND_IN_H
#define HOROVOD_JOIN_STAND_IN_H

#include "../common.h"
#include "../message.h"

namespace horovod {
namespace common {

class ProcessSetTable;

const Status HAS_JOINED_ERROR =
    Status::PreconditionError("This rank is in join(), so it can't start a collective until that has returned.");

// Joins every process set that this rank is in. The entry's callback runs when all their ranks have joined.
Status JoinAllProcessSets(ProcessSetTable& table, const TensorTableEntry& join);

// For the response's tensor of this index, in host memory or on the join's GPU as the response says.
TensorTableEntry StandIn(const TensorTableEntry& join, const Response& response, std::size_t index);

// A stand-in that is neutral only as it is must not be scaled.
void KeepStandInNeutral(Response& response, const std::vector<TensorTableEntry>& entries);

// The join goes on, and ends with the response's error.
void FailLater(TensorTableEntry& join, const Response& error);

} // namespace common
} // namespace horovod

#endif // HOROVOD_JOIN_STAND_IN_H
