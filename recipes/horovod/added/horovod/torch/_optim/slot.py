"""One parameter's gradient: how much of it is this rank's own, and how much a result that all ranks hold."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch

from .internals import current_task, never_traced, version_of

now = itertools.count(1).__next__  # puts this rank's gradients, rounds and steps in order
_slots: weakref.WeakValueDictionary[int, Slot] = weakref.WeakValueDictionary()


def nothing() -> None:
    """Stands for a weak reference whose object is gone."""


class Slot:
    """Optimizers that share a parameter share its slot, so that its gradient is reduced only once."""

    def __init__(self, parameter: torch.Tensor) -> None:
        self.parameter = parameter
        self.owner: Callable[[], Any] = nothing  # the reducer that was used last, which the hook serves
        self.added_at = 0  # when a backward pass last added to .grad; 0 once that is reduced or cleared
        self.added_to: torch.Tensor | None = None  # a copy of the result that those passes found there
        self.is_new = False  # they found no .grad, so the script has no hold on this one
        self.found: Snapshot | None = None  # what the running pass found there
        self.reduced_at = 0
        self.result: Callable[[], torch.Tensor | None] = nothing
        self._hook()

    @staticmethod
    def of(parameter: torch.Tensor) -> Slot:
        return _slots.get(id(parameter)) or _slots.setdefault(id(parameter), Slot(parameter))

    def _hook(self) -> None:
        parameter = self.parameter
        differentiable = parameter.is_floating_point() or parameter.is_complex()
        if not (differentiable and parameter.is_leaf) or parameter.is_inference():
            return
        # A frozen parameter may be unfrozen later, but PyTorch takes hooks only while it isn't frozen.
        requires_grad = parameter.requires_grad
        parameter.requires_grad_(True)
        hook = partial(never_traced(_before_accumulation), weakref.ref(self))
        handle = parameter.register_hook(torch.utils.hooks.unserializable_hook(hook))
        weakref.finalize(self, handle.remove).atexit = False
        parameter.requires_grad_(requires_grad)

    def has_news(self) -> bool:
        """Whether a backward pass or the script has put something into .grad since the last round."""
        gradient = self.parameter.grad
        return gradient is not None and (self.added_at > 0 or gradient is not self.result())

    def note_found(self, stepped_at: int) -> None:
        """A pass is about to add to .grad, or is only a torch.autograd.grad()."""
        gradient, self.found = self.parameter.grad, Snapshot([self])
        if not self.added_at:
            is_result = self.reduced_at > stepped_at or gradient is self.result()
            self.added_to, self.is_new = gradient.detach().clone() if is_result else None, False

    def common_part(self, stepped_at: int, had_pass: bool) -> torch.Tensor | None:
        """How much of .grad every rank holds. `had_pass` says whether any has run a backward pass."""
        gradient = self.parameter.grad
        if gradient is None or self.added_at:
            return None if gradient is None else self.added_to
        return gradient.clone() if self.reduced_at > stepped_at or (had_pass and gradient is self.result()) else None

    def settle(self, moment: int) -> None:
        """All ranks now hold this .grad."""
        self.added_at, self.added_to, self.is_new = 0, None, False
        self.reduced_at, self.result = moment, weakref.ref(self.parameter.grad)

    def clear(self) -> None:
        self.added_at, self.added_to, self.is_new = 0, None, False
        self.reduced_at, self.result = 0, nothing


def _before_accumulation(reference: Callable[[], Slot | None], _: torch.Tensor) -> None:
    """Runs for every parameter in every pass, with a cold cache. So as a rule it calls no other Python function."""
    slot = reference()
    if slot is None or (owner := slot.owner()) is None:
        return
    if slot.parameter.grad is not None or owner.closing or owner.task != current_task():
        owner.before_accumulation(slot)
    if slot.parameter.grad is None:
        slot.found, slot.added_to, slot.is_new = None, None, True
    owner.reached[slot] = owner.stream()
    owner.closing = owner.closed_by.get(slot)


class Snapshot:
    """Remembers gradients as they are now, without keeping them alive."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._seen = [
            (slot, slot.reduced_at, weakref.ref(gradient), version_of(gradient))
            for slot in slots
            if (gradient := slot.parameter.grad) is not None
        ]

    def changed(self) -> list[Slot]:
        return [
            slot
            for slot, reduced_at, seen, version in self._seen
            if (gradient := slot.parameter.grad) is None
            or gradient is not seen()
            or version_of(gradient) != version
            or slot.reduced_at > reduced_at  # Horovod writes without counting
        ]
