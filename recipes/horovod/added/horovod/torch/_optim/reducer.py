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
from .buckets import Bucket, can_overlap
from .exchange import Exchange, Report
from .rounds import Member
from .slot import Slot, Snapshot, now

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

_in_backward: weakref.WeakSet[Reducer] = weakref.WeakSet()
_hook_lock = threading.RLock()  # a backward pass has a thread for each device


class State(enum.Enum):
    IDLE = "no round since the last step(), zero_grad() or backward pass"
    REDUCED = "a round has been held"
    SYNCHRONIZED = "and the script has called synchronize()"


class Reducer(Member):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.exchange = Exchange([], self.names, self.settings, self.key)
        self.is_paused = False  # inside skip_synchronize()
        self.stepped_at = 0  # results from before then are used up
        self._results: tuple[int, list[Slot]] = 0, []  # of its last round, and when that was
        # For the hook, in the running pass:
        self.task: int | None = None
        self.stream: Callable[[], int] = int
        self.closed_by: dict[Slot, Bucket] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.state = State.IDLE
        self.passes = 0  # whose gradients are still this rank's own
        self._left: Snapshot | None = None  # those, as the last pass left them
        self._were_changed = False
        self.reached: dict[Slot, int] = {}  # by the running pass, each on a stream
        self.closing: Bucket | None = None  # complete, once the gradient that was reached last is in .grad

    def watch_parameters(self) -> None:
        may_grow = not mpi_ops.is_initialized() or os.environ.get("HOROVOD_ELASTIC") == "1"
        self.slots = list(map(Slot.of, self.parameters)) if may_grow or self.settings.has_peers() else []
        for slot in self.slots:
            if not self.steps and (earlier := slot.owner()):
                self.stepped_at = max(self.stepped_at, earlier.stepped_at)
            slot.owner = weakref.ref(self)

    def use_key(self, key: str) -> None:
        super().use_key(key)
        self.exchange = Exchange(self.slots, self.names, self.settings, key)

    def restart(self) -> None:
        super().restart()
        self._start_afresh()

    # The backward pass

    @internals.not_compiled
    def before_accumulation(self, slot: Slot) -> None:
        """The hook's slower half: for a pass's first gradient, after a bucket's last, and where .grad isn't None."""
        with _hook_lock:
            if (task := internals.current_task()) != self.task:
                self._enter(task)
            if bucket := self.closing:
                self.closing, stream = None, self.stream()
                if all(self.reached.get(self.slots[index]) == stream for index in bucket):
                    self.exchange.send_ahead(bucket)
            if self.reached.pop(slot, None) is None and slot.parameter.grad is not None:
                slot.note_found(self.stepped_at)

    def _enter(self, task: int) -> None:
        self.meeting.finish_postponed()
        self.notice_changes()
        self.task, self.closed_by, first = task, {}, self.parameters[0]
        if task == internals.NO_TASK or not self.settings.has_peers():
            return
        _in_backward.add(self)
        internals.call_after_backward(_backward_ended)
        self.stream = partial(internals.current_stream, -1) if first.is_cuda else int
        if self._is_last_pass() and can_overlap(first) and not torch.is_grad_enabled():
            self.closed_by = self.exchange.closed_by

    def _is_last_pass(self) -> bool:
        return not self.is_paused and self.passes + 1 >= self.settings.backward_passes_per_step

    def _take_in(self) -> list[Slot]:
        """Notes the gradients that the pass has added to. torch.autograd.grad() runs the hook too, and adds to none."""
        reached, self.reached, self.closing, added = self.reached, {}, None, []
        for slot in reached:
            if (gradient := slot.parameter.grad) is not None and (slot.found is None or slot.found.changed()):
                if gradient.requires_grad:
                    raise RuntimeError(CREATES_GRAPH)
                slot.added_at = now()
                added.append(slot)
        return added

    def end_pass(self) -> bool:
        """Returns whether a round is due."""
        if not (added := set(self._take_in())):
            return False
        is_due = self._is_last_pass()
        if not self.is_paused:
            self.state, self.passes = State.IDLE, self.passes + 1
        if not is_due:
            self._left = Snapshot(slot for slot in self.slots if slot.added_at and slot.owner() is self)
            return False
        for bucket in self.exchange.closed_by.values():  # to travel with the vote, unless that takes one more copy
            is_left = (self.closed_by or len(bucket) > 1) and bucket not in self.exchange.sent
            if is_left and added.issuperset(map(self.slots.__getitem__, bucket)):
                self.exchange.send_ahead(bucket)
        return True

    def notice_changes(self) -> None:
        """Sees what the script has done to this rank's own gradients, as with model.zero_grad() or clipping."""
        left, self._left = self._left, None
        for slot in left.changed() if left else ():
            if slot.added_at and slot.owner() is self:
                if slot.parameter.grad is None or not slot.parameter.grad.any():
                    slot.clear()
                else:
                    self._were_changed = True
        if left and not any(slot.added_at and slot.owner() is self for slot in self.slots):
            self.passes, self._were_changed = 0, False

    # The optimizer's methods

    def before_zero_grad(self) -> None:
        owner = weakref.ref(self)
        for slot in self.slots:
            slot.clear()
            slot.owner = owner
        self._start_afresh()

    def make_reduced(self, accept_changes: bool = False) -> None:
        """Holds a round unless the last one has left nothing to do. All ranks must decide alike."""
        if not self.slots or not self.settings.has_peers():
            return
        for slot in self.slots:
            if slot.owner() is not self:
                self._claim(slot)
        self.notice_changes()
        self._take_in()  # of a pass that has failed, or whose hooks call step()
        self._were_changed &= not accept_changes
        # As by model.zero_grad() after a skipped step. Another optimizer may have filled a shared gradient since.
        moment, results = self._results
        was_cleared = results and all(slot.parameter.grad is None or slot.reduced_at > moment for slot in results)
        if self.state is not State.REDUCED or was_cleared or any(map(Slot.has_news, self.slots)):
            self.meeting.hold([self])

    def is_unfinished(self) -> bool:
        self.notice_changes()
        return bool(self.passes or self.exchange.sent)

    def _claim(self, slot: Slot) -> None:
        if not self._is_like_owner(slot) and slot.reduced_at > self.stepped_at and slot.parameter.grad is not None:
            raise RuntimeError(SHARED_UNALIKE.format(self.names[slot.parameter]))
        slot.owner = weakref.ref(self)

    def _is_like_owner(self, slot: Slot) -> bool:
        ours, theirs = self.settings, (slot.owner() or self).settings
        return (ours.op, ours.process_set.process_set_id) == (theirs.op, theirs.process_set.process_set_id)

    def after_step(self) -> None:
        if self.state is not State.IDLE:
            super().after_step()
        self.state, self.passes, self.stepped_at = State.IDLE, 0, now()

    # A round

    def report(self) -> Report:
        self.notice_changes()
        ours = [index for index, slot in enumerate(self.slots) if slot.owner() is self or self._is_like_owner(slot)]
        report = self.exchange.report(ours)
        return {**report, "fault": CHANGED_TOO_EARLY} if self._were_changed else report

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int) -> None:
        reduced = self.exchange.reduce(reports, has_everyone, began_at, self.stepped_at)
        moment = now()
        for slot in reduced.values():
            slot.settle(moment)
        self.trained.update(reduced)
        self.state, self.passes, self._were_changed = State.REDUCED, 0, False
        self._results = moment, list(reduced.values())


def _backward_ended() -> None:
    reducers = list(_in_backward)
    _in_backward.clear()
    due: dict[int, list[Reducer]] = {}
    for reducer in filter(Reducer.end_pass, reducers):
        due.setdefault(reducer.settings.process_set.process_set_id, []).append(reducer)
    for _, members in sorted(due.items(), reverse=True):
        members[0].meeting.hold(members, may_postpone=True)
