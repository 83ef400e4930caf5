// What join() means. A rank that has joined contributes nothing to a collective, and drops its result:
//
//   allreduce, reducescatter   it adds the reduction's neutral element; an average still divides by all the ranks
//   allgather                  it adds no rows
//   barrier                    it has arrived
//   broadcast                  refused if it is the root
//   alltoall                   refused, as the rows that are sent to it would be lost
//
// This is the coordinator's side, and stand_in.h the joined rank's. While a rank of a process set has joined, that set
// has no cache, so each operation comes by here.

#ifndef HOROVOD_JOIN_JOINED_RANKS_H
#define HOROVOD_JOIN_JOINED_RANKS_H

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "../message.h"

namespace horovod {
namespace common {

class JoinedRanks {
public:
  void Add(const Request& join) { devices_[join.request_rank()] = join.device(); }
  void Clear() { devices_.clear(); }

  // Whether ranks are missing from the requests, and all of those have joined.
  bool AreAllThatIsMissing(const std::vector<Request>& requests, int ranks) const;

  // Adds what the stand-ins need to know, or turns the response into an error.
  void Complete(Response& response, const std::vector<Request>& requests, const std::vector<int>& global_ranks) const;

  // Moves the responses that can't be fused around a stand-in to the list.
  void SetAsideUnfused(std::deque<Response>& responses, ResponseList& list) const;

private:
  // What a rank enqueued before it joined still counts.
  std::map<int, int> AbsentFrom(const std::vector<Request>& requests) const;

  std::map<int, int> devices_; // by rank in the process set: its GPU, or CPU_DEVICE_ID if it has none
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_JOIN_JOINED_RANKS_H
