"""What the launcher has made of this process, and how its ranks find each other when no variable tells them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import socket
from collections.abc import Iterator
from datetime import timedelta

import horovod.torch as hvd
import torch
import torch.distributed as dist
from horovod.torch_backend import sockets

# The variables for a rank and for their number. Those of mpirun come first, as it may run inside a step of srun.
_MPI_LAUNCHERS = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", "JSM_NAMESPACE_SIZE"),
    ("PALS_RANKID", "WORLD_SIZE"),
]
_SIZES = ["HOROVOD_SIZE", *(size for _, size in _MPI_LAUNCHERS)]


def is_mpi_rank(rank: int, size: int) -> bool:
    """Whether MPI, once started, will give this process that place. A rank's children inherit its variables."""
    is_child = multiprocessing.parent_process() is not None or "TORCHELASTIC_RESTART_COUNT" in os.environ
    if is_child or not hvd.mpi_built() or os.environ.get("HOROVOD_CONTROLLER", "").lower() == "gloo":
        return False
    places = ([os.environ.get(name) for name in names] for names in _MPI_LAUNCHERS)
    return next(filter(all, places), None) == [str(rank), str(size)]


@contextlib.contextmanager
def horovod_running() -> Iterator[None]:
    """Leaves Horovod as it was, so that a later hvd.init() gets its arguments. MPI stays up."""
    was_running = hvd.is_initialized()
    if not was_running:
        hvd.init()
    try:
        yield
    finally:
        if not was_running:
            hvd.shutdown()


def find_ranks(rank: int, size: int, timeout: timedelta) -> tuple[dist.Store, int, int]:
    """Takes the script's rank and size, or -1. The first rank serves PyTorch's usual store, on a port that is free."""
    with horovod_running():
        started = next(filter(None, map(os.environ.get, _SIZES)), "1")
        if hvd.size() == 1 and started != "1":
            raise RuntimeError(
                f"Horovod's back end would run alone in each of the {started} processes that were started, as MPI "
                "hasn't connected them. Launch them as `hvdkit job` does, with this build's mpirun or srun's --mpi."
            )
        if rank not in (-1, hvd.rank()) or size not in (-1, hvd.size()):
            raise ValueError(
                f"The launcher made this process rank {hvd.rank()} of {hvd.size()}, not rank {rank} of {size}. "
                "For other ranks, set MASTER_ADDR and MASTER_PORT or give an init_method."
            )
        rank, size = hvd.rank(), hvd.size()
        store, place = _serve(size, hvd.local_size() == size, timeout) if rank == 0 else (None, None)
        host, port = hvd.broadcast_object(place, name="torch.distributed's store")
        store = store or dist.TCPStore(host, port, size, timeout=timeout)
        hvd.barrier()  # the first rank's shutdown would fail a broadcast that is still under way
    return store, rank, size


def _serve(size: int, on_one_host: bool, timeout: timedelta) -> tuple[dist.Store, tuple[str, int]]:
    listener = sockets.listen(on_one_host)
    host, port = "127.0.0.1" if on_one_host else socket.gethostname(), listener.getsockname()[1]
    options = {"master_listen_fd": listener.detach(), "use_libuv": torch.__version__ >= "2.11"}  # or it takes no socket
    return dist.TCPStore("127.0.0.1", port, size, True, timeout, wait_for_workers=False, **options), (host, port)
