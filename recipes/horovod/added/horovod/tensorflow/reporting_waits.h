// TensorFlow doesn't say when it waits for a result, and the event loop's guess takes a few tenths of a millisecond.

#ifndef HOROVOD_TENSORFLOW_REPORTING_WAITS_H
#define HOROVOD_TENSORFLOW_REPORTING_WAITS_H

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "../common/loop/event_loop.h"

namespace horovod {
namespace tensorflow {

inline std::atomic<int64_t> kernels_started{0}, kernels_finished{0};

// Reports a wait where the graph says so; if that says nothing, where the kernel's last run had no other to fuse with.
template <typename Kernel> class ReportingWaits : public Kernel {
public:
  explicit ReportingWaits(::tensorflow::OpKernelConstruction* context)
      : Kernel(context), graph_says_(context->GetAttr("_horovod_awaited", &is_awaited_).ok()) {}

  void ComputeAsync(::tensorflow::OpKernelContext* context, typename Kernel::DoneCallback done) override {
    const bool is_awaited = graph_says_ ? is_awaited_ : ran_alone_.load();
    const int64_t number = ++kernels_started;
    const bool is_first = kernels_finished == number - 1;
    auto waiter = std::make_shared<std::optional<common::EventLoop::Waiter>>(); // ends with the callback
    Kernel::ComputeAsync(context, [this, number, is_first, waiter, done = std::move(done)] {
      ran_alone_ = is_first && kernels_started == number;
      ++kernels_finished;
      done();
    });
    // Only now, or a cycle would start without this tensor. The kernel itself may be gone already.
    if (is_awaited) {
      waiter->emplace();
    }
  }

private:
  bool is_awaited_ = false;
  const bool graph_says_;
  std::atomic_bool ran_alone_{false};
};

} // namespace tensorflow
} // namespace horovod

#endif // HOROVOD_TENSORFLOW_REPORTING_WAITS_H
