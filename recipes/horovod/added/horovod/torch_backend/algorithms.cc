#include "algorithms.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace horovod {
namespace backend {

namespace {

// Up to here the number of steps costs more than the bytes, so a tree beats a ring.
constexpr size_t kSmallBytes = 64 << 10;

struct Claim {
  char text[108];
  int rank;
  uint64_t layout;

  auto Key() const { return std::make_pair(std::string_view(text), layout); }
};

struct Ballot {
  Claim least, greatest;
  uint64_t balance;
};

void Count(char* result, const char* first, const char* second, size_t) {
  const Ballot a = *(const Ballot*)first, b = *(const Ballot*)second;
  *(Ballot*)result = {b.least.Key() < a.least.Key() ? b.least : a.least,
                      b.greatest.Key() > a.greatest.Key() ? b.greatest : a.greatest, a.balance + b.balance};
}

char* Reserve(std::vector<char>& buffer, size_t bytes) {
  buffer.resize(std::max(buffer.size(), bytes));
  return buffer.data();
}

Block Part(Block whole, size_t offset, size_t bytes) {
  offset = std::min(offset, whole.bytes);
  return {whole.data + offset, std::min(bytes, whole.bytes - offset)};
}

} // namespace

uint64_t Weight(int from, int to, uint64_t bytes) {
  uint64_t hash = bytes * (2 * (uint64_t(from) << 32 | to) + 1);
  for (int round = 0; round < 3; ++round) {
    hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15 + (bytes ? from + round : 0);
  }
  return hash;
}

Algorithms::Algorithms(const Lane& lane, std::unique_ptr<common::HostRing> ring)
    : lane_(lane), wires_(*lane.wires), rank_(wires_.rank), size_(wires_.size), ring_(std::move(ring)) {
  if (ring_) {
    ring_->while_stalled = [this](Clock::time_point since) { lane_.CheckPatience(call_, -1, since, timeout_); };
  }
}

bool Algorithms::Advance(Transfer& transfer, const Reduction* reduction) {
  Block& rest = transfer.block;
  const size_t bytes = std::min(rest.bytes, wires_.piece_bytes);
  if (transfer.kind == Transfer::kCopy) {
    std::memmove(rest.data, transfer.operand, bytes);
  } else if (transfer.kind == Transfer::kSend) {
    if (!wires_.TrySend(transfer.peer, rest.data, bytes)) {
      return false;
    }
  } else {
    const bool folds = transfer.kind == Transfer::kFold;
    const char* message = wires_.TryReceive(transfer.peer, folds ? Reserve(staging_, bytes) : rest.data, bytes);
    if (message == nullptr) {
      return false;
    }
    if (folds) {
      reduction->fold(rest.data, message, transfer.operand, bytes);
    } else if (message != rest.data) {
      std::memcpy(rest.data, message, bytes);
    }
    wires_.Release(transfer.peer);
    if (transfer.is_last_fold) {
      reduction->Finish(rest.data, bytes, size_);
    }
  }
  rest = {rest.data + bytes, rest.bytes - bytes};
  transfer.operand += transfer.operand ? bytes : 0;
  return true;
}

void Algorithms::Exchange(std::vector<Transfer> transfers, const Reduction* reduction) {
  const auto drop_finished = [&] {
    const auto is_done = [](const Transfer& each) {
      return each.block.bytes == 0 || (each.kind == Transfer::kCopy && each.block.data == each.operand);
    };
    transfers.erase(std::remove_if(transfers.begin(), transfers.end(), is_done), transfers.end());
  };
  const std::function<bool()> progress = [&] {
    bool moved = false;
    for (Transfer& each : transfers) {
      moved |= Advance(each, reduction);
    }
    return moved;
  };
  while (drop_finished(), !transfers.empty()) {
    const auto since = Clock::now();
    // A rank's last message may come just after the news that it has left.
    for (int gone = -1; !wires_.Await(progress);) {
      if (gone >= 0) {
        throw lane_.Deserted(call_, gone);
      }
      for (const Transfer& each : transfers) {
        gone = wires_.HasLeft(each.peer) ? each.peer : gone;
      }
      lane_.CheckPatience(call_, transfers.back().peer, since, timeout_);
    }
  }
}

// Replaces the inputs by copies if any overlaps an output.
void Algorithms::SetApart(Blocks& inputs, const Blocks& outputs) {
  size_t bytes = 0;
  bool overlaps = false;
  for (const Block& in : inputs) {
    bytes += in.bytes;
    for (const Block& out : outputs) {
      overlaps |= std::max(in.data, out.data) < std::min(in.data + in.bytes, out.data + out.bytes);
    }
  }
  apart_ = std::vector<char>(overlaps ? bytes : 0);
  char* copy = apart_.data();
  for (size_t index = 0; overlaps && index < inputs.size(); ++index) {
    std::copy_n(inputs[index].data, inputs[index].bytes, copy);
    inputs[index].data = copy;
    copy += inputs[index].bytes;
  }
}

// Returns where the result is. All ranks fold in the same order, so they get the same bits.
char* Algorithms::AllreduceByDoubling(Block data, const Fold& fold) {
  const Block mine{Reserve(scratch_, 2 * data.bytes), data.bytes}, theirs{mine.data + data.bytes, data.bytes};
  std::copy_n(data.data, data.bytes, mine.data);
  int core = 1; // the ranks from here on are stood in for
  while (2 * core <= size_) {
    core *= 2;
  }
  if (rank_ >= core) {
    Exchange({{Transfer::kSend, rank_ - core, mine}, {Transfer::kReceive, rank_ - core, theirs}});
    return theirs.data;
  }
  if (rank_ + core < size_) {
    Exchange({{Transfer::kReceive, rank_ + core, theirs}});
    fold(mine.data, mine.data, theirs.data, data.bytes);
  }
  for (int bit = 1; bit < core; bit *= 2) {
    Exchange({{Transfer::kSend, rank_ ^ bit, mine}, {Transfer::kReceive, rank_ ^ bit, theirs}});
    const bool is_first = !(rank_ & bit);
    fold(mine.data, is_first ? mine.data : theirs.data, is_first ? theirs.data : mine.data, data.bytes);
  }
  if (rank_ + core < size_) {
    Exchange({{Transfer::kSend, rank_ + core, mine}});
  }
  return mine.data;
}

void Algorithms::Agree(const Signature& signature, Milliseconds timeout) {
  call_ = signature.text;
  timeout_ = timeout;
  Claim claim{{}, rank_, signature.layout};
  signature.text.copy(claim.text, sizeof(claim.text) - 1);
  Ballot mine{claim, claim, signature.balance};
  const auto& [least, greatest, balance] = *(const Ballot*)AllreduceByDoubling({(char*)&mine, sizeof(mine)}, Count);
  if (least.Key() == greatest.Key() && balance == 0) {
    return;
  }
  const Members& members = lane_.members;
  std::string cause = "the sizes that they send in " + call_ + " are not those that they receive";
  if (std::strcmp(least.text, greatest.text) != 0) {
    cause = members.Rank(least.rank) + " called " + least.text + ", and " + members.Rank(greatest.rank) + " called " +
            greatest.text;
  } else if (least.layout != greatest.layout) {
    cause = members.Rank(least.rank) + " and " + members.Rank(greatest.rank) + " gave " + call_ + " different sizes";
  }
  throw std::runtime_error("Horovod's back end found mismatched collectives in " + members.name + ": " + cause +
                           ". Every rank must make the same calls in the same order.");
}

void Algorithms::Allreduce(Block data, const Reduction& reduction) {
  if (size_ == 1) {
    return;
  }
  const size_t length = data.bytes / reduction.item_bytes;
  const bool is_float = reduction.type == c10::kFloat;
  if (data.bytes <= kSmallBytes / (ring_ ? 8 : 1)) {
    std::copy_n(AllreduceByDoubling(data, reduction.fold), data.bytes, data.data);
    reduction.Finish(data.data, data.bytes, size_);
  } else if (ring_ && reduction.op <= Op::kAverage && (is_float || reduction.type == c10::kDouble)) {
    common::SumOnHost(*ring_, is_float ? common::HOROVOD_FLOAT32 : common::HOROVOD_FLOAT64, data.data, data.data,
                      length, reduction.op == Op::kAverage ? 1.0 / size_ : 1.0);
  } else {
    const size_t share = (length + size_ - 1) / size_ * reduction.item_bytes;
    Blocks shares;
    for (int owner = 0; owner < size_; ++owner) {
      shares.push_back(Part(data, owner * share, share));
    }
    for (int step = 1; step < size_; ++step) {
      const Block sum = shares[Neighbour(-step - 1)];
      Exchange({{Transfer::kSend, Neighbour(1), shares[Neighbour(-step)]},
                {Transfer::kFold, Neighbour(-1), sum, sum.data, step == size_ - 1}},
               &reduction);
    }
    AllgatherInRing(shares, shares[rank_].data);
  }
}

// Pieces flow round the ring to the root. The other ranks' data stays as it is.
void Algorithms::Reduce(Block data, const Reduction& reduction, int root) {
  if (size_ > 2 && data.bytes <= kSmallBytes) {
    const char* result = AllreduceByDoubling(data, reduction.fold);
    if (rank_ == root) {
      std::copy_n(result, data.bytes, data.data);
      reduction.Finish(data.data, data.bytes, size_);
    }
  } else if (rank_ == root) {
    Exchange({{Transfer::kFold, Neighbour(-1), size_ > 1 ? data : Block{}, data.data, true}}, &reduction);
  } else if (Neighbour(-1) == root) {
    Exchange({{Transfer::kSend, Neighbour(1), data}});
  } else {
    const size_t piece = wires_.piece_bytes;
    char* const sums = Reserve(scratch_, 2 * piece);
    Block previous{};
    for (size_t offset = 0; offset < data.bytes + piece; offset += piece) {
      const Block mine = Part(data, offset, piece), sum{sums + offset % (2 * piece), mine.bytes};
      Exchange({{Transfer::kSend, Neighbour(1), previous}, {Transfer::kFold, Neighbour(-1), sum, mine.data}},
               &reduction);
      previous = sum;
    }
  }
}

// Each share goes round the ring to its owner, in stretches that bound the memory for partial sums.
void Algorithms::ReduceScatter(Blocks inputs, Block output, const Reduction& reduction) {
  const bool is_in_place = output.data == inputs[rank_].data;
  inputs[rank_].bytes = is_in_place ? 0 : output.bytes; // that share needs no copy, but another may be the same tensor
  SetApart(inputs, {output});
  inputs[rank_] = is_in_place ? output : inputs[rank_];
  if (size_ == 1) {
    return Exchange({{Transfer::kCopy, rank_, output, inputs[0].data}});
  }
  size_t longest = 0;
  for (const Block& each : inputs) {
    longest = std::max(longest, each.bytes);
  }
  const size_t stretch = size_ == 2 ? longest : std::min(longest, 4 * wires_.piece_bytes);
  char* const sums = size_ == 2 ? nullptr : Reserve(scratch_, 2 * stretch);
  for (size_t offset = 0; offset < longest; offset += stretch) {
    Block previous = Part(inputs[Neighbour(-1)], offset, stretch);
    for (int step = 1; step < size_; ++step) {
      const bool is_last = step == size_ - 1;
      const Block mine = Part(inputs[Neighbour(-step - 1)], offset, stretch);
      const Block sum = is_last ? Part(output, offset, stretch) : Block{sums + step % 2 * stretch, mine.bytes};
      Exchange({{Transfer::kSend, Neighbour(1), previous}, {Transfer::kFold, Neighbour(-1), sum, mine.data, is_last}},
               &reduction);
      previous = sum;
    }
  }
}

void Algorithms::Broadcast(Block data, int root) {
  const int place = (rank_ - root + size_) % size_;
  if (size_ <= 2 || data.bytes <= std::max(kSmallBytes, wires_.piece_bytes * size_ / 8)) {
    for (int informed = 1; informed < size_; informed *= 2) {
      if (place < informed && place + informed < size_) {
        Exchange({{Transfer::kSend, Neighbour(informed), data}});
      } else if (informed <= place && place < 2 * informed) {
        Exchange({{Transfer::kReceive, Neighbour(-informed), data}});
      }
    }
    return;
  }
  const size_t piece = wires_.piece_bytes;
  Block previous{};
  for (size_t offset = 0; offset < data.bytes + piece; offset += piece) {
    const Block next = Part(data, offset, piece);
    Exchange({{Transfer::kSend, Neighbour(1), place < size_ - 1 ? previous : Block{}},
              {Transfer::kReceive, Neighbour(-1), place > 0 ? next : Block{}}});
    previous = next;
  }
}

void Algorithms::AllgatherInRing(const Blocks& blocks, const char* mine) {
  for (int step = 1; step < size_; ++step) {
    const Block own = step == 1 ? blocks[rank_] : Block{};
    Exchange({{Transfer::kSend, Neighbour(1), step == 1 ? Block{(char*)mine, own.bytes} : blocks[Neighbour(1 - step)]},
              {Transfer::kCopy, rank_, own, mine},
              {Transfer::kReceive, Neighbour(-1), blocks[Neighbour(-step)]}});
  }
}

void Algorithms::Allgather(Block input, const Blocks& outputs) {
  const auto is_small = [](const Block& each) { return each.bytes <= kSmallBytes / 16; };
  if (size_ == 1 || (size_ <= 32 && std::all_of(outputs.begin(), outputs.end(), is_small))) {
    return AllToAll(Blocks(size_, input), outputs);
  }
  Blocks inputs{input};
  if (input.data != outputs[rank_].data) {
    SetApart(inputs, outputs);
  }
  AllgatherInRing(outputs, inputs[0].data);
}

void Algorithms::AllToAll(Blocks inputs, const Blocks& outputs) {
  SetApart(inputs, outputs);
  std::vector<Transfer> transfers;
  for (int step = 1; step < size_; ++step) {
    transfers.push_back({Transfer::kSend, Neighbour(step), inputs[Neighbour(step)]});
    transfers.push_back({Transfer::kReceive, Neighbour(-step), outputs[Neighbour(-step)]});
  }
  transfers.push_back({Transfer::kCopy, rank_, outputs[rank_], inputs[rank_].data});
  Exchange(std::move(transfers));
}

} // namespace backend
} // namespace horovod
