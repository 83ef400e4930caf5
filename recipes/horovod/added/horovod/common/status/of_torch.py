"""The status of a rank whose collectives go through PyTorch's own Gloo or NCCL. `import torch` calls `watch`."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from typing import Any

from horovod.common import status

_RECORDERS = ("_dump_fr_trace_json", "_dump_nccl_trace_json")  # PyTorch's flight recorders, for Gloo and for NCCL


def watch() -> None:
    size = os.environ.get("HOROVOD_LAUNCHED_AS", "").partition("/")[2]
    if any(count.isdigit() and int(count) > 1 for count in (size, os.environ.get("WORLD_SIZE", ""))):
        status.core_of_process().of_torch = Collectives().activity


class Collectives:
    """PyTorch counts the collectives that have begun and ended. Their times are estimated from how often we ask."""

    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}
        self._last_look: tuple[float, int] | None = None
        self._seconds = {"outside": 0.0, "waiting": 0.0, "communicating": 0.0}
        self._unsettled = dict(self._seconds)

    def activity(self) -> dict[str, Any]:
        now, counts = time.monotonic(), _counts()
        finished = sum(ended for _, ended in counts)
        names = [f"#{ended + 1}" for begun, ended in counts if begun > ended]
        self._first_seen = {name: self._first_seen.get(name, now) for name in names}
        # As Horovod's own times do, these run from one collective's end to the latest one's.
        if self._last_look and self._last_look[1]:
            self._unsettled["waiting" if names else "outside"] += now - self._last_look[0]
            if finished != self._last_look[1]:
                self._seconds = dict(self._unsettled)
        self._last_look = now, finished
        rank, size = _place()
        return {
            "rank": rank,
            "size": size,
            "finished": finished,
            "unfinished": [
                {"kind": "collective", "name": name, "started": False, "seconds": math.ceil(now - since)}
                for name, since in self._first_seen.items()
            ],
            "seconds": self._seconds,
        }


def _counts() -> list[tuple[int, int]]:
    """For each group. Without the entries, a recorder neither takes long nor asks the GPU."""
    library = sys.modules.get("torch._C._distributed_c10d")
    dumps = [json.loads(getattr(library, name)(False, False)) for name in _RECORDERS if hasattr(library, name)]
    return [
        (int(group["last_enqueued_collective"]), max(0, int(group["last_completed_collective"])))
        for dump in dumps
        for group in dump.get("pg_status", {}).values()
    ]


def _place() -> tuple[int, int]:
    dist = sys.modules.get("torch.distributed")
    world = getattr(getattr(dist, "group", None), "WORLD", None)
    return (world.rank(), world.size()) if world is not None and world.size() > 1 else (-1, -1)
