"""Lets ranks compare small messages. It uses only sums on the host, which work while ranks have joined."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from horovod.torch.mpi_ops import ProcessSet, Sum, allreduce_async_, mpi_lib, synchronize


@dataclass(frozen=True)
class Vote:
    """This rank's message, whose digest is on its way to the others."""

    name: str
    message: Any
    handle: int

    def wait_unless_stuck(self) -> bool:
        """Whether all ranks have voted. If not, every rank is waiting for something that another has yet to start."""
        return bool(mpi_lib.horovod_torch_wait_unless_stuck(self.handle))


@dataclass
class Consensus:
    process_set: ProcessSet

    def _start_adding(self, name: str, tensor: torch.Tensor) -> int:
        return int(allreduce_async_(tensor, name=f"horovod.{name}", op=Sum, process_set=self.process_set))

    def _add(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        return synchronize(self._start_adding(name, tensor))

    def sum(self, name: str, numbers: Sequence[float], dtype: torch.dtype = torch.int64) -> list[Any]:
        return list(self._add(name, torch.tensor(numbers, dtype=dtype, device="cpu")).tolist())

    def compare(self, name: str, message: Any) -> tuple[list[Any], int]:
        """The distinct JSON messages in rank order, and how many ranks took part. Equal ones cost one 40-byte sum."""
        return self.count(self.vote(name, message))

    def vote(self, name: str, message: Any) -> Vote:
        """The first half of compare(), which doesn't wait."""
        text = json.dumps(message).encode()
        a, b = divmod(int.from_bytes(hashlib.blake2b(text, digest_size=6).digest(), "big"), 2**24)
        numbers = torch.tensor([1, a, b, a * a, b * b], dtype=torch.int64, device="cpu")
        return Vote(name, message, self._start_adding(name, numbers))

    def count(self, vote: Vote) -> tuple[list[Any], int]:
        """The messages themselves travel only now, and only if their digests differ."""
        voters, sum_a, sum_b, squares_a, squares_b = synchronize(vote.handle).tolist()
        # The digests are all equal exactly when their variance is zero.
        if voters * squares_a == sum_a**2 and voters * squares_b == sum_b**2:
            return [vote.message], voters
        distinct = dict.fromkeys(self._gather(vote.name, zlib.compress(json.dumps(vote.message).encode())))
        return [json.loads(zlib.decompress(packed)) for packed in distinct if packed], voters

    def _gather(self, name: str, data: bytes) -> list[bytes]:
        rank = self.process_set.rank()
        lengths = self.sum(f"{name}.lengths", [len(data) * (other == rank) for other in range(self.process_set.size())])
        everything = torch.zeros(sum(lengths) + -sum(lengths) % 4, dtype=torch.uint8, device="cpu")
        everything[: sum(lengths)].split(lengths)[rank].copy_(torch.frombuffer(bytearray(data), dtype=torch.uint8))
        summed = self._add(f"{name}.data", everything.view(torch.int32)).view(torch.uint8)  # Horovod adds no bytes
        return [bytes(part.tolist()) for part in summed[: sum(lengths)].split(lengths)]
