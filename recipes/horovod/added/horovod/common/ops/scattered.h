// Values that lie in several places of host memory, and are summed where they lie.

#ifndef HOROVOD_OPS_SCATTERED_H
#define HOROVOD_OPS_SCATTERED_H

#include <algorithm>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "../common.h"

namespace horovod {
namespace common {

// To the other ranks it is one flat tensor. Only HostAllreduce takes it, and in place.
class ScatteredTensor : public Tensor {
public:
  const DataType dtype() const override { return parts[0]->dtype(); }
  const TensorShape shape() const override { return TensorShape({size() / (int64_t)DataType_Size(dtype())}); }
  const void* data() const override { throw std::logic_error("This operation needs a tensor in one piece."); }
  int64_t size() const override {
    return std::accumulate(parts.begin(), parts.end(), int64_t(0),
                           [](int64_t sum, auto& part) { return sum + part->size(); });
  }

  std::vector<std::shared_ptr<Tensor>> parts;
};

struct Range {
  int64_t begin, end;

  int64_t Length() const { return std::max<int64_t>(0, end - begin); }
  Range Within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

// All elements of an operation's entries, numbered through. An input may be its output.
template <typename T> class Operands {
public:
  Operands(const T* input, T* output, int64_t length) : runs_{{input, output, {0, length}}} {}

  explicit Operands(const std::vector<TensorTableEntry>& entries) {
    for (const auto& entry : entries) {
      if (const auto* scattered = dynamic_cast<const ScatteredTensor*>(entry.tensor.get())) {
        for (const auto& part : scattered->parts) {
          Add(*part, *part);
        }
      } else {
        Add(*entry.tensor, *entry.output);
      }
    }
  }

  Range All() const { return {0, runs_.empty() ? 0 : runs_.back().range.end}; }

  // One of `count` ranges of about equal length. Those after the last are empty.
  Range Slice(int number, int count) const {
    return All().Within({All().end * number / count, All().end * (number + 1) / count});
  }

  // Calls `visit(input, output, distance from the range's begin, length)` for each run of neighbours in memory.
  template <typename Visit> void Each(Range range, Visit visit) const {
    const auto is_before = [&](const Run& run) { return run.range.end <= range.begin; };
    auto run = std::partition_point(runs_.begin(), runs_.end(), is_before);
    for (; run != runs_.end() && run->range.Within(range).Length() > 0; ++run) {
      const Range part = run->range.Within(range);
      const int64_t skipped = part.begin - run->range.begin;
      visit(run->input + skipped, run->output + skipped, part.begin - range.begin, part.Length());
    }
  }

  void Read(Range range, T* target) const {
    Each(range, [&](const T* input, T*, int64_t at, int64_t length) {
      std::copy_n(input, input == target + at ? 0 : length, target + at);
    });
  }

  // The range's output, or null if it lies in several places.
  T* InOneRun(Range range) const {
    T* found = nullptr;
    Each(range, [&](const T*, T* output, int64_t, int64_t length) {
      found = length == range.Length() ? output : nullptr;
    });
    return found;
  }

  void Write(Range range, const T* source) const {
    Each(range, [&](const T*, T* output, int64_t at, int64_t length) { std::copy_n(source + at, length, output); });
  }

  // The next step works on what has been written.
  void ContinueInPlace() {
    for (auto& run : runs_) {
      run.input = run.output;
    }
  }

private:
  struct Run {
    const T* input;
    T* output;
    Range range;
  };

  void Add(const Tensor& input, const Tensor& output) {
    if (const int64_t length = input.size() / sizeof(T)) {
      runs_.push_back({(const T*)input.data(), (T*)output.data(), {All().end, All().end + length}});
    }
  }

  std::vector<Run> runs_;
};

} // namespace common
} // namespace horovod

#endif // HOROVOD_OPS_SCATTERED_H
