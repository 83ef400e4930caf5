"""Collectives through PyTorch's store, for ranks that aren't connected yet."""

from __future__ import annotations

import json
from datetime import timedelta
from typing import Any

import torch.distributed as dist


class Meeting:
    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        self.rank, self.size, self.timeout = rank, size, timeout
        # A store can outlive its group, and serve the next one of that name.
        self._store = dist.PrefixStore(f"horovod/{store.add(f'horovod/meetings/{rank}', 1)}", store)
        self._rounds = 0

    def from_first(self, mine: bytes) -> bytes:
        key = self._next_key()
        if self.rank == 0:
            self._store.set(key, mine)
        return self._get([key])[0]

    def all(self, mine: bool) -> bool:
        key = self._next_key()
        refusals, arrivals = divmod(self._store.add(f"{key}/count", 1 if mine else self.size + 2), self.size + 1)
        if arrivals == self.size:
            self._store.set(key, str(refusals))
        return self._get([key])[0] == b"0"

    def gather(self, mine: Any) -> list[Any]:
        key = self._next_key()
        self._store.set(f"{key}/{self.rank}", json.dumps(mine))
        return [json.loads(each) for each in self._get([f"{key}/{rank}" for rank in range(self.size)])]

    def _next_key(self) -> str:
        self._rounds += 1
        return str(self._rounds)

    def _get(self, keys: list[str]) -> list[bytes]:
        try:
            self._store.wait(keys, self.timeout)
        except RuntimeError as error:
            raise RuntimeError(
                f"Horovod's back end timed out or lost a rank while it waited for all {self.size} ranks of a new "
                "group. Every rank must call init_process_group and new_group in the same order."
            ) from error
        values: list[bytes] = self._store.multi_get(keys)
        return values
