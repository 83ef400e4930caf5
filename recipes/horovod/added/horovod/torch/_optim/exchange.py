"""What one optimizer reports of its gradients in a round, and how it then reduces them.

The last round's buckets may leave again during the next pass, each as a copy. That is only a head start: .grad stays
this rank's own until the round, which sends again whatever has changed since.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, filterfalse
from typing import Any

import torch
from horovod.torch import mpi_ops

from . import transfers
from .rounds import Member, Report
from .transfers import Bucket, Wait


class Exchange(Member):
    def use_key(self, key: str) -> None:
        super().use_key(key)
        self.buckets: list[Bucket] = []  # of the last round
        self.sent: dict[Bucket, tuple[Wait, Any]] = {}  # each with a snapshot of its gradients
        self.gradients.expect([])

    def send_ahead(self, bucket: Bucket) -> None:
        if bucket not in self.sent and (snapshot := self.gradients.snapshot_if_own(bucket)):
            self.sent[bucket] = self._start(bucket, may_overwrite=False), snapshot

    def report(self) -> Report:
        added, assigned = self.gradients.offer()
        sparse = {str(at): self.parameters[at].grad for at in self.gradients.not_strided() if at in added + assigned}
        for layout in {each.layout for each in sparse.values()} - {torch.sparse_coo}:
            raise ValueError(f"Horovod can't reduce a gradient with the layout {layout}: use dense or sparse_coo.")
        return {
            "own": added + assigned,
            "had_pass": bool(added),
            "sparse": {at: gradient.sparse_dim() for at, gradient in sparse.items()},
            "sent": list(self.sent),
            "stale": [bucket for bucket, (_, snapshot) in self.sent.items() if snapshot.has_changed()],
        }

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int) -> None:
        # Another optimizer in this round may have dealt with a shared parameter.
        wanted = self.gradients.not_reduced_since(began_at, _from_all(reports, "own"))
        sparse = {at: _sparse_dim(reports, at) for at in map(int, _from_all(reports, "sparse")) if at in wanted}
        # Averaging over all ranks leaves what they have in common as it is. Otherwise that is taken out meanwhile.
        common = {}
        if not (has_everyone and self.settings.op == mpi_ops.Average):
            common = self.gradients.common_parts(wanted, any(report["had_pass"] for report in reports))
        try:
            unfit = {*self.gradients.not_from_a_pass(), *sparse}.intersection(wanted)
            self._set_apart([self.parameters[at] for at in unfit])
            for at in unfit:
                _make_fit(self.parameters[at], sparse.get(at, 0))
            for at, part in common.items():
                self.parameters[at].grad -= part
            self._transfer(reports, [*filterfalse(sparse.get, wanted)], [*filter(sparse.get, sparse)])
        except BaseException:
            for at in wanted:
                self.parameters[at].grad = None  # Horovod may still be writing to it
            raise
        for at, part in common.items():
            self.parameters[at].grad += part
        self.gradients.settle(wanted)
        self.trained.update(wanted)

    def _set_apart(self, parameters: list[torch.Tensor]) -> None:
        """For a + b, torch.autograd.grad gives both one tensor, which would be summed twice."""
        if assigned := [each for each in parameters if each.grad is not None]:
            holders = Counter(each.grad for each in {*chain(*(member.parameters for member in self.meeting.members()))})
            for parameter in assigned:
                if holders[parameter.grad] > 1:
                    parameter.grad = parameter.grad.detach().clone()

    def _transfer(self, reports: Sequence[Report], dense: list[int], sparse: list[int]) -> None:
        waits = self._take_up_sent(reports, left := set(dense))
        for bucket in transfers.divide([*filter(left.__contains__, dense)], self.parameters, self.settings):
            waits[bucket] = self._start(bucket, may_overwrite=True)
        self.buckets = list(waits)
        rows = [transfers.start_sparse(self.parameters[at].grad, self._name((at,)), self.settings) for at in sparse]
        while waits:
            bucket, wait = waits.popitem()  # the last first, so that this thread is woken only once
            self.gradients.deliver(bucket, wait())
        for at, wait_for_rows in zip(sparse, rows, strict=True):
            self.parameters[at].grad = wait_for_rows()

    def _take_up_sent(self, reports: Sequence[Report], left: set[int]) -> dict[Bucket, Wait]:
        """What any rank has sent ahead, all must send. The buckets that are of use leave `left`."""
        stale = {tuple(bucket) for report in reports for bucket in report["stale"]}
        waits, useless = {}, []
        for bucket in dict.fromkeys(tuple(bucket) for report in reports for bucket in report["sent"]):
            wait, _ = self.sent.pop(bucket, (None, None))
            if bucket not in stale and left.issuperset(bucket):
                left.difference_update(bucket)
                waits[bucket] = wait or self._start(bucket, may_overwrite=True)
            else:
                zeros = (torch.zeros_like(self.parameters[at]) for at in bucket)
                useless.append(wait or transfers.start_copies(list(zeros), self._name(bucket), self.settings))
        for wait in useless:
            wait()  # its name may be needed again
        return waits

    def _start(self, bucket: Bucket, may_overwrite: bool) -> Wait:
        return transfers.start_bucket(self.gradients, bucket, self._name(bucket), self.settings, may_overwrite)

    def _name(self, bucket: Bucket) -> str:
        """Unlike a string's, the hash of integers is the same in every process."""
        others = f"+{len(bucket) - 1}.{hash(bucket) % 2**32:08x}" if len(bucket) > 1 else ""
        return f"{self.names[self.parameters[bucket[0]]]}{others}.{self.key}"


def _from_all(reports: Sequence[Report], field: str) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(report[field] for report in reports)))


def _sparse_dim(reports: Sequence[Report], position: int) -> int:
    """0 unless the gradient is sparse in one way on every rank that has it."""
    ways = {report["sparse"].get(str(position), 0) for report in reports if position in report["own"]}
    return ways.pop() if len(ways) == 1 else 0


def _make_fit(parameter: torch.Tensor, sparse_dim: int) -> None:
    """Makes .grad something that this rank can add to a reduction, whether or not it has computed anything."""
    gradient = parameter.grad
    if gradient is None:
        parameter.grad = transfers.empty_sparse(parameter, sparse_dim) if sparse_dim else torch.zeros_like(parameter)
    elif gradient.is_sparse != bool(sparse_dim):
        parameter.grad = gradient.to_sparse(sparse_dim) if sparse_dim else gradient.to_dense()
    elif gradient.requires_grad or gradient.is_conj() or (not sparse_dim and 0 in gradient.stride()):
        parameter.grad = gradient.detach().resolve_conj().clone()  # assigned by the script; can't be written to
