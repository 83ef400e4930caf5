"""op=Adasum: each rank steps on its own gradients, and Adasum combines the changes to the parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .internals import not_compiled, sparse_values
from .rounds import Member, Report
from .transfers import start_copies


class Combiner(Member):
    _trainable: list[int]

    def report(self) -> Report:
        return {"own": [i for i, each in enumerate(self.parameters) if each.requires_grad or each.grad is not None]}

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int) -> None:
        self._trainable = sorted({index for report in reports for index in report["own"]})
        self.trained.update(self._trainable)

    def share_overflow(self) -> None:
        """An overflow on one rank becomes one on all."""
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        values = [sparse_values(gradient) if gradient.is_sparse else gradient for gradient in gradients]
        finite = not values or torch.stack([each.isfinite().all().to(values[0].device) for each in values]).all().item()
        if self.meeting.peers.sum("overflow", [not finite])[0] and values:
            values[0].fill_(float("inf"))

    @not_compiled
    def step(self, own_step: Callable[[], Any]) -> Any:
        self.follow()
        self.meeting.hold([self])
        weights = {self.names[each]: each.detach() for each in map(self.parameters.__getitem__, self._trainable)}
        starts = {name: weight.clone() for name, weight in weights.items()}
        result = own_step()
        # One at a time, because Adasum weighs each layer by itself.
        waits = {
            name: start_copies([weights[name] - starts[name]], f"{name}.{self.key}", self.settings) for name in starts
        }
        for name, wait in waits.items():
            torch.add(starts[name], *wait(), out=weights[name])
        self.after_step()
        return result
