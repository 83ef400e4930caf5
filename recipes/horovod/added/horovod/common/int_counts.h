// MPI counts elements in an int, and so does much of Horovod. An allreduce or a broadcast goes in pieces. The other
// collectives are refused, on every rank, when a count wouldn't fit.

#ifndef HOROVOD_INT_COUNTS_H
#define HOROVOD_INT_COUNTS_H

#include <cstdint>
#include <string>
#include <vector>

#include "common.h"

namespace horovod {
namespace common {

class Controller;
class ParameterManager;

constexpr int64_t kMostBytesPerCall = 1 << 30;

// For the coordinator: turns the response into an error if the requests are too large.
void RefuseIfTooLarge(Response& response, const std::vector<Request>& requests, const ParameterManager& parameters);

// A collective call. Only here does a rank learn how much an alltoall sends to it.
Status ExchangeSplits(Controller& controller, const TensorTableEntry& alltoall, std::vector<int32_t>& received);

} // namespace common
} // namespace horovod

#endif // HOROVOD_INT_COUNTS_H
