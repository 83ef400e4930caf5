"""Ranks that train without the others: by mistake, which stops them, or because their script means them to."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import sys
import traceback

import torch.distributed as dist
from horovod.common import status
from horovod.common.replica_guard import VARIABLE, ReplicaError
from horovod.torch_backend import internals

# RANK is not among these: every script for torch.distributed reads it.
_TELLS_RANKS_APART = re.compile(
    r"SLURM_(PROC|NODE|LOCAL)ID|SLURMD_NODENAME|(PMIX?|COMM_WORLD|HOROVOD)(_LOCAL)?_RANK|RANKID|\$\{?(GROUP_)?RANK\b"
    r"|\b(hvd|horovod\.\w+)\.(local_|cross_)?rank\(|mpi4py"
)
_SCRIPT_CHARACTERS_READ = 1 << 20


class Watch:
    def __init__(self, rank: int, size: int) -> None:
        self._rank, self._size = rank, size
        self._port = os.environ.get("MASTER_PORT")
        self._is_kept_apart = False
        internals.before_rendezvous(self._group_of_one)
        internals.after_first_step(self._judge)

    def _group_of_one(self) -> internals.Rendezvous | None:
        """A Horovod script may use Accelerate or Trainer on one rank, where they would wait for the others for ever."""
        if _uses_horovod() and _called_by("accelerate.state") and os.environ.get("MASTER_PORT") == self._port:
            self._is_kept_apart = True
            return dist.HashStore(), 0, 1
        return None

    def _judge(self) -> None:
        mode = os.environ.get(VARIABLE) or "stop"
        if mode == "0" or "LOCAL_RANK" not in os.environ:
            return
        # Only the other ranks can tell whether more than the first rank of a Horovod script has come this way.
        if _uses_horovod() and (self._rank == 0 or _has_distributed_optimizer()):
            return
        alone = f"Horovod: rank {self._rank} of {self._size} on {socket.gethostname()} trains alone"
        cure = self._cure()
        if cure and mode == "stop" and (self._is_kept_apart or not _tells_ranks_apart()):
            raise ReplicaError(f"{alone}. {cure} If the ranks are meant to train apart, set {VARIABLE}=0.")
        if cure or not (_world_size() > 1 or _uses_horovod() or "mpi4py.MPI" in sys.modules):
            print(f"{alone}: it has taken a step, but not joined the other ranks. {cure}".strip(), file=sys.stderr)

    def _cure(self) -> str:
        """For a launcher or library that is there to join the ranks, and has not."""
        if self._is_kept_apart:
            return "After hvd.init(), call torch.distributed.init_process_group() before Accelerate or Trainer starts."
        if os.environ.get("GROUP_WORLD_SIZE") == "1":
            return (
                "Each rank has started a torchrun or `accelerate launch` of its own. Put `python` in its place, "
                "or give it to `hvdkit job` itself, outside any shell script."
            )
        if internals.ranks_of_lightning() == 1:
            devices = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
            return f"Give Lightning devices={devices}, num_nodes={self._size // devices}."
        if _called_by("accelerate.optimizer") and sys.modules["accelerate"].PartialState().num_processes == 1:
            return (
                "In a shell script, put `python` in place of `accelerate launch`. "
                "To train on CPUs, set ACCELERATE_USE_CPU=true."
            )
        return ""


def watch() -> None:
    if place := re.fullmatch(r"(\d+)/(?!1$)(\d+)", os.environ.get("HOROVOD_LAUNCHED_AS", "")):
        Watch(int(place[1]), int(place[2]))


def _world_size() -> int:
    return int(dist.get_world_size()) if dist.is_initialized() else 1


def _uses_horovod() -> bool:
    """Whether the script has called hvd.init(), which the back end does too."""
    return status.core_of_process().rank_and_size[1] > 1 and "horovod.torch_backend.connect" not in sys.modules


def _has_distributed_optimizer() -> bool:
    beside_ddp = sys.modules.get("horovod.torch._beside_ddp")
    return bool(beside_ddp and beside_ddp.optimizers)


def _called_by(module: str) -> bool:
    return any(frame.f_globals.get("__name__") == module for frame, _ in traceback.walk_stack(sys._getframe()))


def _tells_ranks_apart() -> bool:
    """Whether the rank's command, a script that it names, or the main program asks which rank this is."""
    folder, *texts = os.environ.get("HOROVOD_LAUNCHED_WITH", "").split("\n")
    main = getattr(sys.modules["__main__"], "__file__", None) or ""
    for path in [main, *(os.path.join(folder, word) for word in texts)]:
        if os.path.isfile(path):
            with contextlib.suppress(OSError, UnicodeError), open(path, encoding="utf-8") as script:
                texts.append(re.sub(r"(?m)^\s*#.*", "", script.read(_SCRIPT_CHARACTERS_READ)))
    return any(map(_TELLS_RANKS_APART.search, texts))
