// Sums tensors in host memory: through shared memory within a host, and through MPI or Gloo between hosts.
//
// Tensors are read and written where they lie, in pieces that stay in the cache, so fused ones need no buffer. On
// several hosts, each host first adds up its own ranks. Then its *speakers*, as many as the smallest host has ranks,
// each sum a slice with the other hosts', and hand it round. So a host sends as much as one rank would.

#ifndef HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H
#define HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H

#include <map>
#include <memory>
#include <vector>

#include "collective_operations.h"
#include "host_ring.h"
#include "scattered.h"

namespace horovod {
namespace common {

class HostAllreduce : public AllreduceOp {
public:
  using AllreduceOp::AllreduceOp;

  bool Enabled(const ParameterManager& param_manager, const std::vector<TensorTableEntry>& entries,
               const Response& response) const override;
  Status Execute(std::vector<TensorTableEntry>& entries, const Response& response) override;

private:
  struct Layout {
    std::unique_ptr<HostRing> ring; // null on all ranks or on none
    int hosts = 1;
    int speakers = 1;
  };

  // The first call for a process set is collective.
  Layout& LayoutOf(ProcessSet& set, int32_t id);
  template <typename T>
  void Sum(ProcessSet& set, Layout& layout, std::vector<TensorTableEntry>& entries, const Response& response);
  template <typename T>
  void SumInLibrary(ProcessSet& set, Communicator among, const Operands<T>& operands, Range range, DataType type,
                    T scale);

  std::map<std::vector<int>, Layout> layouts_; // by the set's ranks
  std::vector<int64_t> piece_;                 // for the library
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_SHARED_MEMORY_OPERATIONS_H
