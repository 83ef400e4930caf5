// Asynchronous completion: an allreduce on a GPU counts as done once it is in the device's queue. The stream that asks
// for the result waits for it, and the host doesn't. Until then that stream runs on, beside the transfer.

#ifndef HOROVOD_TORCH_STREAM_WAITS_H
#define HOROVOD_TORCH_STREAM_WAITS_H

#if HAVE_GPU

#include <mutex>
#include <unordered_map>

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>

#include "../common/common.h"

namespace horovod {
namespace torch {

class StreamWaits {
public:
  void Add(int handle, const common::Event& event, const at::Tensor& input, const at::Tensor& output) {
    std::lock_guard<std::mutex> guard(mutex_);
    queued_[handle] = {event, input, output};
  }

  bool IsRunning(int handle) {
    std::lock_guard<std::mutex> guard(mutex_);
    const auto found = queued_.find(handle);
    if (found == queued_.end() || cudaEventQuery(*found->second.event.event) != cudaErrorNotReady) {
      return false;
    }
    (void)cudaGetLastError(); // or PyTorch would report it
    return true;
  }

  void HoldCurrentStream(int handle) {
    std::lock_guard<std::mutex> guard(mutex_);
    if (const auto entry = queued_.extract(handle)) {
      const auto stream = c10::cuda::getCurrentCUDAStream(entry.mapped().output.get_device());
      HVD_GPU_CHECK(gpuStreamWaitEvent(stream, *entry.mapped().event.event, 0));
    }
  }

private:
  struct Queued {
    common::Event event;      // Horovod may record it again, but only later in the same stream
    at::Tensor input, output; // whose memory must not be handed out again yet
  };

  std::mutex mutex_;
  std::unordered_map<int, Queued> queued_;
};

// Never destroyed, because CUDA may be gone by then.
inline StreamWaits& stream_waits() {
  static StreamWaits* const only = new StreamWaits();
  return *only;
}

} // namespace torch
} // namespace horovod

#endif // HAVE_GPU
#endif // HOROVOD_TORCH_STREAM_WAITS_H
