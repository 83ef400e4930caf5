"""Makes a group's back end, on the best wires that its ranks have in common, and ends all of them at exit."""

from __future__ import annotations

import atexit
import collections
import dataclasses
import itertools
import os
import socket
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import horovod.torch as hvd
import torch.distributed as dist
from horovod.common import status
from horovod.torch._collectives.library import basics, mpi_lib
from horovod.torch_backend import deadlock, launcher, sockets
from horovod.torch_backend.meeting import Meeting

_LANES = 2  # for collectives, and for messages
_native = mpi_lib.backend
_numbers = itertools.count()
_subgroups: collections.Counter[tuple[int, ...]] = collections.Counter()  # by their ranks


@dataclasses.dataclass
class World:
    transports: dict[tuple[int, ...], str] = dataclasses.field(default_factory=dict)  # by a group's ranks
    mpi_rank: int | None = None  # once all ranks have begun to use MPI


world = World()


def connect(store: dist.Store, rank: int, ranks: Sequence[int], timeout: timedelta, is_default: bool = False) -> Any:
    """Takes this process's rank in the group, and the members' global ranks."""
    size = len(ranks)
    is_everyone = is_default or size == dist.get_world_size()
    status.start(basics.MPI_LIB_CTYPES)
    status.initialized(ranks[rank], size if is_default else dist.get_world_size())

    meeting = Meeting(store, rank, size, timeout)
    host = socket.gethostname().encode()
    wanted = size == 1 or (meeting.from_first(host) == host and os.environ.get("HOROVOD_SHARED_MEMORY") != "0")
    transport, wires = "shared memory", [_native.host_wires(meeting, wanted) for _ in range(_LANES)]
    if not all(wires):
        if is_everyone and meeting.all(world.mpi_rank is None and launcher.is_mpi_rank(ranks[rank], size)):
            _begin_mpi(size)
        if meeting.all(world.mpi_rank is not None):
            transport, wires = "MPI", [_mpi_wires(meeting) for _ in range(_LANES)]
        else:
            transport, wires = (
                "sockets",
                [_native.socket_wires(rank, each) for each in sockets.connect(meeting, _LANES)],
            )
    name = "the default group" if is_default else _name_of_subgroup(tuple(ranks))
    backend = _native.make(meeting, wires, transport == "shared memory", name, list(ranks))
    world.transports[tuple(ranks)] = transport
    deadlock.watch(os.getpid())
    # Again each time, so that it runs before the end of MPI, which hvd.init() may have registered since.
    atexit.unregister(_end)
    atexit.register(_end, os.getpid())
    return backend


def _begin_mpi(size: int) -> None:
    with launcher.horovod_running():
        if hvd.mpi_enabled() and hvd.size() == size:
            world.mpi_rank = _native.begin_mpi()


def _mpi_wires(meeting: Meeting) -> Any:
    mpi_ranks, numbers = zip(*meeting.gather([world.mpi_rank, next(_numbers)]), strict=True)
    return _native.mpi_wires(meeting.rank, mpi_ranks, numbers)


def _name_of_subgroup(ranks: tuple[int, ...]) -> str:
    _subgroups[ranks] += 1
    listed = ", ".join(map(str, ranks if len(ranks) <= 4 else [*ranks[:2], "...", ranks[-1]]))
    return f"{'the group' if _subgroups[ranks] == 1 else f'group {_subgroups[ranks]}'} of ranks {listed}"


def _end(process: int) -> None:
    if process != os.getpid():
        return
    has_failed = hasattr(sys, "last_value")  # an exception that nobody caught
    _native.close_all(has_failed)
    # The end of MPI waits for all ranks. One that has failed exits without it, so that the launcher ends the job.
    if world.mpi_rank is not None and not has_failed:
        basics.shutdown()  # first, or a rank that waits for this one in Horovod's own collectives would never come
        basics.MPI_LIB_CTYPES.horovod_end_mpi()
        _native.end_mpi()
