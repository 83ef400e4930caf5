"""Two PyTorch ranks observe the background loop under several settings. Rank 0 writes what it saw to argv[1]."""

import contextlib
import ctypes
import json
import os
import sys
import time
from pathlib import Path
from unittest import mock

import horovod.torch as hvd
import torch

OUTPUT = Path(sys.argv[1])
RANK = int(os.environ["OMPI_COMM_WORLD_RANK"])
SETTINGS = {
    "nothing": {},
    "off": {"HOROVOD_EVENT_LOOP": "0"},
    "on": {"HOROVOD_EVENT_LOOP": "1"},
    "misspelt": {"HOROVOD_EVENT_LOOP": "no"},
    "cycle time": {"HOROVOD_CYCLE_TIME": "3"},
    "on, with a cycle time": {"HOROVOD_EVENT_LOOP": "1", "HOROVOD_CYCLE_TIME": "3"},
    "off on the other rank": {"HOROVOD_EVENT_LOOP": str(1 - RANK)},
}
BEGINNINGS = {  # each begins a cycle with another collective
    "cache": {"HOROVOD_CACHE_CAPACITY": "1024"},
    "no cache": {"HOROVOD_CACHE_CAPACITY": "0"},
    "dynamic process sets": {"HOROVOD_CACHE_CAPACITY": "1024", "HOROVOD_DYNAMIC_PROCESS_SETS": "1"},
}
library = hvd.mpi_ops._basics.MPI_LIB_CTYPES


@contextlib.contextmanager
def running(variables):
    with mock.patch.dict(os.environ, variables):
        hvd.init()
        yield
        hvd.barrier()
        hvd.shutdown()


def uses_event_loop(variables):
    with running(variables):
        library.horovod_event_loop_enabled.restype = ctypes.c_bool
        return library.horovod_event_loop_enabled()


def share_while_waiting(variables, wait):
    with running(variables):
        hvd.barrier()
        start, cpu_start = time.monotonic(), time.process_time()
        time.sleep(RANK)
        wait()
        return (time.process_time() - cpu_start) / (time.monotonic() - start)


def cycles_a_second_when_idle():
    timeline = OUTPUT.with_name("timeline.json")
    start = time.monotonic()
    with running({"HOROVOD_TIMELINE": str(timeline), "HOROVOD_TIMELINE_MARK_CYCLES": "1"}):
        time.sleep(1.5)
    return RANK or timeline.read_text().count("CYCLE_START") / (time.monotonic() - start)


def exit_code_of_a_forked_child():
    with running({}):
        time.sleep(0.05)  # until the background thread sleeps
        if (child := os.fork()) == 0:
            ctypes.CDLL(None).exit(7)  # unlike os._exit, this runs C++'s destructors
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def gathers_on_one_core():
    """Whether a large sum waits until it is needed. Gathering ends after a second, so a slower run can't tell."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(cores)[RANK % len(cores)]})
    with running({}):
        values = torch.ones(10 << 20)
        start = time.monotonic()
        hvd.barrier()
        handle = hvd.allreduce_async_(values, op=hvd.Sum)
        time.sleep(0.3)
        has_waited = values[0].item() == 1 or time.monotonic() - start > 0.9
        total = hvd.synchronize(handle).min().item()
    os.sched_setaffinity(0, cores)
    return {"waited": has_waited, "sum": total}


def allreduce():
    hvd.allreduce(torch.ones(1))


if __name__ == "__main__":
    seen = {
        "event loop": {name: uses_event_loop(variables) for name, variables in SETTINGS.items()},
        "share": {name: share_while_waiting(variables, allreduce) for name, variables in BEGINNINGS.items()},
        "share in join": share_while_waiting(BEGINNINGS["cache"], hvd.join),
        "idle cycles": cycles_a_second_when_idle(),
        "one core": gathers_on_one_core(),
        "child": exit_code_of_a_forked_child(),
    }
    # Last, because the autotuner stays on after a shutdown.
    seen["event loop"]["autotuning"] = uses_event_loop({"HOROVOD_AUTOTUNE": "1"})
    if RANK == 0:
        OUTPUT.write_text(json.dumps(seen))
