// The collectives, on bytes. Each follows Agree, which makes sure that all ranks are in the same one.

#ifndef HOROVOD_BACKEND_ALGORITHMS_H
#define HOROVOD_BACKEND_ALGORITHMS_H

#include "../common/ops/host_ring.h"
#include "lane.h"
#include "reduction.h"

namespace horovod {
namespace backend {

struct Block {
  char* data;
  size_t bytes;
};
using Blocks = std::vector<Block>; // one for each rank

struct Signature {
  std::string text;     // such as "all_reduce(SUM) of 8 Float"
  uint64_t layout = 0;  // a hash of the sizes that the text leaves out
  uint64_t balance = 0; // of the sizes that only two ranks know; all ranks' add up to 0
};

// What the sender of a block adds to the balance, and its receiver subtracts.
uint64_t Weight(int from, int to, uint64_t bytes);

class Algorithms {
public:
  Algorithms(const Lane& lane, std::unique_ptr<common::HostRing> ring);
  void Leave() { ring_.reset(); }

  // A barrier, which throws on all ranks if their signatures differ.
  void Agree(const Signature& signature, Milliseconds timeout);

  void Broadcast(Block data, int root);
  void Allreduce(Block data, const Reduction& reduction);
  void Reduce(Block data, const Reduction& reduction, int root);
  // In the next ones, inputs and outputs may overlap.
  void ReduceScatter(Blocks inputs, Block output, const Reduction& reduction);
  void Allgather(Block input, const Blocks& outputs);
  // With empty blocks, also a gather or a scatter.
  void AllToAll(Blocks inputs, const Blocks& outputs);

private:
  struct Transfer {
    enum Kind { kSend, kReceive, kFold, kCopy } kind;
    int peer;
    Block block;
    const char* operand = nullptr; // what is copied to the block, or folded with the message to give it
    bool is_last_fold = false;
  };
  using Fold = std::function<void(char* result, const char* first, const char* second, size_t bytes)>;

  // Runs them side by side. There is at most one for each peer and direction, and one fold.
  void Exchange(std::vector<Transfer> transfers, const Reduction* reduction = nullptr);
  bool Advance(Transfer& transfer, const Reduction* reduction);
  char* AllreduceByDoubling(Block data, const Fold& fold);
  void AllgatherInRing(const Blocks& blocks, const char* mine);
  void SetApart(Blocks& inputs, const Blocks& outputs);
  int Neighbour(int distance) const { return ((rank_ + distance) % size_ + size_) % size_; }

  const Lane& lane_;
  Wires& wires_;
  const int rank_, size_;
  std::unique_ptr<common::HostRing> ring_; // null unless all are on one host
  std::string call_;
  Milliseconds timeout_;
  // No message is ever on the stack, as MPI may touch it after a failure.
  std::vector<char> staging_, scratch_, apart_;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_ALGORITHMS_H
