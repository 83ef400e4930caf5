// What PyTorch gets back from a call, and the tensors' bytes as the call sees them.

#ifndef HOROVOD_BACKEND_WORK_H
#define HOROVOD_BACKEND_WORK_H

#include <ATen/MemoryOverlap.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "collective_lane.h"

namespace horovod {
namespace backend {

using Tensors = std::vector<at::Tensor>;

class Work : public c10d::Work {
public:
  Work(int rank, c10d::OpType type, const char* title, Tensors results)
      : c10d::Work(rank, type, title, results), results_(std::move(results)) {
    future_->addCallback([this](c10::ivalue::Future& future) { finish(future.exception_ptr()); }); // before the user's
  }

  void Complete(std::exception_ptr error, int source = -1) {
    source_ = source;
    error ? future_->setError(error) : future_->markCompleted(c10::IValue(results_));
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    if (before_future) {
      before_future();
    }
    return future_;
  }

  bool wait(Milliseconds timeout) override {
    std::optional<Waiting> waiting;
    if (timeout == kNoTimeout) {
      waiting.emplace();
    }
    if (before_wait) {
      before_wait();
    }
    return c10d::Work::wait(timeout);
  }

  Tensors result() override { return wait(kNoTimeout), results_; }
  int sourceRank() const override { return source_; }
  void abort() override {}

  std::function<void()> before_future, before_wait;

private:
  const Tensors results_;
  std::atomic<int> source_{-1};
  const c10::intrusive_ptr<c10::ivalue::Future> future_ =
      c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
};

// Gives each tensor as one block of bytes, through a copy where it isn't one.
class Buffers {
public:
  Block Read(const at::Tensor& tensor) {
    TORCH_CHECK(tensor.is_cpu(), "Horovod's back end takes tensors on the CPU, or on a GPU where PyTorch has NCCL, ",
                "but got one on ", tensor.device(), ".");
    TORCH_CHECK(tensor.layout() == at::kStrided && !tensor.is_quantized(),
                "Horovod's back end takes only dense tensors, but for all_reduce of a sparse COO tensor.");
    const at::NoGradGuard no_gradients;
    const bool is_plain = tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
    plain_.push_back(is_plain ? tensor : tensor.resolve_conj().resolve_neg().contiguous());
    if (widens) {
      plain_.back() = plain_.back().to(tensor.is_complex() ? at::kComplexFloat : at::kFloat);
    }
    return {static_cast<char*>(plain_.back().data_ptr()), plain_.back().nbytes()};
  }

  Block Write(const at::Tensor& tensor) {
    const Block block = Read(tensor);
    if (!plain_.back().is_same(tensor)) {
      at::assert_no_internal_overlap(tensor);
      copies_.emplace_back(tensor, plain_.back());
    }
    return block;
  }

  void WriteBack() const {
    const at::AutoDispatchBelowADInplaceOrView as_raw_memory;
    for (const auto& [tensor, copy] : copies_) {
      tensor.copy_(copy);
    }
  }

  bool widens = false; // the next tensors, from float16 to float32

private:
  Tensors plain_;
  std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_WORK_H
