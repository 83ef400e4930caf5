"""Lets a rank say where it is and where its time goes. `hvdkit explain --job` is the reader."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
import warnings

from horovod.common.status import on_request, profile
from horovod.common.status.core import Core


def start(library: ctypes.CDLL) -> None:
    """Called as hvd.init() begins, so that a rank that hangs in there can answer too."""
    if os.environ.get("HOROVOD_PROFILE"):
        library.horovod_set_profiling(True)
    core_of_process().attach(library)


def initialized(rank: int, size: int) -> None:
    """The threads can't ask the library for these: that would race with a shutdown and a second hvd.init()."""
    core_of_process().rank_and_size = rank, size


def core_of_process() -> Core:
    """Starts the threads, once in each process: a forked child doesn't have its parent's."""
    core = _core_that_answers(os.getpid())
    if (folder := os.environ.get("HOROVOD_PROFILE")) and not core.is_recorded:
        core.is_recorded = True
        profile.Recorder(core, os.path.abspath(folder)).start()
    return core


@functools.lru_cache(maxsize=None)  # noqa: UP033  (Python 3.8 has no functools.cache)
def _core_that_answers(pid: int) -> Core:
    core = Core()
    if os.environ.get("HOROVOD_STATUS") != "0":
        try:
            listener = on_request.listen()
        except OSError as error:
            warnings.warn(f"This rank won't be able to report where it hangs: {error}", stacklevel=1)
        else:
            threading.Thread(target=on_request.serve, args=(listener, core), name="horovod-status", daemon=True).start()
    return core
