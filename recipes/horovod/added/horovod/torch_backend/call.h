// A collective while it is put together: its tensors' bytes, its steps, and the signature that all ranks must share.

#ifndef HOROVOD_BACKEND_CALL_H
#define HOROVOD_BACKEND_CALL_H

#include "backend.h"

namespace horovod {
namespace backend {

// Older versions don't say whether the caller will wait.
template <typename Options> auto IsBlocking(const Options& options, int) -> decltype(!options.asyncOp) {
  return !options.asyncOp;
}
template <typename Options> bool IsBlocking(const Options&, ...) { return false; }

class Backend::Call {
public:
  // The title is "horovod:" and the name of the function.
  template <typename Options>
  Call(Backend& backend, const char* title, c10d::OpType type, const Options& options)
      : backend_(backend), title_(title), type_(type), is_blocking_(IsBlocking(options, 0)) {
    backend.CheckProcess();
    collective_->kind = title + sizeof("horovod");
    collective_->timeout = options.timeout.count() > 0 ? options.timeout : backend.options_->timeout;
    signature.text = collective_->kind;
  }

  int Root(int64_t rank) {
    signature.text += " with root " + backend_.collectives_->members.Rank(backend_.CheckedRank(rank));
    return rank;
  }

  Reduction Reduces(const c10d::ReduceOp& op, const at::Tensor& tensor) {
    static constexpr const char* kNames[] = {"SUM",  "AVG", "PRODUCT", "MIN",       "MAX",
                                             "BAND", "BOR", "BXOR",    "PREMUL_SUM"};
    TORCH_CHECK(op.op_ < std::size(kNames), "Horovod's back end doesn't know that ReduceOp.");
    if (steps_.empty()) {
      signature.text += std::string("(") + kNames[op.op_] + ")";
    }
    // The sum for an average could overflow, and dividing first would lose small values.
    buffers.widens = op.op_ == c10d::ReduceOp::AVG && c10::toRealValueType(tensor.scalar_type()) == at::kHalf;
    return {op.op_ == c10d::ReduceOp::PREMUL_SUM ? Op::kSum : Op(op.op_),
            buffers.widens ? at::kFloat : tensor.scalar_type()};
  }

  // That so many elements of the tensor's type are the same on every rank.
  void Has(const at::Tensor& tensor, int64_t elements) {
    signature.layout = Weight(1, int(tensor.scalar_type()), signature.layout + elements + 1);
    if (contents_.empty()) {
      contents_ = " of " + std::to_string(elements) + " " + c10::toString(tensor.scalar_type());
    }
  }
  void Has(const at::Tensor& tensor) { Has(tensor, tensor.numel()); }

  void HasType(const at::Tensor& tensor) { contents_ = std::string(" of ") + c10::toString(tensor.scalar_type()); }

  // One tensor for each rank, of the type of `like`, which is as large as this rank's.
  Blocks Listed(const Tensors& tensors, const at::Tensor& like, Block (Buffers::*access)(const at::Tensor&)) {
    TORCH_CHECK_VALUE(int(tensors.size()) == backend_.getSize(), collective_->kind, " needs a tensor for each of ",
                      backend_.getSize(), " ranks, but got ", tensors.size(), ".");
    CheckAlike(tensors[backend_.getRank()], like, like.numel());
    Blocks blocks;
    for (const at::Tensor& each : tensors) {
      CheckAlike(each, like, each.numel());
      blocks.push_back((buffers.*access)(each));
    }
    return blocks;
  }

  // A tensor that holds one like `like` for each rank.
  Blocks Joined(const at::Tensor& tensor, const at::Tensor& like, Block (Buffers::*access)(const at::Tensor&)) {
    CheckAlike(tensor, like, like.numel() * backend_.getSize());
    const Block whole = (buffers.*access)(tensor);
    const size_t bytes = whole.bytes / backend_.getSize();
    Blocks blocks;
    for (int rank = 0; rank < backend_.getSize(); ++rank) {
      blocks.push_back({whole.data + rank * bytes, bytes});
    }
    return blocks;
  }

  void CheckAlike(const at::Tensor& tensor, const at::Tensor& like, int64_t elements) const {
    TORCH_CHECK_VALUE(tensor.scalar_type() == like.scalar_type() && tensor.numel() == elements, collective_->kind,
                      " needs a tensor of ", elements, " ", like.scalar_type(), ", but got one of ", tensor.numel(),
                      " ", tensor.scalar_type(), ".");
  }

  void Step(std::function<void(Algorithms&)> step) { steps_.push_back(std::move(step)); }

  // The step of a collective in which only the two ends know each block's size.
  void Pairwise(Blocks inputs, Blocks outputs) {
    const int rank = backend_.getRank();
    TORCH_CHECK_VALUE(inputs[rank].bytes == outputs[rank].bytes, collective_->kind, " would send this rank ",
                      inputs[rank].bytes, " bytes from itself, and receive ", outputs[rank].bytes, ".");
    for (int peer = 0; peer < backend_.getSize(); ++peer) {
      signature.balance += Weight(rank, peer, inputs[peer].bytes) - Weight(peer, rank, outputs[peer].bytes);
    }
    Step([=](Algorithms& algorithms) { algorithms.AllToAll(inputs, outputs); });
  }

  Result Start(Tensors results) {
    collective_->bytes = 0;
    for (const at::Tensor& each : results) {
      collective_->bytes += each.is_sparse() ? 0 : each.nbytes();
    }
    auto work = c10::make_intrusive<Work>(backend_.getRank(), type_, title_, std::move(results));
    signature.text += contents_;
    collective_->signature = std::move(signature);
    collective_->run = [steps = std::move(steps_), buffers = std::move(buffers)](Algorithms& algorithms) {
      for (const auto& step : steps) {
        step(algorithms);
      }
      buffers.WriteBack();
    };
    collective_->finish = [work](std::exception_ptr error) { work->Complete(error); };
    work->before_future = [unfinished = std::weak_ptr(collective_), lane = backend_.collectives_] {
      if (const auto collective = unfinished.lock()) {
        collective->last_before_callbacks = lane->submitted.load();
      }
    };
    backend_.collectives_->Submit(std::move(collective_), is_blocking_);
    return work;
  }

  Buffers buffers;
  Signature signature;

private:
  Backend& backend_;
  const char* const title_;
  const c10d::OpType type_;
  const bool is_blocking_;
  std::shared_ptr<Collective> collective_ = std::make_shared<Collective>();
  std::vector<std::function<void(Algorithms&)>> steps_;
  std::string contents_;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_CALL_H
