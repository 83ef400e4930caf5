// PyTorch's interface of a back end. Each method checks its tensors, and hands a lane what to do with their bytes.

#ifndef HOROVOD_BACKEND_BACKEND_H
#define HOROVOD_BACKEND_BACKEND_H

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <unistd.h>

#include "message_lane.h"
#include "work.h"

namespace horovod {
namespace backend {

// PyTorch has added and renamed methods over its versions, so these don't say `override`.
class Backend : public c10d::Backend {
public:
  using Result = c10::intrusive_ptr<c10d::Work>;
  using Splitter = std::function<c10::intrusive_ptr<c10d::Backend>(const c10::intrusive_ptr<c10d::Store>&, int rank,
                                                                   std::vector<int> global_ranks, Milliseconds)>;

  Backend(std::shared_ptr<CollectiveLane> collectives, std::shared_ptr<MessageLane> messages, Milliseconds timeout,
          Splitter splitter);
  ~Backend() { Close(Lane::kLastPatience, false); }

  const std::string getBackendName() const { return "horovod"; }
  void setSequenceNumberForGroup() {}
  uint64_t getSequenceNumberForGroup() { return collectives_->submitted; }
  void setTimeout(Milliseconds timeout) { options_->timeout = timeout; }
  void shutdown() { Close(Lane::kLastPatience, true); }
  void abort() { Close(Milliseconds(0), true); }
  c10::intrusive_ptr<Options> getBackendOptions() { return options_; }
  c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store>& store, const std::vector<int>& ranks,
                                          const c10::intrusive_ptr<Options>& options);

  Result barrier(const c10d::BarrierOptions& options);
  void monitoredBarrier(const c10d::BarrierOptions& options, bool names_all);
  Result broadcast(Tensors& tensors, const c10d::BroadcastOptions& options);
  Result reduce(Tensors& tensors, const c10d::ReduceOptions& options);

  Result allreduce(Tensors& tensors, const c10d::AllreduceOptions& options);
  Result allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options);
  Result allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options);

  Result allgather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions& options);
  Result allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions& options);
  Result all_gather_single_coalesced(Tensors& outputs, Tensors& inputs, const c10d::AllgatherOptions& options);
  Result all_gather_single(at::Tensor& output, at::Tensor& input, const c10d::AllgatherOptions& options) {
    Tensors outputs{output}, inputs{input};
    return all_gather_single_coalesced(outputs, inputs, options);
  }

  Result reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ReduceScatterOptions& options);
  Result reduce_scatter_single_coalesced(Tensors& outputs, Tensors& inputs, const c10d::ReduceScatterOptions& options);
  Result reduce_scatter_single(at::Tensor& output, at::Tensor& input, const c10d::ReduceScatterOptions& options) {
    Tensors outputs{output}, inputs{input};
    return reduce_scatter_single_coalesced(outputs, inputs, options);
  }

  Result gather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::GatherOptions& options);
  Result gather_single(at::Tensor& output, at::Tensor& input, const c10d::GatherOptions& options);
  Result scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ScatterOptions& options);
  Result alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options);
  Result all_to_all_single(at::Tensor& output, at::Tensor& input, std::vector<int64_t>& output_rows,
                           std::vector<int64_t>& input_rows, const c10d::AllToAllOptions& options);

  Result send(Tensors& tensors, int to, int tag) { return Post(true, tensors, CheckedRank(to), tag); }
  Result recv(Tensors& tensors, int from, int tag) { return Post(false, tensors, CheckedRank(from), tag); }
  Result recvAnysource(Tensors& tensors, int tag) { return Post(false, tensors, Message::kAnyRank, tag); }

  // The older names.
  Result _allgather_base(at::Tensor& output, at::Tensor& input, const c10d::AllgatherOptions& options) {
    return all_gather_single(output, input, options);
  }
  Result allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
    return all_gather_single_coalesced(outputs, inputs, options);
  }
  Result _reduce_scatter_base(at::Tensor& output, at::Tensor& input, const c10d::ReduceScatterOptions& options) {
    return reduce_scatter_single(output, input, options);
  }
  Result reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs, const c10d::ReduceScatterOptions& options) {
    return reduce_scatter_single_coalesced(outputs, inputs, options);
  }
  Result alltoall_base(at::Tensor& output, at::Tensor& input, std::vector<int64_t>& output_rows,
                       std::vector<int64_t>& input_rows, const c10d::AllToAllOptions& options) {
    return all_to_all_single(output, input, output_rows, input_rows, options);
  }

private:
  class Call;

  Result Post(bool is_send, Tensors& tensors, int peer, int64_t tag, std::optional<Milliseconds> timeout = {});
  int CheckedRank(int64_t rank) const;
  void CheckProcess() const;
  void Close(Milliseconds patience, bool waits);

  const std::shared_ptr<CollectiveLane> collectives_;
  const std::shared_ptr<MessageLane> messages_;
  const c10::intrusive_ptr<Options> options_;
  const Splitter splitter_;
  const pid_t process_ = getpid();
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_BACKEND_H
