// The optimizer's bookkeeping for each parameter, which would cost a step milliseconds in Python: how much of a
// gradient is this rank's own, and how much a result that all ranks hold. _optim/__init__.py has the contract.
//
// All of it runs under the GIL. A parameter is known by its position in the optimizer.

#ifndef HOROVOD_TORCH_GRADIENTS_H
#define HOROVOD_TORCH_GRADIENTS_H

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/cat.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

namespace horovod {
namespace torch {

using Positions = std::vector<int>;
using Tensors = std::vector<at::Tensor>;

// Puts this rank's gradients, rounds and steps in order.
inline int64_t Now() {
  static int64_t moment = 0;
  return ++moment;
}

// A gradient as it once was. This doesn't keep it alive.
class Seen {
public:
  Seen() = default;
  explicit Seen(const at::Tensor& gradient) : object_(gradient.getIntrusivePtr()), version_(VersionOf(gradient)) {}

  explicit operator bool() const { return object_.has_value(); }
  bool Is(const at::Tensor& other) const {
    return object_ && object_->_unsafe_get_target() == other.unsafeGetTensorImpl();
  }
  bool IsStill(const at::Tensor& other) const { return Is(other) && version_ == VersionOf(other); }

private:
  static int64_t VersionOf(const at::Tensor& tensor) { return tensor.is_inference() ? 0 : tensor._version(); }

  std::optional<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> object_;
  int64_t version_ = 0;
};

class Gradients;

// Optimizers that share a parameter share its slot, so that its gradient is reduced only once.
struct Slot {
  const at::Tensor& Gradient() const { return THPVariable_Unpack(parameter.ptr()).grad(); }
  // Whether a backward pass or the script has put something into .grad since the last round.
  bool HasNews() const { return Gradient().defined() && (added_at || !result.Is(Gradient())); }
  void Clear() { *this = {parameter, owner}; }

  py::handle parameter;           // the optimizers keep it; a reference from here would hide cycles from the collector
  std::weak_ptr<Gradients> owner; // the optimizer that was used last, which the hook serves

  int64_t reached_at = 0; // by the running pass,
  int64_t stream = 0;     // on this stream,
  Seen found;             // which found this in .grad

  int64_t added_at = 0; // when a pass last added to .grad; 0 once that is reduced or cleared
  at::Tensor added_to;  // a copy of the result that those passes found there
  bool is_new = false;  // they found no .grad, so the script has no hold on this one

  int64_t reduced_at = 0;
  Seen result;
};

using Slots = std::vector<std::shared_ptr<Slot>>;

class Snapshot {
public:
  void Add(const std::shared_ptr<Slot>& slot) {
    if (slot->Gradient().defined()) {
      seen_.emplace_back(slot, Seen(slot->Gradient()));
    }
  }

  Slots Changed() const {
    Slots changed;
    for (const auto& [slot, seen] : seen_) {
      if (!seen.IsStill(slot->Gradient()) || slot->reduced_at > taken_at_) { // Horovod writes without counting
        changed.push_back(slot);
      }
    }
    return changed;
  }

private:
  std::vector<std::pair<std::shared_ptr<Slot>, Seen>> seen_;
  int64_t taken_at_ = Now();
};

// One optimizer's slots.
class Gradients : public std::enable_shared_from_this<Gradients> {
public:
  // Set from Python. A pass calls `on_pass()` first, and `on_bucket(positions)` when an expected one is complete.
  py::object on_pass, on_bucket;
  int64_t task = -2;
  std::pair<int, int> kind; // the op and the process set
  int64_t stepped_at = 0;   // results from before then are used up

  void Watch(Slots slots, bool has_stepped) {
    slots_ = std::move(slots);
    Expect({});
    for (const auto& slot : slots_) {
      if (const auto earlier = slot->owner.lock(); earlier && !has_stepped) {
        stepped_at = std::max(stepped_at, earlier->stepped_at);
      }
      slot->owner = weak_from_this();
    }
  }

  size_t Size() const { return slots_.size(); }
  Tensors At(const Positions& positions) const {
    Tensors gradients;
    for (int position : positions) {
      gradients.push_back(slots_.at(position)->Gradient());
    }
    return gradients;
  }

  // The backward pass

  void Expect(const std::vector<Positions>& buckets) {
    closing_.clear();
    closed_by_.clear();
    for (const auto& bucket : buckets) {
      closed_by_[slots_.at(bucket.back()).get()] = bucket;
    }
  }

  // The hook, before a pass adds to .grad. torch.autograd.grad() runs it too, and adds to none.
  void Reach(Slot& slot) {
    if (::torch::autograd::get_current_graph_task_id() != task) {
      on_pass();
    }
    const at::Device device = THPVariable_Unpack(slot.parameter.ptr()).device();
    const int64_t stream = c10::impl::getDeviceGuardImpl(device.type())->getStream(device).id();
    // By now the gradient that was reached last is in .grad.
    const Positions bucket = std::exchange(closing_, {});
    const auto is_here = [&](int position) {
      return slots_[position]->reached_at && slots_[position]->stream == stream;
    };
    if (!bucket.empty() && std::all_of(bucket.begin(), bucket.end(), is_here)) {
      on_bucket(py::tuple(py::cast(bucket)));
    }
    const at::Tensor gradient = slot.Gradient();
    if (!gradient.defined()) {
      slot.found = {}, slot.added_to.reset(), slot.is_new = true;
    } else if (!slot.reached_at) {
      slot.found = Seen(gradient);
      if (!slot.added_at) {
        const bool is_result = slot.reduced_at > stepped_at || slot.result.Is(gradient);
        slot.added_to = is_result ? gradient.detach().clone() : at::Tensor(), slot.is_new = false;
      }
    }
    slot.reached_at = Now(), slot.stream = stream;
    if (const auto closed = closed_by_.find(&slot); closed != closed_by_.end()) {
      closing_ = closed->second;
    }
  }

  // Ends the pass. Returns whether it has added to any gradient, and whether one of those has a graph.
  std::pair<bool, bool> TakeIn() {
    bool has_added = false, has_graph = false;
    for (const auto& slot : slots_) {
      if (Owns(*slot) && slot->reached_at) {
        if (const auto& gradient = slot->Gradient(); gradient.defined() && !slot->found.IsStill(gradient)) {
          slot->added_at = slot->reached_at, has_added = true, has_graph |= gradient.requires_grad();
        }
        slot->reached_at = 0;
      }
    }
    closing_.clear();
    return {has_added, has_graph};
  }

  // Between passes

  // Those that passes have added to, and that are still this rank's own.
  Positions Unreduced() const {
    return Where([&](const Slot& slot) { return slot.added_at && Owns(slot); });
  }

  Snapshot SnapshotOf(const Positions& positions) const {
    Snapshot snapshot;
    for (int position : positions) {
      snapshot.Add(slots_.at(position));
    }
    return snapshot;
  }

  // Forgets unreduced gradients that the script has cleared since. Returns whether it has changed one otherwise.
  bool NoticeChanges(const Snapshot& snapshot) {
    bool were_changed = false;
    for (const auto& slot : snapshot.Changed()) {
      if (slot->added_at && Owns(*slot)) {
        if (slot->Gradient().defined() && slot->Gradient().any().item<bool>()) {
          were_changed = true;
        } else {
          slot->Clear();
        }
      }
    }
    return were_changed;
  }

  void Clear() {
    for (const auto& slot : slots_) {
      slot->Clear();
      slot->owner = weak_from_this();
    }
  }

  // Takes over shared slots. Returns those with a result of another kind, and then takes none.
  Positions Claim() {
    const Positions foreign = Where([&](const Slot& slot) {
      return !IsAlike(slot) && slot.reduced_at > stepped_at && slot.Gradient().defined();
    });
    for (const auto& slot : foreign.empty() ? slots_ : Slots()) {
      slot->owner = weak_from_this();
    }
    return foreign;
  }

  // Whether another round has nothing to do. Its last results may have been cleared, or replaced by others.
  bool AreAsReduced() const {
    const auto is_kept = [&](const auto& slot) {
      return slot->Gradient().defined() && slot->reduced_at == settled_at_;
    };
    return (!has_results_ || std::any_of(slots_.begin(), slots_.end(), is_kept)) &&
           Where(std::mem_fn(&Slot::HasNews)).empty();
  }

  // A round

  // What this rank has to offer: what passes have added to, in their order, and what the script has left in .grad.
  std::pair<Positions, Positions> Offer() const {
    const auto is_held = [&](const Slot& slot) { return IsAlike(slot) && slot.Gradient().defined(); };
    Positions added = Where([&](const Slot& slot) { return is_held(slot) && slot.added_at; });
    std::sort(added.begin(), added.end(), [&](int a, int b) { return slots_[a]->added_at < slots_[b]->added_at; });
    return {added, Where([&](const Slot& slot) {
              return is_held(slot) && !slot.added_at && (added.empty() || slot.HasNews());
            })};
  }

  Positions NotStrided() const {
    return Where([](const Slot& slot) {
      return slot.Gradient().defined() && slot.Gradient().layout() != at::kStrided;
    });
  }

  Positions NotReducedSince(int64_t moment, Positions positions) const {
    const auto is_reduced = [&](int position) { return slots_.at(position)->reduced_at > moment; };
    positions.erase(std::remove_if(positions.begin(), positions.end(), is_reduced), positions.end());
    return positions;
  }

  // Those that no pass has made.
  Positions NotFromAPass() const {
    return Where([](const Slot& slot) { return !slot.added_at || !slot.Gradient().defined(); });
  }

  // How much of each .grad every rank holds. `had_pass` says whether any rank has run a backward pass.
  std::map<int, at::Tensor> CommonParts(const Positions& positions, bool had_pass) const {
    std::map<int, at::Tensor> parts;
    for (int position : positions) {
      const Slot& slot = *slots_.at(position);
      if (!slot.Gradient().defined()) {
        continue;
      }
      if (slot.added_at && slot.added_to.defined()) {
        parts[position] = slot.added_to;
      } else if (!slot.added_at && (slot.reduced_at > stepped_at || (had_pass && !slot.HasNews()))) {
        parts[position] = slot.Gradient().clone();
      }
    }
    return parts;
  }

  // None unless a copy of these could stand for this rank's share in a round.
  std::optional<Snapshot> SnapshotIfOwn(const Positions& positions) const {
    const bool are_own = std::all_of(positions.begin(), positions.end(), [&](int position) {
      const Slot& slot = *slots_.at(position);
      return Owns(slot) && (slot.reached_at || slot.added_at) && !slot.added_to.defined() &&
             slot.Gradient().defined() && slot.Gradient().layout() == at::kStrided;
    });
    return are_own ? std::optional(SnapshotOf(positions)) : std::nullopt;
  }

  at::Tensor Flatten(const Positions& positions) const {
    const at::AutoDispatchBelowADInplaceOrView untracked;
    Tensors parts = At(positions);
    for (auto& part : parts) {
      part = part.dim() == 1 ? part : part.reshape({-1});
    }
    return at::cat(parts);
  }

  // The gradients themselves, but copies of those that are out of order in memory or may share it with another.
  Tensors Overwritable(const Positions& positions) const {
    Tensors parts = At(positions);
    for (auto& part : parts) {
      if (!part.is_contiguous() || part.is_conj() || part.is_neg() || part.storage().use_count() > 1) {
        part = part.clone(at::MemoryFormat::Contiguous);
      }
    }
    return parts;
  }

  // The results lie one after the other in these contiguous tensors. A .grad that the script has no hold on takes over
  // their memory.
  void Deliver(const Positions& positions, const Tensors& results) {
    const at::AutoDispatchBelowADInplaceOrView untracked;
    Tensors targets, sources;
    auto result = results.begin();
    int64_t used = 0;
    for (int position : positions) {
      const at::Tensor& gradient = slots_.at(position)->Gradient();
      if (gradient.numel() == 0) {
        continue;
      }
      for (; result != results.end() && used == result->numel(); used = 0) {
        ++result;
      }
      TORCH_CHECK(result != results.end() && used + gradient.numel() <= result->numel(),
                  "The compression has changed the size of a gradient.");
      if (slots_[position]->is_new && !result->is_same(gradient) && gradient.is_contiguous() &&
          gradient.key_set() == result->key_set() && gradient.dtype() == result->dtype()) {
        gradient.unsafeGetTensorImpl()->set_storage_keep_dtype(result->storage());
        gradient.unsafeGetTensorImpl()->set_storage_offset(result->storage_offset() + used);
      } else if (!result->is_same(gradient)) {
        targets.push_back(gradient);
        sources.push_back(result->view({-1}).narrow(0, used, gradient.numel()).view(gradient.sizes()));
      }
      used += gradient.numel();
    }
    if (!targets.empty()) {
      at::_foreach_copy_(targets, sources);
    }
  }

  // All ranks now hold these, or have None there.
  void Settle(const Positions& positions) {
    settled_at_ = Now(), has_results_ = !positions.empty();
    for (int position : positions) {
      Slot& slot = *slots_.at(position);
      slot.Clear();
      if (slot.Gradient().defined()) {
        slot.reduced_at = settled_at_, slot.result = Seen(slot.Gradient());
      }
    }
  }

private:
  bool Owns(const Slot& slot) const { return slot.owner.lock().get() == this; }
  bool IsAlike(const Slot& slot) const { return slot.owner.expired() || slot.owner.lock()->kind == kind; }

  template <typename Test> Positions Where(Test test) const {
    Positions positions;
    for (size_t position = 0; position < slots_.size(); ++position) {
      if (test(*slots_[position])) {
        positions.push_back(position);
      }
    }
    return positions;
  }

  Slots slots_;
  std::unordered_map<const Slot*, Positions> closed_by_; // each expected bucket, by the gradient that comes last
  Positions closing_;
  int64_t settled_at_ = 0;
  bool has_results_ = false;
};

// Python's own interface, because a call through pybind11 would double the hook's cost.
inline py::object HookOf(const std::shared_ptr<Slot>& slot) {
  using Weak = std::weak_ptr<Slot>;
  static PyMethodDef method = {"before_accumulation", [](PyObject* capsule, PyObject*) -> PyObject* {
    try {
      const auto slot = static_cast<Weak*>(PyCapsule_GetPointer(capsule, nullptr))->lock();
      if (const auto owner = slot ? slot->owner.lock() : nullptr) {
        owner->Reach(*slot);
      }
      Py_RETURN_NONE;
    } catch (py::error_already_set& error) {
      error.restore();
    } catch (...) {
      ::torch::translate_exception_to_python(std::current_exception());
    }
    return nullptr;
  }, METH_O, nullptr};
  const py::capsule capsule(new Weak(slot), [](void* weak) { delete static_cast<Weak*>(weak); });
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, capsule.ptr()));
}

inline void BindGradients(py::module_& module) {
  module.def("horovod_torch_now", &Now);
  py::class_<Slot, std::shared_ptr<Slot>>(module, "Slot")
      .def(py::init([](py::object parameter) {
        TORCH_CHECK_TYPE(THPVariable_Check(parameter.ptr()), "A parameter must be a tensor.");
        return std::make_shared<Slot>(Slot{parameter});
      }))
      .def("hook", &HookOf);
  py::class_<Snapshot>(module, "Snapshot")
      .def("has_changed", [](const Snapshot& self) { return !self.Changed().empty(); });
  py::class_<Gradients, std::shared_ptr<Gradients>>(module, "Gradients")
      .def(py::init<>())
      .def_readwrite("on_pass", &Gradients::on_pass)
      .def_readwrite("on_bucket", &Gradients::on_bucket)
      .def_readwrite("task", &Gradients::task)
      .def_readwrite("kind", &Gradients::kind)
      .def_readwrite("stepped_at", &Gradients::stepped_at)
      .def("__len__", &Gradients::Size)
      .def("watch", &Gradients::Watch)
      .def("at", &Gradients::At)
      .def("expect", &Gradients::Expect)
      .def("take_in", &Gradients::TakeIn)
      .def("unreduced", &Gradients::Unreduced)
      .def("snapshot", &Gradients::SnapshotOf)
      .def("notice_changes", &Gradients::NoticeChanges)
      .def("clear", &Gradients::Clear)
      .def("claim", &Gradients::Claim)
      .def("are_as_reduced", &Gradients::AreAsReduced)
      .def("offer", &Gradients::Offer)
      .def("not_strided", &Gradients::NotStrided)
      .def("not_reduced_since", &Gradients::NotReducedSince)
      .def("not_from_a_pass", &Gradients::NotFromAPass)
      .def("common_parts", &Gradients::CommonParts)
      .def("snapshot_if_own", &Gradients::SnapshotIfOwn)
      .def("flatten", &Gradients::Flatten)
      .def("overwritable", &Gradients::Overwritable)
      .def("deliver", &Gradients::Deliver)
      .def("settle", &Gradients::Settle);
}

} // namespace torch
} // namespace horovod

#endif // HOROVOD_TORCH_GRADIENTS_H
