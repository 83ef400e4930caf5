"""What a rank knows about itself: the counters of activity.cc, and the stack of the thread that trains."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any

_MICROSECOND = 1e-6


class Core:
    def __init__(self) -> None:
        self.library: ctypes.CDLL | None = None
        self.rank_and_size = -1, -1  # until Horovod is initialised
        self.of_torch: Callable[[], dict[str, Any]] | None = None  # the activity of PyTorch's own back ends
        self.is_recorded = False
        self._thread = threading.get_ident()

    def attach(self, library: ctypes.CDLL) -> None:
        if self.library is None:
            self._thread = threading.get_ident()  # the one that calls hvd.init()
        self.library = library

    def activity(self) -> dict[str, Any]:
        own = self.own_activity()
        if self.of_torch:
            other = self.of_torch()
            own.update({key: own[key] + other[key] for key in ("finished", "unfinished")})
            if own["rank"] < 0:
                own.update(rank=other["rank"], size=other["size"])
            if not any(own["seconds"].values()):
                own.update(seconds=other["seconds"], bytes=0)
        return own

    def own_activity(self) -> dict[str, Any]:
        rank, size = self.rank_and_size
        if self.library is None:
            return {"rank": rank, "size": size, "finished": 0, "unfinished": [], "used_gpu": False, "seconds": {}}
        read = self.library.horovod_activity
        read.restype = ctypes.c_char_p
        counters, *operations = read().decode(errors="replace").split("\n")
        finished, moved, used_gpu, *times = map(int, counters.split())
        return {
            "rank": rank,
            "size": size,
            "finished": finished,
            "unfinished": [_operation(line) for line in operations],
            "bytes": moved,
            "used_gpu": bool(used_gpu),
            "seconds": {
                "outside": times[0] * _MICROSECOND,
                "waiting": times[1] * _MICROSECOND,
                "communicating": times[2] * _MICROSECOND,
            },
        }

    def stack(self) -> list[tuple[str, int, str]]:
        """The file, line and function of each frame, the innermost first."""
        frames = sys._current_frames()
        frame = frames.get(self._thread) or frames.get(threading.main_thread().ident or 0)
        # It holds this call's own frame. Left to the garbage collector, that cycle would keep tensors alive.
        del frames
        stack = []
        while frame is not None:
            stack.append((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name))
            frame = frame.f_back
        return stack


def _operation(line: str) -> dict[str, Any]:
    kind, started, age, name = line.split(" ", 3)
    return {"kind": kind.lower(), "name": name, "started": started == "1", "seconds": int(age) * _MICROSECOND}
