// How large allreduces are, under the event loop.
//
// An allreduce in host memory hands each rank a share of its buffer, so the sizes grow with the number of ranks: in a large job
// latency counts for more than copying, and nothing changes.

#ifndef HOROVOD_LOOP_CPU_MESSAGES_H
#define HOROVOD_LOOP_CPU_MESSAGES_H

#include <algorithm>
#include <cstdint>

#include "../common.h"
#include "../int_counts.h"
#include "../message.h"
#include "event_loop.h"

namespace horovod {
namespace common {

// Whether copying a tensor into the fusion buffer and back would take longer than an allreduce of its own.
inline bool TooLargeToFuse(const Response& response, int64_t bytes, int64_t ranks) {
  return event_loop().enabled() && response.response_type() == Response::ALLREDUCE &&
         bytes >= (response.devices()[0] == CPU_DEVICE_ID ? ranks * (128 << 10) : 16 << 20);
}

// A piece of this size stays in the processor's cache, and MPI needs no fresh pages for its scratch space.
inline int64_t BytesPerAllreduce(int64_t ranks) {
  return event_loop().enabled() ? std::min(ranks * (512 << 10), kMostBytesPerCall) : kMostBytesPerCall;
}

} // namespace common
} // namespace horovod

#endif // HOROVOD_LOOP_CPU_MESSAGES_H
