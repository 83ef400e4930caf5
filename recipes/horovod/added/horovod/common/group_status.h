#ifndef HOROVOD_GROUP_STATUS_H
#define HOROVOD_GROUP_STATUS_H

#include <memory>
#include <mutex>
#include <vector>

#include "common.h"

namespace horovod {
namespace common {

// The frameworks report the status of the tensor that finishes last, so each must know of an earlier one's failure.
inline void ShareFirstFailure(std::vector<StatusCallback>& callbacks) {
  if (callbacks.size() < 2) return;
  struct Group {
    std::mutex mutex;
    Status failure;
  };
  const auto group = std::make_shared<Group>();
  for (auto& callback : callbacks) {
    callback = [group, report = std::move(callback)](const Status& status) {
      std::lock_guard<std::mutex> guard(group->mutex);
      if (group->failure.ok() && !status.ok()) group->failure = status;
      report(group->failure.ok() ? status : group->failure);
    };
  }
}

} // namespace common
} // namespace horovod

#endif // HOROVOD_GROUP_STATUS_H
