"""The replica guard's view of PyTorch: whether the ranks still train one model, on different data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from horovod.common import replica_guard
from horovod.torch import functions
from horovod.torch._consensus import Consensus
from horovod.torch.mpi_ops import ProcessSet, Sum, allreduce_

INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _real_values(tensor: torch.Tensor) -> torch.Tensor:
    values = tensor.detach().coalesce().values() if tensor.is_sparse else tensor.detach()
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def checksums(tensors: Iterable[torch.Tensor]) -> list[int]:
    """Adds the bits as integers, which gives the same result in any order, layout and number of threads."""
    sums = []
    for values in map(_real_values, tensors):
        size = values.element_size()
        sums.append(values.view(INTEGERS[size]).sum(dtype=INTEGERS[max(size, 4)]))
    return list(torch.stack([each.to(sums[0].device) for each in sums]).tolist()) if sums else []


def _root_mean_square(values: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(values, dtype=torch.float64)) / max(values.numel(), 1) ** 0.5


class Guard(replica_guard.ReplicaGuard):
    """The guard of one optimizer."""

    def __init__(self) -> None:
        super().__init__(default="stop")
        self.restart()

    def restart(self) -> None:
        self.rates: list[float] = []  # the learning rates of the last step
        self.checked_step = 0
        self.to_mend: dict[str, torch.Tensor] = {}

    def note_rates(self, optimizer: torch.optim.Optimizer) -> None:
        rates = (group.get("lr") for group in optimizer.param_groups)
        # To read one that is on a GPU, the host would have to wait.
        self.rates = sorted(float(rate) for rate in rates if rate is not None and getattr(rate, "is_cpu", True))

    def report(self, step: int, own_gradients: Callable[[], Iterable[torch.Tensor]]) -> dict[str, Any]:
        is_due = self.is_due(step) and step != self.checked_step
        is_first = is_due and step == replica_guard.FIRST_CHECK
        return {
            "mode": self.mode,
            "rates": self.rates if step > replica_guard.FIRST_CHECK else [],
            "is_due": is_due,
            "gradients": sum(checksums(own_gradients())) if is_first else 0,
        }

    def judge_reports(self, reports: Sequence[Mapping[str, Any]], step: int, voters: int, peers: ProcessSet) -> bool:
        """Judges what the ranks have reported, and returns whether they must now compare their weights."""
        if len(reports) > 1 and (modes := {report["mode"] for report in reports} - {"0"}):
            self.judge_rates([report["rates"] for report in reports], step - 1, "stop" in modes, voters, peers)
        if voters > 1 and reports[0]["gradients"] and len({report["gradients"] for report in reports}) == 1:
            replica_guard.warn_of_equal_gradients(voters, peers)
        return any(report["is_due"] for report in reports)

    def compare_weights(self, parameters: Mapping[str, torch.Tensor], step: int, peers: ProcessSet) -> None:
        self.checked_step = step
        summed = Consensus(peers).sum("replicas", self.ballot(checksums(parameters.values())))
        if differing := replica_guard.differing(summed, list(parameters)):
            # A bias near zero is rounded as its updates are, so it is measured against all the weights.
            weights = [_real_values(each) for each in parameters.values()]
            squares = sum(_root_mean_square(each) ** 2 * each.numel() for each in weights)
            usual_size = (squares / sum(each.numel() for each in weights)) ** 0.5
            votes = [self._has_drifted(parameters[name], usual_size, summed[0], peers) for name in differing]
            drifted = [name for name, vote in zip(differing, Consensus(peers).sum("drift", votes), strict=True) if vote]
            if drifted:
                self.object_to_weights(drifted[0], step, summed, peers)
            else:
                self.to_mend = dict(parameters)  # the step before the mending can spread the difference

    @staticmethod
    def _has_drifted(parameter: torch.Tensor, usual_size: float, voters: int, peers: ProcessSet) -> bool:
        values = _real_values(parameter.detach().to_dense())
        total = values.to(torch.promote_types(values.dtype, torch.float32), copy=True).contiguous()
        allreduce_(total, name="horovod.replicas.mean", op=Sum, process_set=peers)
        distance = _root_mean_square(total.div_(voters).sub_(values))
        size = max(_root_mean_square(values), usual_size)
        return not replica_guard.is_rounding(distance, size, torch.finfo(values.dtype).eps)

    def mend(self, optimizer: torch.optim.Optimizer, peers: ProcessSet) -> None:
        """After a step, when the optimizer has let go of its state. If a rank has joined, join() will do this."""
        parameters, self.to_mend = self.to_mend, {}
        if Consensus(peers).sum("mend", [1]) == [peers.size()]:
            root = min(peers.ranks)
            functions.broadcast_parameters(parameters, root, peers)
            functions.broadcast_optimizer_state(optimizer, root, process_set=peers)
