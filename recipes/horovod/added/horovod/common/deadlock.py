"""Tells the core when no thread of this rank can start another collective. loop/deadlock.h has the rest.

In doubt a thread counts as busy. One that sleeps, or waits with a timeout, may wake by itself and so is busy too.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from time import sleep
from types import FrameType
from typing import NamedTuple

LOOK_SECONDS = 0.5
_EQUAL_LOOKS = 4
# Of a core. TensorFlow's and CUDA's housekeeping threads wake now and then.
_IDLE_SHARE = 0.01

# Threads that start in these modules serve a library, and never run the script's code.
_HOUSEKEEPERS = (
    "horovod.common.",
    "horovod.runner.",
    "horovod.spark.task._parent_process_monitor",
    "horovod.torch_backend.",
    "multiprocessing.queues.",
    "multiprocessing.resource_sharer.",
    "rich.live.",
    "tensorboard.",
    "tensorboardX.",
    "torch._inductor.",
    "torch.utils.data._utils.pin_memory.",
    "tqdm.",
    "wandb.",
)
# Without a timeout, only another thread can end these.
_WAITS_FOR_PYTHON = {
    "concurrent.futures.thread._worker",
    "threading._shutdown",
    "threading._wait_for_tstate_lock",
    "threading.join",
    "threading.wait",
}
# These last for as long as the framework's own threads have work, or an operation of Horovod's is pending.
_WAITS_FOR_FRAMEWORK = (
    "tensorflow.python.client.session._call_tf_sessionrun",
    "tensorflow.python.eager.execute.quick_execute",
    "torch.autograd.graph._engine_run_backward",
)


class _Look(NamedTuple):
    progress: int
    sleepers: dict[int, int]  # CPU time by thread. It stands still unless they are handing work to each other.
    framework_nanoseconds: int


def is_wanted() -> bool:
    return os.environ.get("HOROVOD_STALL_CHECK_DISABLE", "0") in ("", "0")


def watch(library: ctypes.CDLL) -> None:
    if is_wanted():
        _start(library, os.getpid())


@functools.cache
def _start(library: ctypes.CDLL, pid: int) -> None:
    """Once in each process: a forked child doesn't have its parent's thread."""
    library.horovod_progress_of_waiting.restype = ctypes.c_int64
    library.horovod_report_blocked.argtypes = [ctypes.c_int64]
    threading.Thread(target=_keep_looking, args=(library,), name="horovod-deadlock", daemon=True).start()


def _keep_looking(library: ctypes.CDLL) -> None:
    for progress in standstills(library, library.horovod_progress_of_waiting):
        library.horovod_report_blocked(progress)


def standstills(
    library: ctypes.CDLL, read_progress: Callable[[], int], waits_in_backend: Callable[[int], bool] | None = None
) -> Iterator[int]:
    """After each look, the progress at which all threads are blocked, or -1."""
    library.horovod_thread_waits.argtypes = [ctypes.c_uint64]
    library.horovod_is_resting_call.argtypes = [ctypes.c_long]
    library.horovod_thread_waits.restype = library.horovod_is_resting_call.restype = ctypes.c_bool
    looks: collections.deque[_Look | None] = collections.deque([None], maxlen=_EQUAL_LOOKS)
    progress = -1
    while True:
        sleep(LOOK_SECONDS)
        before, progress = progress, read_progress()
        try:
            looks.append(_look(library, progress, waits_in_backend) if progress == before != -1 else None)
        except OSError:  # a thread has just ended, or /proc doesn't tell
            looks.append(None)
        yield progress if _nothing_happened(list(looks)) else -1


def _nothing_happened(looks: list[_Look | None]) -> bool:
    first, last = looks[0], looks[-1]
    if not (first and last and all(look and look[:2] == first[:2] for look in looks)):
        return False
    used = abs(last.framework_nanoseconds - first.framework_nanoseconds) / 1e9
    return used <= _IDLE_SHARE * LOOK_SECONDS * (len(looks) - 1)


def _look(library: ctypes.CDLL, progress: int, waits_in_backend: Callable[[int], bool] | None) -> _Look | None:
    """None unless a thread waits for Horovod, and all the others are blocked."""
    if signal.getitimer(signal.ITIMER_REAL)[0]:  # the alarm's handler may wake a thread
        return None
    native_ids = {thread.ident: thread.native_id for thread in threading.enumerate()}
    sleepers, housekeepers, in_horovod, in_framework = {}, set(), False, False
    for ident, frame in sys._current_frames().items():
        native_id, place = native_ids.get(ident), _place(frame)
        if library.horovod_thread_waits(ident) or (waits_in_backend and waits_in_backend(ident)):
            in_horovod = True
        elif native_id is None:  # such as a thread of TensorFlow's, in a tf.py_function
            return None
        elif ident != threading.main_thread().ident and _entry_point(frame).startswith(_HOUSEKEEPERS):
            housekeepers.add(native_id)
        elif _is_running(native_id):
            return None
        elif place in _WAITS_FOR_FRAMEWORK or _is_in_eager_collective(frame):
            sleepers[native_id], in_framework = _cpu_nanoseconds(native_id), True
            # Only PyTorch tells when it waits, and not for the futures of torch.distributed.
            in_horovod |= bool(waits_in_backend) or not place.startswith("torch.")
        elif place in _WAITS_FOR_PYTHON and frame.f_locals.get("timeout") in (None, -1):
            sleepers[native_id] = _cpu_nanoseconds(native_id)
        else:
            return None
    others = _framework_threads(library, housekeepers) if in_framework else []
    if not in_horovod or not all(_is_resting(library, native_id) for native_id in others):
        return None
    return _Look(progress, sleepers, sum(map(_cpu_nanoseconds, others)))


def _place(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def _entry_point(frame: FrameType) -> str:
    places = [_place(each) for each, _ in traceback.walk_stack(frame)]
    return next((place for place in reversed(places) if not place.startswith("threading.")), "")


def _is_in_eager_collective(frame: FrameType) -> bool:
    """TensorFlow generates a function for each of Horovod's operations."""
    return frame.f_code.co_name.startswith("horovod_") and "_execute" in frame.f_globals


def _framework_threads(library: ctypes.CDLL, housekeepers: set[int]) -> list[int]:
    """Most have no name, so this is every thread that isn't accounted for."""
    others = {int(name) for name in os.listdir("/proc/self/task")} - housekeepers
    ours = b"horovod\n", b"horovod-backend\n"
    return [each for each in others if _read(each, "comm") not in ours and not library.horovod_thread_waits(each)]


def _is_running(native_id: int) -> bool:
    return _read(native_id, "stat").rpartition(b")")[2].split()[0] != b"S"


def _is_resting(library: ctypes.CDLL, native_id: int) -> bool:
    call = _read(native_id, "syscall").split()[0]
    return call.isdigit() and bool(library.horovod_is_resting_call(int(call)))


def _cpu_nanoseconds(native_id: int) -> int:
    # Linux's clock for a thread. time.pthread_getcpuclockid() can crash on one that has ended.
    return time.clock_gettime_ns(~native_id << 3 | 6)


def _read(native_id: int, name: str) -> bytes:
    return Path(f"/proc/self/task/{native_id}/{name}").read_bytes()
