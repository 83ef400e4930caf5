#include "stand_in.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "../controller.h"
#include "../process_set.h"
#if HAVE_GPU
#include "../ops/gpu_operations.h"
#endif

namespace horovod {
namespace common {

namespace {

// Zeros, as a tensor of any shape. They are never at a null address, which MPI would take for "in place".
class Scratch : public Tensor, public PersistentBuffer {
public:
  // In host memory unless a context for the GPU is given.
  Scratch(DataType dtype, TensorShape shape, OpContext* gpu = nullptr) : dtype_(dtype), shape_(std::move(shape)) {
    if (gpu == nullptr) {
      on_host_.resize(size() + 1);
    } else if (auto status = gpu->AllocateZeros(size() + 1, HOROVOD_UINT8, &on_gpu_); !status.ok()) {
      throw std::runtime_error(status.reason());
    }
  }

  const DataType dtype() const override { return dtype_; }
  const TensorShape shape() const override { return shape_; }
  const void* data() const override { return on_gpu_ ? on_gpu_->data() : on_host_.data(); }
  int64_t size() const override { return shape_.num_elements() * DataType_Size(dtype_); }
  const void* AccessData(std::shared_ptr<OpContext>) const override { return data(); }

private:
  const DataType dtype_;
  const TensorShape shape_;
  std::vector<char> on_host_;
  std::shared_ptr<Tensor> on_gpu_;
};

// The join's own context would allocate the join's output, and only on the join's device.
class ScratchContext : public OpContext {
public:
  ScratchContext(std::shared_ptr<OpContext> join, bool on_gpu, DataType dtype)
      : join_(std::move(join)), gpu_(on_gpu ? join_.get() : nullptr), dtype_(dtype) {}

  std::shared_ptr<Scratch> Zeros(TensorShape shape) { return std::make_shared<Scratch>(dtype_, shape, gpu_); }

  Status AllocatePersistent(int64_t size, std::shared_ptr<PersistentBuffer>* buffer) override {
    if (gpu_ != nullptr) {
      return gpu_->AllocatePersistent(size, buffer);
    }
    *buffer = std::make_shared<Scratch>(HOROVOD_UINT8, std::vector<int64_t>{size});
    return Status::OK();
  }

  Status AllocateOutput(TensorShape shape, std::shared_ptr<Tensor>* tensor, std::shared_ptr<ReadyEvent>*) override {
    *tensor = Zeros(shape);
    return Status::OK();
  }

  Status AllocateZeros(int64_t, DataType, std::shared_ptr<Tensor>*) override {
    return Status::InvalidArgument("A stand-in has no stand-ins.");
  }

  Framework framework() const override { return join_->framework(); }

private:
  const std::shared_ptr<OpContext> join_;
  OpContext* const gpu_;
  const DataType dtype_;
};

bool ZeroIsNeutral(ReduceOp op) { return op != ReduceOp::MIN && op != ReduceOp::MAX && op != ReduceOp::PRODUCT; }

template <typename T> void FillNeutral(const Tensor& on_host, ReduceOp op, T one, T lowest, T highest) {
  const T value = op == ReduceOp::PRODUCT ? one : op == ReduceOp::MAX ? lowest : highest;
  std::fill_n((T*)on_host.data(), on_host.shape().num_elements(), value);
}

template <typename T> void FillNeutral(const Tensor& on_host, ReduceOp op) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::has_infinity) {
    FillNeutral<T>(on_host, op, 1, -Limits::infinity(), Limits::infinity());
  } else {
    FillNeutral<T>(on_host, op, 1, Limits::lowest(), Limits::max());
  }
}

void FillNeutralOnHost(const Tensor& tensor, ReduceOp op) {
  switch (tensor.dtype()) {
  case HOROVOD_BOOL: return FillNeutral<bool>(tensor, op);
  case HOROVOD_UINT8: return FillNeutral<uint8_t>(tensor, op);
  case HOROVOD_INT8: return FillNeutral<int8_t>(tensor, op);
  case HOROVOD_UINT16: return FillNeutral<uint16_t>(tensor, op);
  case HOROVOD_INT16: return FillNeutral<int16_t>(tensor, op);
  case HOROVOD_INT32: return FillNeutral<int32_t>(tensor, op);
  case HOROVOD_INT64: return FillNeutral<int64_t>(tensor, op);
  case HOROVOD_FLOAT32: return FillNeutral<float>(tensor, op);
  case HOROVOD_FLOAT64: return FillNeutral<double>(tensor, op);
  // The bits of 1 and the two infinities.
  case HOROVOD_FLOAT16: return FillNeutral<uint16_t>(tensor, op, 0x3c00, 0xfc00, 0x7c00);
  case HOROVOD_BFLOAT16: return FillNeutral<uint16_t>(tensor, op, 0x3f80, 0xff80, 0x7f80);
  }
}

void MakeNeutral(const TensorTableEntry& entry, ReduceOp op) {
  if (entry.device == CPU_DEVICE_ID) {
    return FillNeutralOnHost(*entry.tensor, op);
  }
#if HAVE_GPU
  const Scratch on_host(entry.tensor->dtype(), entry.tensor->shape());
  FillNeutralOnHost(on_host, op);
  GPUContext gpu;
  gpu.SetDevice(entry.device);
  gpu.MemcpyAsyncH2D(const_cast<void*>(entry.tensor->data()), on_host.data(), on_host.size(), nullptr);
  gpu.StreamSynchronize(nullptr);
#endif
}

TensorShape ShapeOfStandIn(const Response& response, std::size_t index) {
  auto shape = response.tensor_shape();
  if (response.response_type() == Response::ALLGATHER) {
    shape[0] = 0;
  } else if (response.response_type() == Response::ALLREDUCE || response.response_type() == Response::ADASUM) {
    shape = {response.tensor_sizes()[index]};
  }
  return shape;
}

} // namespace

Status JoinAllProcessSets(ProcessSetTable& table, const TensorTableEntry& join) {
  std::lock_guard<std::recursive_mutex> guard(table.mutex);
  std::vector<int32_t> ids;
  for (auto id : table.Ids()) {
    if (table.Get(id).initialization_done && table.Get(id).IsCurrentProcessIncluded()) {
      ids.push_back(id);
    }
  }
  if (ids.empty()) {
    return SHUT_DOWN_ERROR;
  }
  // Only the background thread calls this. A refusal says more than the shutdown that it may have led to.
  auto outcome = std::make_shared<std::pair<std::size_t, Status>>(ids.size(), Status::OK());
  const auto one_set_is_done = [outcome, callback = join.callback](const Status& status) {
    auto& [sets_left, worst] = *outcome;
    if (worst.ok() || status.type() == PRECONDITION_ERROR) {
      worst = status;
    }
    if (--sets_left == 0) {
      callback(worst);
    }
  };
  for (auto id : ids) {
    Request request;
    request.set_request_rank(table.Get(id).controller->GetRank());
    request.set_request_type(Request::JOIN);
    request.set_device(join.device);
    TensorTableEntry entry = join;
    entry.process_set_id = id;
    entry.callback = one_set_is_done;
    if (id != 0) { // join() returns the last rank of all
      entry.output = std::make_shared<Scratch>(HOROVOD_INT32, TensorShape());
    }
    if (auto status = table.Get(id).tensor_queue.AddToTensorQueue(entry, request); !status.ok()) {
      return status;
    }
  }
  return Status::OK();
}

TensorTableEntry StandIn(const TensorTableEntry& join, const Response& response, std::size_t index) {
  TensorTableEntry entry;
  entry.tensor_name = response.tensor_names()[index];
  entry.process_set_id = join.process_set_id;
  if (response.response_type() == Response::BARRIER) {
    return entry;
  }
  const bool on_gpu = response.devices()[0] != CPU_DEVICE_ID;
  const auto context = std::make_shared<ScratchContext>(join.context, on_gpu, response.tensor_type());
  entry.context = context;
  entry.device = on_gpu ? join.device : CPU_DEVICE_ID;
  entry.root_rank = response.root_rank();
  entry.tensor = context->Zeros(ShapeOfStandIn(response, index));
  // A reducescatter can't work in place. It writes this rank's share to the start of the output.
  entry.output = response.response_type() == Response::REDUCESCATTER ? context->Zeros(entry.tensor->shape()) : entry.tensor;
  if (!ZeroIsNeutral(response.reduce_op())) {
    MakeNeutral(entry, response.reduce_op());
  }
  return entry;
}

void KeepStandInNeutral(Response& response, const std::vector<TensorTableEntry>& entries) {
  if (!ZeroIsNeutral(response.reduce_op()) && !entries.empty() && entries[0].callback == nullptr) {
    response.set_prescale_factor(1.0);
  }
}

void FailLater(TensorTableEntry& join, const Response& error) {
  join.callback = [callback = join.callback, reason = error.error_message()](const Status&) {
    callback(Status::PreconditionError(reason));
  };
}

} // namespace common
} // namespace horovod
