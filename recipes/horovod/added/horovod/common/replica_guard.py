"""Notices when the ranks' copies of a model have drifted apart. This part is the same for every framework.

At a step for which `is_due`, an optimizer sums `ballot(checksums)` over its process set as 64-bit integers, which works
while some ranks have called join(). `judge` objects to any difference. A framework that can mend weights instead asks
`differing` for them and `is_rounding` about each, and calls `object_to_weights` only for the others.
"""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

VARIABLE = "HOROVOD_CHECK_REPLICAS"
MODES = ("0", "warn", "stop")
FIRST_CHECK = 2  # some scripts broadcast only after the first step
STEPS_PER_CHECK = 100
CHECKSUM_MODULUS = 16_777_213  # the largest prime below 2**24: squares from 32,768 ranks sum to less than 2**63

DIFFERENT_WEIGHTS = (
    "Horovod's replicas differ at step {}: the parameter {!r} is not the same on every rank, so the ranks are training "
    "different models. The usual causes are: the initial weights or the optimizer's state were not broadcast; a "
    "checkpoint was loaded on one rank only; the learning rate differs between ranks; some ranks skipped a step."
)
DIFFERENT_RATES = (
    "Horovod's ranks used different learning rates at step {}: {} and {}, so they are training different models. Give "
    "a scheduler such as ReduceLROnPlateau a value that all ranks share, from hvd.allreduce(). After join(), broadcast "
    "the state of a scheduler that steps with each batch."
)
EQUAL_GRADIENTS = (
    "Horovod's ranks all computed the same gradients, so they seem to train on the same data. Give each rank its own "
    "share, for example with DistributedSampler(dataset, num_replicas=hvd.size(), rank=hvd.rank())."
)


class ReplicaWarning(UserWarning):
    """The ranks differ where they should not, or don't where they should."""


class ReplicaError(RuntimeError):
    """The ranks are training different models."""


def differing(summed: Sequence[int], names: Sequence[str]) -> list[str]:
    """Numbers are all equal exactly when their variance is zero. Every rank reaches the same verdict from the sums."""
    voters, _, *sums = map(int, summed)
    return [name for index, name in enumerate(names) if voters * sums[len(names) + index] != sums[index] ** 2]


def is_rounding(distance: float, size: float, epsilon: float) -> bool:
    """Whether rounding can take weights of this size so far from the ranks' mean, both as root mean squares.

    Each step can add one rounding. That bound would excuse anything in 16 bits, where updates are seldom rounded apart.
    """
    return distance <= size * max(STEPS_PER_CHECK * 2**-23, epsilon)


def _warn(message: str, voters: int, process_set: Any) -> None:
    if process_set.rank() == 0 or voters < process_set.size():  # the first rank may have joined
        warnings.warn(message, ReplicaWarning, stacklevel=3)


def warn_of_equal_gradients(voters: int, process_set: Any) -> None:
    _warn(EQUAL_GRADIENTS, voters, process_set)


class ReplicaGuard:
    """The guard of one optimizer. Only one that can tell rounding from drift may stop a job by default."""

    def __init__(self, default: str = "warn") -> None:
        self.mode = os.environ.get(VARIABLE) or default
        if self.mode not in MODES:
            raise ValueError(f"{VARIABLE} must be 0, warn or stop, not {self.mode!r}.")
        self.has_warned = False

    def is_due(self, step: int) -> bool:
        """Steps count from 1."""
        return self.mode != "0" and not self.has_warned and (step == FIRST_CHECK or step % STEPS_PER_CHECK == 0)

    def ballot(self, checksums: Sequence[int]) -> list[int]:
        """This rank's share of the sum, from one checksum for each parameter: 2 + 2 * len(checksums) integers."""
        residues = [int(checksum) % CHECKSUM_MODULUS for checksum in checksums]
        return [1, int(self.mode == "stop"), *residues, *(residue * residue for residue in residues)]

    def judge(self, summed: Sequence[int], names: Sequence[str], step: int, process_set: Any) -> None:
        for name in differing(summed, names)[:1]:
            self.object_to_weights(name, step, summed, process_set)

    def object_to_weights(self, name: str, step: int, summed: Sequence[int], process_set: Any) -> None:
        self._object(DIFFERENT_WEIGHTS.format(step, name), bool(summed[1]), int(summed[0]), process_set)

    def judge_rates(self, rates: Sequence[list[float]], step: int, stops: bool, voters: int, process_set: Any) -> None:
        """Each list has some rank's learning rates. Processors may round a schedule's cosine differently."""
        for other in rates[1:]:
            if not all(math.isclose(*pair, rel_tol=1e-6) for pair in zip(rates[0], other)):  # noqa: B905 (Python 3.9)
                self._object(DIFFERENT_RATES.format(step, rates[0], other), stops, voters, process_set)

    def _object(self, message: str, stops: bool, voters: int, process_set: Any) -> None:
        """Raises on every rank, or warns once on the first."""
        if stops:
            raise ReplicaError(f"{message} If they are meant to differ, set {VARIABLE}=0.")
        if not self.has_warned:
            _warn(f"{message} {VARIABLE}=stop makes this an error, and 0 turns the check off.", voters, process_set)
        self.has_warned = True
