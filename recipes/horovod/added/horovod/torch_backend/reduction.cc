#include "reduction.h"

#include <stdexcept>
#include <string>
#include <type_traits>

namespace horovod {
namespace backend {

namespace {

template <typename T, Op op> T Apply(T a, T b) {
  constexpr bool is_bool = std::is_same_v<T, bool>;
  if constexpr (op == Op::kMin) {
    return a < b || a != a ? a : b; // NaN wins
  } else if constexpr (op == Op::kMax) {
    return a > b || a != a ? a : b;
  } else if constexpr (op == Op::kAnd || (is_bool && op == Op::kProduct)) {
    return a & b;
  } else if constexpr (op == Op::kOr || (is_bool && op == Op::kSum)) {
    return a | b;
  } else if constexpr (op == Op::kXor) {
    return a ^ b;
  } else if constexpr (std::is_integral_v<T>) { // unsigned, whose overflow is defined
    return op == Op::kSum ? uint64_t(a) + uint64_t(b) : uint64_t(a) * uint64_t(b);
  } else {
    return op == Op::kSum ? a + b : a * b;
  }
}

template <typename T, Op op> void Fold(char* result, const char* first, const char* second, size_t bytes) {
#pragma GCC ivdep
  for (size_t i = 0; i < bytes / sizeof(T); ++i) {
    ((T*)result)[i] = Apply<T, op>(((const T*)first)[i], ((const T*)second)[i]);
  }
}

template <typename T> void Divide(char* data, size_t bytes, int by) {
  for (size_t i = 0; i < bytes / sizeof(T); ++i) {
    if constexpr (sizeof(T) == 2 && !std::is_integral_v<T>) {
      ((T*)data)[i] = float(((T*)data)[i]) / by; // which T may be too coarse for
    } else {
      ((T*)data)[i] = ((T*)data)[i] / by;
    }
  }
}

template <typename T> void Choose(Reduction& reduction) {
  using Function = decltype(reduction.fold);
  Function folds[8] = {Fold<T, Op::kSum>, std::is_same_v<T, bool> ? nullptr : Function(Fold<T, Op::kSum>),
                       Fold<T, Op::kProduct>, Fold<T, Op::kMin>, Fold<T, Op::kMax>};
  if constexpr (std::is_integral_v<T>) {
    folds[int(Op::kAnd)] = Fold<T, Op::kAnd>;
    folds[int(Op::kOr)] = Fold<T, Op::kOr>;
    folds[int(Op::kXor)] = Fold<T, Op::kXor>;
  }
  reduction.fold = folds[int(reduction.op)];
  reduction.divide = Divide<T>;
}

} // namespace

Reduction::Reduction(Op op, c10::ScalarType given)
    : op(op), type(op <= Op::kAverage ? c10::toRealValueType(given) : given), item_bytes(c10::elementSize(type)),
      fold(nullptr) {
  switch (type) {
#define HOROVOD_CHOOSE(T, name)                                                                                        \
  case c10::ScalarType::name:                                                                                          \
    Choose<T>(*this);                                                                                                  \
    break;
    AT_FORALL_SCALAR_TYPES(HOROVOD_CHOOSE)
    HOROVOD_CHOOSE(bool, Bool)
    HOROVOD_CHOOSE(c10::Half, Half)
    HOROVOD_CHOOSE(c10::BFloat16, BFloat16)
#undef HOROVOD_CHOOSE
  default:
    break;
  }
  if (fold == nullptr) {
    throw std::runtime_error(std::string("Cannot use that ReduceOp with ") + c10::toString(given) + ".");
  }
}

} // namespace backend
} // namespace horovod
