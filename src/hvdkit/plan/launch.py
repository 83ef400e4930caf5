"""How ranks are started."""

import os

from hvdkit.site.model import Overrides
from hvdkit.site.mpi import Mpi


def launch_alone(mpi: Mpi, entry: Overrides) -> list[str]:
    """The words to which `-n 2 PROGRAM` can be added on this host."""
    if entry.launcher:
        return [*entry.launcher, *entry.launcher_options]
    program, *options = mpi.row.launch.alone
    own = mpi.wrapper.parent / program
    as_root = mpi.row.launch.as_root if os.geteuid() == 0 else []
    return [str(own) if own.exists() else program, *options, *as_root]
