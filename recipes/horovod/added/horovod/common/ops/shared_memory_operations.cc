#include "shared_memory_operations.h"

#include <algorithm>

#include "../utils/env_parser.h"

namespace horovod {
namespace common {

namespace {

// One allreduce on one rank. The input may be the output.
template <typename T> class RingSum {
public:
  RingSum(HostRing& ring, const void* input, void* output, int64_t length, double scale)
      : ring_(ring), input_(static_cast<const T*>(input)), output_(static_cast<T*>(output)), length_(length),
        scale_(static_cast<T>(scale)), piece_length_(ring.size * ring.share_bytes / sizeof(T)),
        first_(ring.Count(HostRing::kPosted)) {}

  void Run() {
    const int64_t end = first_ + (length_ + piece_length_ - 1) / piece_length_;
    int64_t posted = first_, reduced = first_, collected = first_;
    const auto can_collect = [&] { return collected < ring_.CountOfSlowest(HostRing::kReduced); };
    const auto can_reduce = [&] { return reduced < ring_.CountOfSlowest(HostRing::kPosted); };
    // Older pieces come first, while they are in the cache. A rank posts over a piece only after collecting it, when
    // all have read its shares; and it writes its next sum there only after all have posted, so have collected too.
    while (collected < end) {
      if (can_collect()) {
        Collect(collected++);
      } else if (can_reduce()) {
        Reduce(reduced++);
        ring_.Advance(HostRing::kReduced);
      } else if (posted < std::min(end, collected + HostRing::kPieces)) {
        Post(posted++);
        ring_.Advance(HostRing::kPosted);
      } else {
        ring_.Await([&] { return can_collect() || can_reduce(); });
      }
    }
  }

private:
  struct Share {
    int64_t in_tensor, in_piece, length;
  };

  // Its place in the piece is fixed, so that a short piece's shares can't overlap a sum that is yet to be collected.
  Share ShareOf(int rank, int64_t piece) const {
    const int64_t start = (piece - first_) * piece_length_;
    const int64_t length = std::min(piece_length_, length_ - start);
    const int64_t each = (length + ring_.size - 1) / ring_.size;
    const int64_t offset = std::min(length, rank * each);
    return {start + offset, rank * (piece_length_ / ring_.size), std::min(each, length - offset)};
  }

  T* Shared(int owner, int64_t piece, const Share& share) const {
    return reinterpret_cast<T*>(ring_.Piece(owner, piece)) + share.in_piece;
  }

  void Post(int64_t piece) {
    for (int step = 1; step < ring_.size; ++step) {
      const Share share = ShareOf((ring_.rank + step) % ring_.size, piece);
      std::copy_n(input_ + share.in_tensor, share.length, Shared(ring_.rank, piece, share));
    }
  }

  void Reduce(int64_t piece) {
    const Share share = ShareOf(ring_.rank, piece);
    const T* so_far = input_ + share.in_tensor;
    T* sum = Shared(ring_.rank, piece, share);
    for (int step = 1; step < ring_.size; ++step) {
      const T* addend = Shared((ring_.rank + step) % ring_.size, piece, share);
      const T scale = step == ring_.size - 1 ? scale_ : 1;
      for (int64_t i = 0; i < share.length; ++i) {
        sum[i] = (so_far[i] + addend[i]) * scale;
      }
      so_far = sum;
    }
    std::copy_n(sum, share.length, output_ + share.in_tensor);
  }

  void Collect(int64_t piece) {
    for (int step = 1; step < ring_.size; ++step) {
      const int owner = (ring_.rank + step) % ring_.size;
      const Share share = ShareOf(owner, piece);
      std::copy_n(Shared(owner, piece, share), share.length, output_ + share.in_tensor);
    }
  }

  HostRing& ring_;
  const T* const input_;
  T* const output_;
  const int64_t length_;
  const T scale_;
  const int64_t piece_length_;
  const int64_t first_;
};

} // namespace

HostRing* SharedMemoryAllreduce::RingFor(const TensorTableEntry& entry) const {
  Controller& controller = *global_state_->process_set_table.Get(entry.process_set_id).controller;
  const auto [known, is_new] = rings_.try_emplace(controller.GetGlobalRanks());
  if (is_new && controller.GetSize() > 1) {
    const bool library_was_chosen = global_state_->cpu_operation != global_state_->control_operation;
    const bool wanted = GetIntEnvOrDefault("HOROVOD_SHARED_MEMORY", !library_was_chosen) != 0;
    known->second = HostRing::Connect(controller, wanted && controller.GetLocalSize() == controller.GetSize());
  }
  return known->second.get();
}

bool SharedMemoryAllreduce::Enabled(const ParameterManager&, const std::vector<TensorTableEntry>& entries,
                                    const Response& response) const {
  const DataType type = entries[0].tensor->dtype();
  const bool is_sum = response.reduce_op() == ReduceOp::SUM;
  const bool adds_floats = (type == HOROVOD_FLOAT32 || type == HOROVOD_FLOAT64) &&
                           (is_sum || response.reduce_op() == ReduceOp::AVERAGE);
  const bool adds_counts = type == HOROVOD_INT64 && is_sum && response.postscale_factor() == 1.0;
  return entries[0].device == CPU_DEVICE_ID && (adds_floats || adds_counts) && RingFor(entries[0]) != nullptr;
}

Status SharedMemoryAllreduce::Execute(std::vector<TensorTableEntry>& entries, const Response& response) {
  WaitForData(entries);
  HostRing& ring = *RingFor(entries[0]);
  const int64_t length = NumElements(entries);
  const void* input = entries[0].tensor->data();
  void* output = const_cast<void*>(entries[0].output->data());

  global_state_->timeline.ActivityStartAll(entries, "SHARED_MEMORY_ALLREDUCE");
  if (entries.size() > 1) {
    size_t bytes;
    MemcpyInFusionBuffer(entries, input, output, bytes);
  }
  if (response.prescale_factor() != 1.0) {
    ScaleBuffer(response.prescale_factor(), entries, input, output, length);
    input = output;
  }
  const double scale = response.postscale_factor() / (response.reduce_op() == ReduceOp::AVERAGE ? ring.size : 1);
  switch (entries[0].tensor->dtype()) {
  case HOROVOD_FLOAT32:
    RingSum<float>(ring, input, output, length, scale).Run();
    break;
  case HOROVOD_FLOAT64:
    RingSum<double>(ring, input, output, length, scale).Run();
    break;
  default: // unsigned, whose overflow is defined
    RingSum<uint64_t>(ring, input, output, length, scale).Run();
  }
  if (entries.size() > 1) {
    MemcpyOutFusionBuffer(output, entries);
  }
  global_state_->timeline.ActivityEndAll(entries);
  return Status::OK();
}

} // namespace common
} // namespace horovod
