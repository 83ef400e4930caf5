// Sums tensors in host memory without MPI or Gloo, in a process set whose ranks are all on one host.
//
// A tensor goes through the ring in pieces, of which each rank adds up one share. It *posts* the other shares, *reduces*
// its own once all have posted, and *collects* the other sums. So a tensor is read once and written once.

#ifndef HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H
#define HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H

#include <map>
#include <memory>
#include <vector>

#include "collective_operations.h"
#include "host_ring.h"

namespace horovod {
namespace common {

class SharedMemoryAllreduce : public AllreduceOp {
public:
  using AllreduceOp::AllreduceOp;

  bool Enabled(const ParameterManager& param_manager, const std::vector<TensorTableEntry>& entries,
               const Response& response) const override;
  Status Execute(std::vector<TensorTableEntry>& entries, const Response& response) override;

private:
  // The first call for a process set is collective. Null where its ranks can't share memory.
  HostRing* RingFor(const TensorTableEntry& entry) const;

  mutable std::map<std::vector<int>, std::unique_ptr<HostRing>> rings_; // by the set's ranks
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H
