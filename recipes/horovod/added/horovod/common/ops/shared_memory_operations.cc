#include "shared_memory_operations.h"

#include <algorithm>

#include "../loop/cpu_messages.h"
#include "../utils/env_parser.h"

#if HAVE_GLOO
#include "gloo/allreduce.h"
#include "gloo/math.h"
#endif

namespace horovod {
namespace common {

namespace {

constexpr int64_t kBytesWorthASpeaker = 64 << 10;

// One pass through the ring, on one rank. Each of the first `owners` ranks has a slice of the elements, and each piece
// has a share of every slice. A rank *posts* the others' shares, *reduces* its own once all have posted, and *collects*
// the others' results. So an element is read once and written once.
template <typename T> class RingPass {
public:
  RingPass(HostRing& ring, const Operands<T>& operands, int owners)
      : ring_(ring), operands_(operands), owners_(owners), share_length_(ring.share_bytes / sizeof(T)),
        first_(ring.Count(HostRing::kPosted)) {}

  // Of the others' sums, this rank takes only those that are `wanted`.
  void Sum(T scale, Range wanted) {
    Run([&](int64_t piece) { Post(piece); }, [&](int64_t piece) { Reduce(piece, scale); }, wanted);
  }

  // Gives every rank the owners' slices.
  void HandRound() {
    const auto show = [&](int64_t piece) { operands_.Read(Share(ring_.rank, piece), Own(piece)); };
    Run([](int64_t) {}, show, operands_.All());
  }

private:
  template <typename First, typename Second> void Run(First post, Second reduce, Range wanted) {
    const int64_t piece_length = owners_ * share_length_;
    const int64_t end = first_ + (operands_.All().end + piece_length - 1) / piece_length;
    int64_t posted = first_, reduced = first_, collected = first_;
    const auto can_collect = [&] { return collected < ring_.CountOfSlowest(HostRing::kReduced); };
    const auto can_reduce = [&] { return reduced < std::min(end, ring_.CountOfSlowest(HostRing::kPosted)); };
    // Older pieces come first, while they are in the cache. A rank posts over a piece only after collecting it, when
    // all have read its shares; and it writes its next sum there only after all have posted, so have collected too.
    while (collected < end) {
      if (can_collect()) {
        Collect(collected++, wanted);
      } else if (can_reduce()) {
        reduce(reduced++);
        ring_.Advance(HostRing::kReduced);
      } else if (posted < std::min(end, collected + HostRing::kPieces)) {
        post(posted++);
        ring_.Advance(HostRing::kPosted);
      } else {
        ring_.Await([&] { return can_collect() || can_reduce(); });
      }
    }
  }

  Range Share(int owner, int64_t piece) const {
    const Range slice = operands_.Slice(owner, owners_);
    const int64_t begin = slice.begin + (piece - first_) * share_length_;
    return slice.Within({begin, begin + share_length_});
  }

  // Where `writer` puts what it has of `owner`'s share.
  T* Shared(int writer, int owner, int64_t piece) const {
    return reinterpret_cast<T*>(ring_.Piece(writer, piece)) + owner * share_length_;
  }
  T* Own(int64_t piece) const { return Shared(ring_.rank, ring_.rank, piece); }
  int Neighbour(int step) const { return (ring_.rank + step) % ring_.size; }

  void Post(int64_t piece) {
    for (int step = 1; step < ring_.size; ++step) {
      operands_.Read(Share(Neighbour(step), piece), Shared(ring_.rank, Neighbour(step), piece));
    }
  }

  void Reduce(int64_t piece, T scale) {
    operands_.Each(Share(ring_.rank, piece), [&](const T* so_far, T* output, int64_t at, int64_t length) {
      T* sum = Own(piece) + at;
      for (int step = 1; step < ring_.size; ++step) {
        const T* addend = Shared(Neighbour(step), ring_.rank, piece) + at;
        const T factor = step == ring_.size - 1 ? scale : 1;
        for (int64_t i = 0; i < length; ++i) {
          sum[i] = (so_far[i] + addend[i]) * factor;
        }
        so_far = sum;
      }
      std::copy_n(so_far, output == so_far ? 0 : length, output);
    });
  }

  void Collect(int64_t piece, Range wanted) {
    for (int step = 1; step < ring_.size; ++step) {
      const int owner = Neighbour(step);
      const Range share = Share(owner, piece), part = share.Within(wanted);
      if (part.Length() > 0) {
        operands_.Write(part, Shared(owner, owner, piece) + (part.begin - share.begin));
      }
    }
  }

  HostRing& ring_;
  const Operands<T>& operands_;
  const int owners_;
  const int64_t share_length_;
  const int64_t first_;
};

// Calls `action` with a zero of that type. Integers are unsigned, whose overflow is defined.
template <typename Action> void WithType(DataType type, Action action) {
  type == HOROVOD_FLOAT32 ? action(float()) : type == HOROVOD_FLOAT64 ? action(double()) : action(uint64_t());
}

template <typename T> void Scale(const T* input, T* output, int64_t length, T factor) {
  for (int64_t i = 0; i < length; ++i) {
    output[i] = input[i] * factor;
  }
}

bool UsesGloo(const ProcessSet& set) {
#if HAVE_GLOO
  return set.gloo_context.IsEnabled();
#else
  return false;
#endif
}

#if HAVE_MPI
// Two ranks need only swap their values. Many messages at once, each small enough to be sent without asking first, keep
// the link busy: over TCP that takes half the time of MPI_Allreduce.
template <typename T> int SumInPair(MPI_Comm pair, T* values, int64_t length) {
  constexpr int64_t kMessages = 18, kMessageLength = (60 << 10) / sizeof(T), kTag = 2;
  thread_local std::vector<T> theirs(kMessages * kMessageLength);
  int rank, error = MPI_Comm_rank(pair, &rank);
  for (int64_t done = 0; done < length && error == MPI_SUCCESS; done += theirs.size()) {
    const int64_t count = std::min<int64_t>(theirs.size(), length - done);
    MPI_Request requests[2 * kMessages];
    int started = 0;
    for (const bool receives : {true, false}) {
      for (int64_t at = 0; at < count && error == MPI_SUCCESS; at += kMessageLength) {
        const int bytes = std::min(kMessageLength, count - at) * sizeof(T);
        error = receives ? MPI_Irecv(&theirs[at], bytes, MPI_BYTE, 1 - rank, kTag, pair, &requests[started++])
                         : MPI_Isend(values + done + at, bytes, MPI_BYTE, 1 - rank, kTag, pair, &requests[started++]);
      }
    }
    error = error == MPI_SUCCESS ? MPI_Waitall(started, requests, MPI_STATUSES_IGNORE) : error;
    std::transform(theirs.data(), theirs.data() + count, values + done, values + done, std::plus<T>());
  }
  return error;
}
#endif

int RanksAmong(const ProcessSet& set, Communicator among) {
  return among == Communicator::CROSS ? set.controller->GetCrossSize() : set.controller->GetSize();
}

template <typename T> void CallLibrary(ProcessSet& set, Communicator among, T* values, int64_t length, DataType type) {
#if HAVE_GLOO
  if (UsesGloo(set)) {
    gloo::AllreduceOptions options(set.gloo_context.GetGlooContext(among));
    options.setOutput(values, length);
    options.setReduceFunction(static_cast<void (*)(void*, const void*, const void*, size_t)>(&gloo::sum<T>));
    return gloo::allreduce(options);
  }
#endif
#if HAVE_MPI
  const MPIContext& mpi = set.mpi_context;
  const MPI_Comm ranks = mpi.GetMPICommunicator(among);
  const int error = RanksAmong(set, among) == 2
                        ? SumInPair(ranks, values, length)
                        : MPI_Allreduce(MPI_IN_PLACE, values, (int)length, mpi.GetMPIDataType(type), MPI_SUM, ranks);
  if (error != MPI_SUCCESS) {
    throw std::runtime_error("MPI_Allreduce failed, see MPI output for details.");
  }
#endif
}

} // namespace

void SumOnHost(HostRing& ring, DataType type, const void* input, void* output, int64_t length, double scale) {
  WithType(type, [&](auto zero) {
    using T = decltype(zero);
    const Operands<T> operands(static_cast<const T*>(input), static_cast<T*>(output), length);
    RingPass<T>(ring, operands, ring.size).Sum(scale, operands.All());
  });
}

bool HostAllreduce::Enabled(const ParameterManager&, const std::vector<TensorTableEntry>& entries,
                            const Response& response) const {
  const DataType type = entries[0].tensor->dtype();
  const bool is_sum = response.reduce_op() == ReduceOp::SUM;
  const bool adds_floats = (type == HOROVOD_FLOAT32 || type == HOROVOD_FLOAT64) &&
                           (is_sum || response.reduce_op() == ReduceOp::AVERAGE);
  const bool adds_counts =
      type == HOROVOD_INT64 && is_sum && response.prescale_factor() == 1.0 && response.postscale_factor() == 1.0;
  return entries[0].device == CPU_DEVICE_ID && (adds_floats || adds_counts) &&
         global_state_->cpu_operation != LibType::CCL;
}

HostAllreduce::Layout& HostAllreduce::LayoutOf(ProcessSet& set, int32_t id) {
  Controller& controller = *set.controller;
  const auto [known, is_new] = layouts_.try_emplace(controller.GetGlobalRanks());
  Layout& layout = known->second;
  if (!is_new || controller.GetSize() == 1) {
    return layout;
  }
  std::vector<int> places;
  controller.Allgather2Ints({controller.GetLocalRank(), controller.GetLocalSize()}, places);
  layout.hosts = 0, layout.speakers = controller.GetSize();
  for (size_t at = 0; at < places.size(); at += 2) {
    layout.hosts += places[at] == 0;
    layout.speakers = std::min(layout.speakers, places[at + 1]);
  }
  // Gloo links the hosts by local rank in the whole job, which in a process set may be another.
  const bool speakers_are_linked = (id == 0 || !UsesGloo(set)) && (controller.GetLocalRank() >= layout.speakers ||
                                                                  controller.GetCrossSize() == layout.hosts);
  const bool library_was_chosen = global_state_->cpu_operation != global_state_->control_operation;
  if (layout.hosts < controller.GetSize()) {
    const bool wanted = GetIntEnvOrDefault("HOROVOD_SHARED_MEMORY", !library_was_chosen) != 0;
    const Peers peers{controller.GetLocalRank(), controller.GetLocalSize(),
                      [&](void* data, size_t bytes) { controller.Bcast(data, bytes, 0, Communicator::LOCAL); },
                      [&](bool mine) {
                        std::vector<long long> votes{mine};
                        controller.CrossRankBitwiseAnd(votes, 1);
                        return votes[0] != 0;
                      }};
    layout.ring = HostRing::Connect(peers, wanted && (layout.hosts == 1 || speakers_are_linked));
  }
  return layout;
}

Status HostAllreduce::Execute(std::vector<TensorTableEntry>& entries, const Response& response) {
  WaitForData(entries);
  ProcessSet& set = global_state_->process_set_table.Get(entries[0].process_set_id);
  Layout& layout = LayoutOf(set, entries[0].process_set_id);
  const char* library = UsesGloo(set) ? GLOO_ALLREDUCE : MPI_ALLREDUCE;
  global_state_->timeline.ActivityStartAll(entries, layout.ring ? "SHARED_MEMORY_ALLREDUCE" : library);
  try {
    WithType(entries[0].tensor->dtype(), [&](auto zero) { Sum<decltype(zero)>(set, layout, entries, response); });
  } catch (...) {
    if (layout.ring) {
      layout.ring->Leave(); // or this host's other ranks would wait for a speaker that has lost another host
    }
    throw;
  }
  global_state_->timeline.ActivityEndAll(entries);
  return Status::OK();
}

template <typename T>
void HostAllreduce::Sum(ProcessSet& set, Layout& layout, std::vector<TensorTableEntry>& entries,
                        const Response& response) {
  Operands<T> operands(entries);
  if (const T factor = response.prescale_factor(); factor != 1) {
    operands.Each(operands.All(),
                  [&](const T* in, T* out, int64_t, int64_t length) { Scale(in, out, length, factor); });
    operands.ContinueInPlace();
  }
  const DataType type = entries[0].tensor->dtype();
  const T scale =
      response.postscale_factor() / (response.reduce_op() == ReduceOp::AVERAGE ? set.controller->GetSize() : 1);
  if (!layout.ring) {
    return SumInLibrary(set, Communicator::GLOBAL, operands, operands.All(), type, scale);
  }
  HostRing& ring = *layout.ring;
  if (layout.hosts == 1) {
    return RingPass<T>(ring, operands, ring.size).Sum(scale, operands.All());
  }
  const int speakers = std::clamp<int64_t>(operands.All().end * sizeof(T) / kBytesWorthASpeaker, 1, layout.speakers);
  const Range slice = operands.Slice(ring.rank, speakers);
  if (ring.size > 1) {
    RingPass<T>(ring, operands, ring.size).Sum(1, slice);
    operands.ContinueInPlace();
  }
  SumInLibrary(set, Communicator::CROSS, operands, slice, type, scale);
  if (ring.size > 1) {
    RingPass<T>(ring, operands, speakers).HandRound();
  }
}

// The pieces don't depend on where the elements lie, which may differ between ranks.
template <typename T>
void HostAllreduce::SumInLibrary(ProcessSet& set, Communicator among, const Operands<T>& operands, Range range,
                                 DataType type, T scale) {
  const int64_t most = BytesPerAllreduce(RanksAmong(set, among)) / sizeof(T);
  for (int64_t begin = range.begin; begin < range.end; begin += most) {
    const Range piece = range.Within({begin, begin + most});
    T* values = operands.InOneRun(piece);
    if (values == nullptr) {
      piece_.resize(std::max<size_t>(piece_.size(), piece.Length() * sizeof(T) / sizeof(int64_t) + 1));
      values = reinterpret_cast<T*>(piece_.data());
    }
    operands.Read(piece, values);
    CallLibrary(set, among, values, piece.Length(), type);
    operands.Each(piece, [&](const T*, T* output, int64_t at, int64_t length) {
      if (output == values + at) {
        Scale(output, output, scale == 1 ? 0 : length, scale);
      } else {
        Scale(values + at, output, length, scale);
      }
    });
  }
}

} // namespace common
} // namespace horovod
