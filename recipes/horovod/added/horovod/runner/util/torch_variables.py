"""Gives each rank the variables that torch.distributed reads, as torchrun does.

`hvdkit job` writes the same commands into its scripts, and loads this file alone, so it imports nothing of Horovod.
"""

from __future__ import annotations

import functools

# Where launchers put a rank's number, its number on its host, and the count of ranks there.
GLOO = [("HOROVOD_RANK", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE")]
MPI = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("PALS_RANKID", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
]

# A Python program that prints a free port, and keeps it until its standard input ends. The kernel gives a port that is
# bound to nobody who asks for any. But as nothing listens on it, PyTorch's store, which names it, can still have it.
PORT_KEEPER = (
    "import os, socket as s; k = s.socket(); k.setsockopt(s.SOL_SOCKET, s.SO_REUSEADDR, 1); k.bind((str(), 0)); "
    'k.set_inheritable(True); print(k.getsockname()[1], flush=True); os.execlp("cat", "cat")'
)


def rank_commands(launchers: list[tuple[str, ...]], local_size: int | None = None, is_task: bool = False) -> list[str]:
    """Shell commands that end by running their arguments. `is_task` says that the scheduler itself starts the ranks."""
    rank, local_rank = _first_of(launchers, 0), _first_of(launchers, 1)
    return [
        # Launchers also look for a program in the current folder.
        'command -v "$1" >/dev/null || [ ! -e "$1" ] || set -- "./$@"',
        f"export RANK={rank} LOCAL_RANK={local_rank} LOCAL_WORLD_SIZE={local_size or _first_of(launchers, 2)}",
        '[ -n "$RANK" ] && [ -n "$LOCAL_RANK" ] || { unset RANK LOCAL_RANK LOCAL_WORLD_SIZE WORLD_SIZE; exec "$@"; }',
        # By these a rank can tell that it has ended up alone, and whether it was meant to.
        "export HOROVOD_LAUNCHED_AS=$RANK/$WORLD_SIZE",
        'export HOROVOD_LAUNCHED_WITH="$(printf "%.500s\\n" "$PWD" "$1" "$2" "$3" "$4" "$5" "$6")"',
        # Only with a run's id does Lightning believe RANK over Slurm's variables, which here are the launcher's own.
        "export GROUP_RANK=$((RANK / LOCAL_WORLD_SIZE))" + ("" if is_task else " TORCHELASTIC_RUN_ID=$MASTER_PORT"),
        # Without a GPU, Accelerate and Trainer ignore the other ranks unless they are told this.
        "[ $WORLD_SIZE = 1 ] || [ -e /dev/nvidiactl ] || [ -e /dev/kfd ] || "
        'export ACCELERATE_USE_CPU="${ACCELERATE_USE_CPU:-true}"',
        'exec "$@"',
    ]


def _first_of(launchers: list[tuple[str, ...]], column: int) -> str:
    names = [row[column] for row in launchers]
    return functools.reduce(lambda others, name: f"${{{name}:-{others}}}", reversed(names[:-1]), f"${names[-1]}")
