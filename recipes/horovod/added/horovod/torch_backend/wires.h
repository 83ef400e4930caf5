// Messages between the ranks of a group, in order for each pair. Only Await blocks.
//
// Both ends know a message's length, which is from 1 to `piece_bytes`. A Try that fails is repeated, with the same
// arguments, before another for that peer and direction. One thread at a time may try, while another is in Await.

#ifndef HOROVOD_BACKEND_WIRES_H
#define HOROVOD_BACKEND_WIRES_H

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "../common/ops/host_memory.h"

namespace horovod {
namespace backend {

class Wires {
public:
  Wires(int rank, int size, size_t piece_bytes) : rank(rank), size(size), piece_bytes(piece_bytes) {}
  virtual ~Wires() = default;

  virtual bool TrySend(int peer, const char* data, size_t bytes) = 0;
  // Returns where the whole message is, or null. That is `place`, or memory of the wires' own until Release.
  virtual const char* TryReceive(int peer, char* place, size_t bytes) = 0;
  virtual void Release(int peer) {}

  // Calls `progress` whenever a Try might succeed, until it is true. Returns false after a while without that.
  virtual bool Await(const std::function<bool()>& progress) = 0;

  // Tells the others that nothing more will come. It is the last call.
  virtual void Leave() = 0;
  // What that rank sent before it left can still be received.
  virtual bool HasLeft(int peer) = 0;

  const int rank;
  const int size;
  const size_t piece_bytes;
};

// A collective call. Null on all ranks unless they can share memory.
std::shared_ptr<Wires> HostWires(const common::Peers& peers, bool wanted);

// Takes over a connected socket for each other rank.
std::shared_ptr<Wires> SocketWires(int rank, const std::vector<int>& sockets);

#if HAVE_MPI
// A collective call of all MPI's ranks, which keeps MPI from ending. Returns this one's rank, unless threads
// can't share MPI.
std::optional<int> BeginMpi();
// Each rank receives under a number of its own choice, which it has never used before.
std::shared_ptr<Wires> MpiWires(int rank, const std::vector<int>& mpi_ranks, const std::vector<int>& numbers);
// Waits until the peers of all these wires have left them too, and lets MPI end.
void EndMpi();
#endif

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_WIRES_H
