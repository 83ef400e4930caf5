"""What one optimizer reports of its gradients in a round, and how it then reduces them.

The last round's buckets leave again before the next, each as a copy. That is only a head start: .grad stays this rank's
own until the round, which sends again whatever has changed since.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import torch
from horovod.torch import mpi_ops

from . import buckets
from .buckets import Bucket, Wait
from .internals import copy_all
from .settings import Settings
from .slot import Slot, Snapshot

Report = dict[str, Any]


class Exchange:
    def __init__(self, slots: Sequence[Slot], names: Mapping[torch.Tensor, str], settings: Settings, key: str) -> None:
        self.slots, self.names, self.settings, self.key = slots, names, settings, key
        self.closed_by: dict[Slot, Bucket] = {}  # each of the last round's buckets, by the gradient that came last
        self.sent: dict[Bucket, tuple[Wait, Snapshot]] = {}

    def send_ahead(self, bucket: Bucket) -> None:
        slots = [self.slots[index] for index in bucket]
        gradients = [slot.parameter.grad for slot in slots]
        is_dense = all(each is not None and each.layout is torch.strided for each in gradients)
        if is_dense and bucket not in self.sent and all(slot.added_to is None for slot in slots):
            self.sent[bucket] = self._start(bucket, gradients), Snapshot(slots)

    def report(self, positions: Sequence[int]) -> Report:
        slots = self.slots
        held = {index: gradient for index in positions if (gradient := slots[index].parameter.grad) is not None}
        own = sorted((index for index in held if slots[index].added_at), key=lambda index: slots[index].added_at)
        had_pass = bool(own)
        own += [i for i in held if not slots[i].added_at and (not had_pass or held[i] is not slots[i].result())]
        sparse = {index: held[index] for index in own if held[index].layout is not torch.strided}
        for layout in {each.layout for each in sparse.values()} - {torch.sparse_coo}:
            raise ValueError(f"Horovod can't reduce a gradient with the layout {layout}: use dense or sparse_coo.")
        return {
            "own": own,
            "had_pass": had_pass,
            "sparse": {str(index): each.sparse_dim() for index, each in sparse.items()},
            "sent": list(self.sent),
            "stale": [bucket for bucket, (_, snapshot) in self.sent.items() if snapshot.changed()],
        }

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int, stepped_at: int) -> dict[int, Slot]:
        """Returns the slots that got a result."""
        own = dict.fromkeys(chain.from_iterable(report["own"] for report in reports))
        # Another optimizer in this round may have dealt with a shared parameter.
        wanted = {index: self.slots[index] for index in own if self.slots[index].reduced_at < began_at}
        sparse = _sparse_dimensions(reports, wanted)
        # Averaging over all ranks leaves what they have in common as it is. Otherwise that is taken out meanwhile.
        common = {}
        if not (has_everyone and self.settings.op == mpi_ops.Average):
            had_pass = any(report["had_pass"] for report in reports)
            parts = ((slot, slot.common_part(stepped_at, had_pass)) for slot in wanted.values())
            common = {slot: part for slot, part in parts if part is not None}
        try:
            for index, slot in wanted.items():
                if not slot.added_at or index in sparse or slot.parameter.grad is None:
                    _make_fit(slot.parameter, sparse.get(index, 0))
            for slot, part in common.items():
                slot.parameter.grad -= part
            dense = {index: slot.parameter.grad for index, slot in wanted.items() if not sparse.get(index)}
            waits = self._start_dense(reports, dense)
            self.closed_by = {self.slots[bucket[-1]]: bucket for bucket in waits}
            sparse_waits = {
                wanted[index]: buckets.start_sparse(wanted[index].parameter.grad, self._name((index,)), self.settings)
                for index, dimensions in sparse.items()
                if dimensions
            }
            while waits:
                bucket, wait = waits.popitem()  # the last first, so that this thread is woken only once
                _deliver([self.slots[index] for index in bucket], wait())
            for slot, wait_for_sparse in sparse_waits.items():
                slot.parameter.grad = wait_for_sparse()
        except BaseException:
            for slot in wanted.values():
                slot.parameter.grad = None  # Horovod may still be writing to it
            raise
        for slot, part in common.items():
            slot.parameter.grad += part
        return wanted

    def _start_dense(self, reports: Sequence[Report], gradients: dict[int, torch.Tensor]) -> dict[Bucket, Wait]:
        stale = {tuple(bucket) for report in reports for bucket in report["stale"]}
        waits, useless = {}, []
        for bucket in dict.fromkeys(tuple(bucket) for report in reports for bucket in report["sent"]):
            wait, _ = self.sent.pop(bucket, (None, None))  # what any rank has sent, all must
            if bucket not in stale and all(map(gradients.__contains__, bucket)):
                own = [gradients.pop(index) for index in bucket]
                waits[bucket] = wait or self._start(bucket, own)
            else:
                useless.append(wait or self._start(bucket, [torch.zeros_like(self.slots[i].parameter) for i in bucket]))
        for wait in useless:
            wait()  # its name may be needed again
        for bucket in buckets.divide(gradients, [slot.parameter for slot in self.slots], self.settings):
            waits[bucket] = self._start(bucket, [gradients[index] for index in bucket], may_overwrite=True)
        return waits

    def _start(self, bucket: Bucket, gradients: list[torch.Tensor], may_overwrite: bool = False) -> Wait:
        return buckets.start_dense(gradients, self._name(bucket), self.settings, may_overwrite)

    def _name(self, bucket: Bucket) -> str:
        others = f"+{len(bucket) - 1}.{zlib.crc32(repr(bucket).encode()):08x}" if len(bucket) > 1 else ""
        return f"{self.names[self.slots[bucket[0]].parameter]}{others}.{self.key}"


def _sparse_dimensions(reports: Sequence[Report], wanted: Mapping[int, Slot]) -> dict[int, int]:
    """For each gradient that is sparse on some rank; 0 unless it is so in one way on every rank that has it."""
    sparse = {}
    for key in dict.fromkeys(chain.from_iterable(report["sparse"] for report in reports)):
        ways = {report["sparse"].get(key, 0) for report in reports if int(key) in report["own"]}
        if int(key) in wanted:
            sparse[int(key)] = ways.pop() if len(ways) == 1 else 0
    return sparse


def _make_fit(parameter: torch.Tensor, sparse_dim: int) -> None:
    """Makes .grad something that this rank can add to a reduction, whether or not it has computed anything."""
    gradient = parameter.grad
    if gradient is None:
        parameter.grad = buckets.empty_sparse(parameter, sparse_dim) if sparse_dim else torch.zeros_like(parameter)
    elif gradient.is_sparse != bool(sparse_dim):
        parameter.grad = gradient.to_sparse(sparse_dim) if sparse_dim else gradient.to_dense()
    elif gradient.requires_grad or gradient.is_conj() or (not sparse_dim and 0 in gradient.stride()):
        parameter.grad = gradient.detach().resolve_conj().clone()  # assigned by the script; can't be written to


def _deliver(slots: Sequence[Slot], results: Sequence[torch.Tensor]) -> None:
    """.grad takes over the memory of its result where that can't be told from a copy."""
    targets, sources = [], []
    for slot, result in zip(slots, results, strict=True):
        gradient = slot.parameter.grad
        if result is gradient:
            continue
        if slot.is_new and result.stride() == gradient.stride():
            gradient.data = result
        elif result.numel():  # PyTorch 2.4 unflattens an empty tensor without its shape
            targets.append(gradient)
            sources.append(result)
    if targets:
        copy_all(targets, sources)
