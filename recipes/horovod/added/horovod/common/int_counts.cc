#include "int_counts.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "controller.h"

namespace horovod {
namespace common {

namespace {

std::string TooLarge(const std::string& name, const std::string& excess) {
  return "Horovod can't run '" + name + "': " + excess + ", and the limit is 2**31 - 1. Split the tensor.";
}

int64_t Elements(const Request& request) { return TensorShape(request.tensor_shape()).num_elements(); }

bool ReducesOnGpusWithMpi(const ParameterManager& parameters) {
#if HOROVOD_GPU_ALLREDUCE == 'M'
  return true;
#else
  return parameters.HierarchicalAllreduce();
#endif
}

} // namespace

void RefuseIfTooLarge(Response& response, const std::vector<Request>& requests, const ParameterManager& parameters) {
  int64_t largest = 0, total = 0;
  for (const auto& request : requests) {
    largest = std::max(largest, Elements(request));
    total += Elements(request);
  }
  const auto limit = [&](int64_t count, const char* whose, const char* unit) {
    if (count > INT_MAX) {
      response.set_response_type(Response::ERROR);
      response.set_error_message(TooLarge(requests[0].tensor_name(), whose + std::to_string(count) + unit));
    }
  };
  switch (response.response_type()) {
  case Response::ALLGATHER:
    return limit(total, "its result has ", " elements");
  case Response::ADASUM:
    return limit(largest * DataType_Size(requests[0].tensor_type()), "it has ", " bytes");
  case Response::ALLREDUCE:
    return limit(requests[0].device() != CPU_DEVICE_ID && ReducesOnGpusWithMpi(parameters) ? largest : 0, "it has ", " elements");
  case Response::ALLTOALL:
  case Response::REDUCESCATTER:
    return limit(largest, "it has ", " elements");
  default:
    return;
  }
}

Status ExchangeSplits(Controller& controller, const TensorTableEntry& alltoall, std::vector<int32_t>& received) {
  auto row = alltoall.tensor->shape().to_vector();
  row[0] = 1;
  const int64_t row_elements = TensorShape(row).num_elements();
  const auto invert = [](int32_t rows) { return ~rows; };

  // A rank can get too much only if another sends it more than an equal share of the limit. That one tells all, by
  // inverting its splits, so that a smaller alltoall needs no further message.
  auto splits = alltoall.splits;
  if (*std::max_element(splits.begin(), splits.end()) * row_elements > INT_MAX / controller.GetSize()) {
    std::transform(splits.begin(), splits.end(), splits.begin(), invert);
  }
  controller.AlltoallGetRecvSplits(splits, received);
  if (*std::min_element(received.begin(), received.end()) >= 0) {
    return Status::OK();
  }
  for (auto& rows : received) {
    rows = std::max(rows, invert(rows));
  }
  std::vector<long long> fits{std::accumulate(received.begin(), received.end(), int64_t{0}) * row_elements <= INT_MAX};
  controller.CrossRankBitwiseAnd(fits, 1);
  return fits[0] ? Status::OK()
                 : Status::PreconditionError(TooLarge(alltoall.tensor_name, "one rank's result has too many elements"));
}

} // namespace common
} // namespace horovod
