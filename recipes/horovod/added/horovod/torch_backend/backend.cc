#include "backend.h"

#include "call.h"

namespace horovod {
namespace backend {

namespace {

using c10d::OpType;
using Result = Backend::Result;

constexpr int64_t kBarrierTag = int64_t(1) << 32; // beyond a script's

template <typename T> T& Only(std::vector<T>& list) {
  TORCH_CHECK_VALUE(list.size() == 1, "Horovod's back end takes one tensor from each process, not ", list.size(), ".");
  return list[0];
}

at::Tensor Premultiplied(const at::Tensor& tensor, const c10d::ReduceOp& op) {
  if (op.op_ != c10d::ReduceOp::PREMUL_SUM) {
    return tensor;
  }
#if PYTORCH_VERSION >= 2014000000
  const auto* factor = static_cast<const c10d::PreMulSumSupplement*>(op.supplement_.get());
#else
  const auto* factor = static_cast<const c10d::NCCLPreMulSumSupplement*>(op.supplement_.get());
#endif
  TORCH_CHECK(factor && (tensor.is_floating_point() || tensor.is_complex()), "PREMUL_SUM needs a factor, and floats.");
  return tensor.detach() * (factor->tensor_factor.defined() ? factor->tensor_factor.item() : factor->double_factor);
}

void Premultiply(const at::Tensor& tensor, const c10d::ReduceOp& op) {
  if (op.op_ == c10d::ReduceOp::PREMUL_SUM) {
    tensor.detach().copy_(Premultiplied(tensor, op));
  }
}

Blocks ByRows(Block whole, const at::Tensor& tensor, std::vector<int64_t> rows, int ranks) {
  TORCH_CHECK_VALUE(tensor.dim() > 0, "all_to_all_single needs tensors with a dimension to split.");
  if (rows.empty()) {
    rows.assign(ranks, tensor.size(0) / ranks);
  }
  TORCH_CHECK(int(rows.size()) == ranks && *std::min_element(rows.begin(), rows.end()) >= 0 &&
                  std::accumulate(rows.begin(), rows.end(), int64_t(0)) == tensor.size(0),
              "all_to_all_single can't split ", tensor.size(0), " rows among ", ranks, " ranks as ", rows, ".");
  Blocks blocks;
  for (const int64_t count : rows) {
    blocks.push_back({whole.data, count ? count * (whole.bytes / tensor.size(0)) : 0});
    whole.data += blocks.back().bytes;
  }
  return blocks;
}

// Makes `all` the ranks' tensors, one after another. The caller keeps it, as MPI may touch it after a failure.
void GatherRows(Algorithms& algorithms, const at::Tensor& mine, const std::vector<int64_t>& rows, int rank,
                at::Tensor& all) {
  auto shape = mine.sizes().vec();
  shape[0] = std::accumulate(rows.begin(), rows.end(), int64_t(0));
  all = mine.new_empty(shape);
  all.narrow(0, std::accumulate(rows.begin(), rows.begin() + rank, int64_t(0)), rows[rank]).copy_(mine);
  const Blocks blocks = ByRows({static_cast<char*>(all.data_ptr()), all.nbytes()}, all, rows, rows.size());
  algorithms.Allgather(blocks[rank], blocks);
}

} // namespace

Backend::Backend(std::shared_ptr<CollectiveLane> collectives, std::shared_ptr<MessageLane> messages,
                 Milliseconds timeout, Splitter splitter)
    : c10d::Backend(collectives->wires->rank, collectives->wires->size), collectives_(std::move(collectives)),
      messages_(std::move(messages)), options_(c10::make_intrusive<Options>("horovod", timeout)),
      splitter_(std::move(splitter)) {
  init();
}

int Backend::CheckedRank(int64_t rank) const {
  TORCH_CHECK_VALUE(0 <= rank && rank < size_, "There is no rank ", rank, " in a group of ", size_, ".");
  return rank;
}

void Backend::CheckProcess() const {
  TORCH_CHECK(process_ == getpid(), "A forked process, such as a data loader's worker, can't use Horovod's back end.");
}

void Backend::Close(Milliseconds patience, bool waits) {
  if (process_ != getpid()) {
    new std::pair(collectives_, messages_); // never destroyed here, as their threads and wires are the parent's
    return;
  }
  collectives_->Close(patience);
  messages_->Close(patience);
  if (waits) {
    collectives_->AwaitEnd();
    messages_->AwaitEnd();
  }
}

c10::intrusive_ptr<c10d::Backend> Backend::split(const c10::intrusive_ptr<c10d::Store>& store,
                                                 const std::vector<int>& ranks,
                                                 const c10::intrusive_ptr<Options>& options) {
  std::vector<int> global_ranks;
  for (const int rank : ranks) {
    global_ranks.push_back(collectives_->members.global_ranks[CheckedRank(rank)]);
  }
  const auto own = std::find(ranks.begin(), ranks.end(), rank_);
  return own == ranks.end() ? nullptr : splitter_(store, own - ranks.begin(), global_ranks, options->timeout);
}

Result Backend::barrier(const c10d::BarrierOptions& options) {
  return Call(*this, "horovod:barrier", OpType::BARRIER, options).Start({});
}

// Its errors are worded as PyTorch's manual shows them.
void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool names_all) {
  const Milliseconds timeout = options.timeout.count() >= 0 ? options.timeout : options_->timeout;
  const auto post = [&](bool is_send, int peer, Milliseconds limit) {
    Tensors nothing{at::empty({0})};
    return Post(is_send, nothing, peer, kBarrierTag, limit);
  };
  if (rank_ != 0) {
    try {
      post(true, 0, options_->timeout)->wait(); // the first rank keeps the time
      post(false, 0, options_->timeout)->wait();
    } catch (const std::runtime_error& error) {
      TORCH_CHECK(false, "Rank ", rank_, " successfully reached monitoredBarrier, but received errors while waiting ",
                  "for send/recv from rank 0: ", error.what());
    }
    return;
  }
  std::vector<Result> arrivals;
  for (int peer = 1; peer < size_; ++peer) {
    arrivals.push_back(post(false, peer, timeout));
  }
  std::vector<int> missing;
  for (int peer = 1; peer < size_; ++peer) {
    try {
      arrivals[peer - 1]->wait();
    } catch (const std::runtime_error&) {
      missing.push_back(collectives_->members.global_ranks[peer]);
    }
  }
  TORCH_CHECK(missing.empty(), names_all ? "Ranks " + c10::Join(", ", missing) : c10::str("Rank ", missing[0]),
              " failed to pass monitoredBarrier in ", timeout.count(), " ms");
  for (int peer = 1; peer < size_; ++peer) {
    post(true, peer, timeout)->wait();
  }
}

Result Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  Call call(*this, "horovod:broadcast", OpType::BROADCAST, options);
  const int root = call.Root(options.rootRank);
  const Block data = root == rank_ ? call.buffers.Read(Only(tensors)) : call.buffers.Write(Only(tensors));
  call.Has(tensors[0]);
  call.Step([=](Algorithms& algorithms) { algorithms.Broadcast(data, root); });
  return call.Start(tensors);
}

Result Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  Call call(*this, "horovod:reduce", OpType::REDUCE, options);
  const Reduction reduction = call.Reduces(options.reduceOp, Only(tensors));
  const int root = call.Root(options.rootRank);
  if (root == rank_) {
    Premultiply(tensors[0], options.reduceOp);
  }
  const Block data =
      root == rank_ ? call.buffers.Write(tensors[0]) : call.buffers.Read(Premultiplied(tensors[0], options.reduceOp));
  call.Has(tensors[0]);
  call.Step([=](Algorithms& algorithms) { algorithms.Reduce(data, reduction, root); });
  return call.Start(tensors);
}

Result Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  return Only(tensors).is_sparse() ? allreduce_sparse(tensors, options) : allreduce_coalesced(tensors, {options});
}

Result Backend::allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) {
  Call call(*this, "horovod:all_reduce", OpType::ALLREDUCE, options);
  for (const at::Tensor& tensor : tensors) {
    const Reduction reduction = call.Reduces(options.reduceOp, tensor);
    Premultiply(tensor, options.reduceOp);
    const Block data = call.buffers.Write(tensor);
    call.Has(tensor);
    call.Step([=](Algorithms& algorithms) { algorithms.Allreduce(data, reduction); });
  }
  return call.Start(tensors);
}

Result Backend::allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) {
  Call call(*this, "horovod:sparse_all_reduce", OpType::_ALLREDUCE_SPARSE, options);
  const at::Tensor tensor = Only(tensors);
  TORCH_CHECK(tensor.is_cpu() && options.reduceOp.op_ == c10d::ReduceOp::SUM,
              "Horovod's back end reduces sparse tensors only on the CPU, and with ReduceOp.SUM.");
  call.Has(tensor);
  call.Has(tensor, tensor.sparse_dim());
  for (const int64_t length : tensor.sizes()) {
    call.Has(tensor, length);
  }
  call.Step([tensor, rank = rank_, size = size_, kept = std::make_shared<Tensors>(3)](Algorithms& algorithms) {
    const c10::InferenceMode like_the_tensor(tensor.is_inference());
    const at::NoGradGuard no_gradients;
    const at::Tensor mine = tensor.coalesce();
    at::Tensor &counts = (*kept)[0], &indices = (*kept)[1], &values = (*kept)[2];
    GatherRows(algorithms, at::full({1}, mine._nnz(), at::kLong), std::vector<int64_t>(size, 1), rank, counts);
    const std::vector<int64_t> rows(counts.data_ptr<int64_t>(), counts.data_ptr<int64_t>() + size);
    GatherRows(algorithms, mine._indices().t(), rows, rank, indices);
    GatherRows(algorithms, mine._values(), rows, rank, values);
    tensor.copy_(at::_sparse_coo_tensor_unsafe(indices.t(), values, mine.sizes(), mine.options()).coalesce());
  });
  return call.Start(tensors);
}

Result Backend::allgather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
  Only(inputs);
  std::vector<Tensors> by_rank;
  for (const at::Tensor& each : Only(outputs)) {
    by_rank.push_back({each});
  }
  return allgather_coalesced(by_rank, inputs, options);
}

Result Backend::allgather_coalesced(std::vector<Tensors>& by_rank, Tensors& inputs,
                                    const c10d::AllgatherOptions& options) {
  Call call(*this, "horovod:all_gather", OpType::ALLGATHER, options);
  Tensors results;
  for (size_t index = 0; index < inputs.size(); ++index) {
    Tensors outputs;
    for (const Tensors& each : by_rank) {
      TORCH_CHECK_VALUE(each.size() == inputs.size(), "all_gather needs as many tensors from each rank as it gives.");
      outputs.push_back(each[index]);
      results.push_back(each[index]);
      call.Has(each[index]);
    }
    const Blocks blocks = call.Listed(outputs, inputs[index], &Buffers::Write);
    const Block input = call.buffers.Read(inputs[index]);
    call.Step([=](Algorithms& algorithms) { algorithms.Allgather(input, blocks); });
  }
  return call.Start(results);
}

Result Backend::all_gather_single_coalesced(Tensors& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
  Call call(*this, "horovod:all_gather_into_tensor", OpType::_ALLGATHER_BASE, options);
  TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "all_gather_into_tensor needs an output for each input.");
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Blocks blocks = call.Joined(outputs[index], inputs[index], &Buffers::Write);
    const Block input = call.buffers.Read(inputs[index]);
    call.Has(inputs[index]);
    call.Step([=](Algorithms& algorithms) { algorithms.Allgather(input, blocks); });
  }
  return call.Start(outputs);
}

Result Backend::reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                               const c10d::ReduceScatterOptions& options) {
  Call call(*this, "horovod:reduce_scatter", OpType::REDUCE_SCATTER, options);
  const Reduction reduction = call.Reduces(options.reduceOp, Only(outputs));
  Tensors terms;
  for (const at::Tensor& each : Only(inputs)) {
    terms.push_back(Premultiplied(each, options.reduceOp));
    call.Has(each);
  }
  const Blocks blocks = call.Listed(terms, outputs[0], &Buffers::Read);
  const Block output = call.buffers.Write(outputs[0]);
  call.Step([=](Algorithms& algorithms) { algorithms.ReduceScatter(blocks, output, reduction); });
  return call.Start(outputs);
}

Result Backend::reduce_scatter_single_coalesced(Tensors& outputs, Tensors& inputs,
                                                const c10d::ReduceScatterOptions& options) {
  Call call(*this, "horovod:reduce_scatter_tensor", OpType::_REDUCE_SCATTER_BASE, options);
  TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "reduce_scatter_tensor needs an output for each input.");
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Reduction reduction = call.Reduces(options.reduceOp, outputs[index]);
    const Blocks blocks = call.Joined(Premultiplied(inputs[index], options.reduceOp), outputs[index], &Buffers::Read);
    const Block output = call.buffers.Write(outputs[index]);
    call.Has(inputs[index]);
    call.Step([=](Algorithms& algorithms) { algorithms.ReduceScatter(blocks, output, reduction); });
  }
  return call.Start(outputs);
}

Result Backend::gather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::GatherOptions& options) {
  Call call(*this, "horovod:gather", OpType::GATHER, options);
  const int root = call.Root(options.rootRank);
  call.HasType(Only(inputs));
  Blocks sent(size_);
  sent[root] = call.buffers.Read(inputs[0]);
  call.Pairwise(sent, root == rank_ ? call.Listed(Only(outputs), inputs[0], &Buffers::Write) : Blocks(size_));
  return call.Start(root == rank_ ? outputs[0] : Tensors());
}

Result Backend::gather_single(at::Tensor& output, at::Tensor& input, const c10d::GatherOptions& options) {
  Call call(*this, "horovod:gather_into_tensor", OpType::GATHER, options);
  const int root = call.Root(options.rootRank);
  call.Has(input);
  Blocks sent(size_);
  sent[root] = call.buffers.Read(input);
  call.Pairwise(sent, root == rank_ ? call.Joined(output, input, &Buffers::Write) : Blocks(size_));
  return call.Start(root == rank_ ? Tensors{output} : Tensors());
}

Result Backend::scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ScatterOptions& options) {
  Call call(*this, "horovod:scatter", OpType::SCATTER, options);
  const int root = call.Root(options.rootRank);
  call.HasType(Only(outputs));
  Blocks received(size_);
  received[root] = call.buffers.Write(outputs[0]);
  call.Pairwise(root == rank_ ? call.Listed(Only(inputs), outputs[0], &Buffers::Read) : Blocks(size_), received);
  return call.Start(outputs);
}

Result Backend::alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) {
  Call call(*this, "horovod:all_to_all", OpType::ALLTOALL, options);
  const at::Tensor& own = inputs.size() > size_t(rank_) ? inputs[rank_] : at::empty({0});
  call.HasType(own);
  call.Pairwise(call.Listed(inputs, own, &Buffers::Read), call.Listed(outputs, own, &Buffers::Write));
  return call.Start(outputs);
}

Result Backend::all_to_all_single(at::Tensor& output, at::Tensor& input, std::vector<int64_t>& output_rows,
                                  std::vector<int64_t>& input_rows, const c10d::AllToAllOptions& options) {
  Call call(*this, "horovod:all_to_all_single", OpType::ALLTOALL_BASE, options);
  call.CheckAlike(output, input, output.numel());
  call.HasType(input);
  call.Pairwise(ByRows(call.buffers.Read(input), input, input_rows, size_),
                ByRows(call.buffers.Write(output), output, output_rows, size_));
  return call.Start({output});
}

Result Backend::Post(bool is_send, Tensors& tensors, int peer, int64_t tag, std::optional<Milliseconds> timeout) {
  CheckProcess();
  Buffers buffers;
  const Block block = is_send ? buffers.Read(Only(tensors)) : buffers.Write(Only(tensors));
  const OpType type = is_send ? OpType::SEND : peer == Message::kAnyRank ? OpType::RECVANYSOURCE : OpType::RECV;
  const char* title = is_send ? "horovod:send" : type == OpType::RECV ? "horovod:recv" : "horovod:recvAnySource";
  auto work = c10::make_intrusive<Work>(rank_, type, title, tensors);
  auto message = std::make_shared<Message>();
  message->is_send = is_send;
  message->peer = peer;
  message->header = {tag, block.bytes, tensors[0].scalar_type()};
  message->data = block.data;
  message->timeout = timeout.value_or(options_->timeout);
  message->finish = [work, buffers](std::exception_ptr error, int source) {
    if (!error) {
      buffers.WriteBack();
    }
    work->Complete(error, source);
  };
  work->before_wait = [lane = messages_, self = work.get()] {
    lane->ServeIfOwnThread([self] { return self->isCompleted(); });
  };
  messages_->Submit(std::move(message));
  return work;
}

} // namespace backend
} // namespace horovod
