// The arithmetic of each ReduceOp on each type.

#ifndef HOROVOD_BACKEND_REDUCTION_H
#define HOROVOD_BACKEND_REDUCTION_H

#include <cstddef>

#include <c10/core/ScalarType.h>

namespace horovod {
namespace backend {

enum class Op { kSum, kAverage, kProduct, kMin, kMax, kAnd, kOr, kXor };

struct Reduction {
  // Throws if the type has no such operation.
  Reduction(Op op, c10::ScalarType type);

  Op op;
  c10::ScalarType type; // of a complex number's parts
  size_t item_bytes;
  void (*fold)(char* result, const char* first, const char* second, size_t bytes); // `result` may be either
  void (*divide)(char* data, size_t bytes, int by);

  // To follow the last fold.
  void Finish(char* data, size_t bytes, int ranks) const {
    if (op == Op::kAverage) {
      divide(data, bytes, ranks);
    }
  }
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_REDUCTION_H
