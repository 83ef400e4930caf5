#include "joined_ranks.h"

#include "../common.h"

namespace horovod {
namespace common {

namespace {

// Empty if the operation has a meaning without this rank.
std::string WhyRankIsNeeded(const Request& request, int rank, int device) {
  if (request.request_type() == Request::ALLTOALL) {
    return "so the rows that an alltoall sends to it would be lost. Give all ranks the same number of batches.";
  }
  if (request.request_type() == Request::BROADCAST && request.root_rank() == rank) {
    return "so it has nothing to broadcast. Broadcast after join(), from the rank that join() returns.";
  }
  if (request.request_type() != Request::BARRIER && request.device() != CPU_DEVICE_ID && device == CPU_DEVICE_ID) {
    return "and has no GPU for the others' tensor. Name one, as in join(hvd.local_rank()).";
  }
  return "";
}

} // namespace

std::map<int, int> JoinedRanks::AbsentFrom(const std::vector<Request>& requests) const {
  auto absent = devices_;
  for (const auto& request : requests) {
    absent.erase(request.request_rank());
  }
  return absent;
}

bool JoinedRanks::AreAllThatIsMissing(const std::vector<Request>& requests, int ranks) const {
  const std::size_t missing = ranks - requests.size();
  return 0 < missing && missing <= devices_.size() && missing == AbsentFrom(requests).size();
}

void JoinedRanks::Complete(Response& response, const std::vector<Request>& requests,
                           const std::vector<int>& global_ranks) const {
  if (devices_.empty() || response.response_type() == Response::ERROR) {
    return;
  }
  const Request& example = requests[0];
  auto devices = response.devices();
  for (const auto& [rank, device] : AbsentFrom(requests)) {
    if (const auto reason = WhyRankIsNeeded(example, rank, device); !reason.empty()) {
      response.set_response_type(Response::ERROR);
      response.set_error_message("Horovod can't run '" + example.tensor_name() + "': rank " +
                                 std::to_string(global_ranks[rank]) + " has called join(), " + reason);
      return;
    }
    devices[rank] = example.device() == CPU_DEVICE_ID ? CPU_DEVICE_ID : device;
  }
  response.set_devices(devices);
  response.set_tensor_type(example.tensor_type());
  response.set_tensor_shape(example.tensor_shape());
  response.set_root_rank(example.root_rank());
}

// A fused response has one shape and one prescale factor, which suffices only for sums of zeros.
void JoinedRanks::SetAsideUnfused(std::deque<Response>& responses, ResponseList& list) const {
  if (devices_.empty()) {
    return;
  }
  std::deque<Response> sums;
  for (auto& response : responses) {
    const bool adds = response.reduce_op() == ReduceOp::SUM || response.reduce_op() == ReduceOp::AVERAGE;
    if (adds && (response.response_type() == Response::ALLREDUCE || response.response_type() == Response::ADASUM)) {
      sums.push_back(std::move(response));
    } else {
      list.add_response(std::move(response));
    }
  }
  responses.swap(sums);
}

} // namespace common
} // namespace horovod
