"""Follows one optimizer through its backward passes and steps, and decides when the ranks hold a round."""

from __future__ import annotations

import enum
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from horovod.torch import mpi_ops

from . import internals
from .exchange import Exchange
from .rounds import Report, now
from .transfers import is_worth_sending_ahead

CHANGED_TOO_EARLY = (
    "Gradients were changed before Horovod had reduced them, because fewer than backward_passes_per_step backward "
    "passes had run. Clipping then acts on each rank's own gradients. Call optimizer.synchronize() first."
)
CREATES_GRAPH = (
    "Horovod can't reduce gradients from backward(create_graph=True), since their graph is this rank's alone. "
    "Use torch.autograd.grad(..., create_graph=True) for the inner derivative."
)
SHARED_UNALIKE = (
    "Horovod has reduced the gradient of {!r} for another optimizer, which has a different op or process set. "
    "Optimizers that share a parameter must be wrapped alike."
)

_slots: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by the parameter's id
_in_backward: weakref.WeakSet[Reducer] = weakref.WeakSet()
_hook_lock = threading.RLock()  # a backward pass has a thread for each device


class State(enum.Enum):
    IDLE = "no round since the last step(), zero_grad() or backward pass"
    REDUCED = "a round has been held"
    SYNCHRONIZED = "and the script has called synchronize()"


class Reducer(Exchange):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.is_paused = False  # inside skip_synchronize()
        self.gradients.on_pass = partial(_from_hook, weakref.ref(self), Reducer.begin_pass)
        self.gradients.on_bucket = partial(_from_hook, weakref.ref(self), Reducer.send_ahead)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.state = State.IDLE
        self.passes = 0  # whose gradients are still this rank's own
        self._left: Any = None  # a snapshot of those, as the last pass left them
        self._left_norms: dict[int, torch.Tensor] = {}
        self._were_changed = False

    def watch_parameters(self) -> None:
        may_grow = not mpi_ops.is_initialized() or os.environ.get("HOROVOD_ELASTIC") == "1"
        # A slot's Python object must live as long as the slot, for _slots to find it.
        self.slots = list(map(_slot_of, self.parameters)) if may_grow or self.settings.has_peers() else []
        self.notice_changes(may_wait_for_device=False)
        self.gradients.watch(self.slots, self.steps > 0)
        if self.gradients.unreduced():  # now also those that it shares with another optimizer
            self._remember_own()

    def restart(self) -> None:
        super().restart()
        self.gradients.take_in()
        self._start_afresh()

    # The backward pass

    def begin_pass(self) -> None:
        if (task := internals.current_task()) == self.gradients.task:
            return  # another device's thread was first
        self.meeting.finish_postponed()
        self.notice_changes(may_wait_for_device=False)
        first, is_a_pass = self.parameters[0], task != internals.NO_TASK and self.settings.has_peers()
        sends_ahead = is_a_pass and self._is_last_pass() and not torch.is_grad_enabled()
        self.gradients.expect(self.buckets if sends_ahead and is_worth_sending_ahead(first) else [])
        self.gradients.task = task
        if is_a_pass:
            _in_backward.add(self)
            internals.call_after_backward(_backward_ended)

    def _is_last_pass(self) -> bool:
        return not self.is_paused and self.passes + 1 >= self.settings.backward_passes_per_step

    def _take_in(self) -> bool:
        has_added, has_graph = self.gradients.take_in()
        if has_graph:
            raise RuntimeError(CREATES_GRAPH)
        return bool(has_added)

    def end_pass(self) -> bool:
        """Returns whether a round is due."""
        if not self._take_in():
            return False
        is_due = self._is_last_pass()
        if not self.is_paused:
            self.state, self.passes = State.IDLE, self.passes + 1
        if not is_due:
            self._remember_own()
        elif is_worth_sending_ahead(self.parameters[0]):
            for bucket in self.buckets:  # the last ones travel with the vote
                self.send_ahead(bucket)
        return is_due

    def _remember_own(self) -> None:
        self._left, self._left_norms = self.gradients.snapshot(self.gradients.unreduced()), self._norms()

    def _norms(self) -> dict[int, torch.Tensor]:
        """Of this rank's own dense gradients, by their parameters' ids."""
        own = ((each, each.grad) for each in map(self.parameters.__getitem__, self.gradients.unreduced()))
        dense = {id(each): gradient for each, gradient in own if getattr(gradient, "layout", None) is torch.strided}
        return dict(zip(dense, internals.norms_of([*dense.values()]), strict=True)) if dense else {}

    def notice_changes(self, may_wait_for_device: bool = True) -> None:
        """Sees what the script has done to this rank's own gradients, as with model.zero_grad() or clipping."""
        left, self._left = self._left, None
        if left is not None:
            if may_wait_for_device and not left.has_changed():  # a change through .data shows only in the values
                for parameter, norm in self._norms().items():
                    before = self._left_norms.get(parameter, norm)
                    self._were_changed |= bool(0 < norm < before or norm > before)
            self._were_changed |= self.gradients.notice_changes(left)
            if not self.gradients.unreduced():
                self.passes, self._were_changed = 0, False

    # The optimizer's methods

    def before_zero_grad(self) -> None:
        self.gradients.clear()
        self._start_afresh()

    def make_reduced(self, accept_changes: bool = False) -> None:
        """Holds a round unless the last one has left nothing to do. All ranks must decide alike."""
        if not self.gradients or not self.settings.has_peers():
            return
        for position in self.gradients.claim():
            raise RuntimeError(SHARED_UNALIKE.format(self.names[self.parameters[position]]))
        self.notice_changes()
        self._take_in()  # of a pass that has failed, or whose hooks call step()
        self._were_changed &= not accept_changes
        if self.state is not State.REDUCED or not self.gradients.are_as_reduced():
            self.meeting.hold([self])

    def is_unfinished(self) -> bool:
        self.notice_changes()
        return bool(self.passes or self.sent)

    def after_step(self) -> None:
        if self.state is not State.IDLE:
            super().after_step()
        self.state, self.passes, self.gradients.stepped_at = State.IDLE, 0, now()

    # A round

    def report(self) -> Report:
        self.notice_changes()
        return {**super().report(), "fault": CHANGED_TOO_EARLY if self._were_changed else ""}

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int) -> None:
        super().reduce(reports, has_everyone, began_at)
        self.state, self.passes, self._were_changed = State.REDUCED, 0, False


def _slot_of(parameter: torch.Tensor) -> Any:
    """The extension's record of a parameter's gradient, which a hook keeps up."""
    if (slot := _slots.get(id(parameter))) is not None:
        return slot
    slot = _slots[id(parameter)] = mpi_ops.mpi_lib.Slot(parameter)
    if (parameter.is_floating_point() or parameter.is_complex()) and parameter.is_leaf and not parameter.is_inference():
        # A frozen parameter may be unfrozen later, but PyTorch takes hooks only while it isn't frozen.
        requires_grad = parameter.requires_grad
        handle = parameter.requires_grad_().register_hook(torch.utils.hooks.unserializable_hook(partial(slot.hook())))
        parameter.requires_grad_(requires_grad)
        weakref.finalize(slot, handle.remove).atexit = False
    return slot


@internals.not_compiled
def _from_hook(reference: Callable[[], Reducer | None], method: Callable[..., None], *arguments: Any) -> None:
    with _hook_lock:
        if (reducer := reference()) is not None:
            method(reducer, *arguments)


def _backward_ended() -> None:
    reducers = list(_in_backward)
    _in_backward.clear()
    due: dict[int, list[Reducer]] = {}
    for reducer in filter(Reducer.end_pass, reducers):
        due.setdefault(reducer.settings.process_set.process_set_id, []).append(reducer)
    for _, members in sorted(due.items(), reverse=True):
        members[0].meeting.hold(members, may_postpone=True)
