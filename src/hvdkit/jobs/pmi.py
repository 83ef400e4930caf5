"""Chooses the process management interface (PMI) through which srun introduces the ranks to each other."""

import logging
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.settings import Setting, default
from hvdkit.site.model import Overrides
from hvdkit.site.mpi import Mpi

log = logging.getLogger(__name__)


def choose_pmi(mpi: Mpi, site: Overrides, offered: list[str] | None) -> str | None:
    """None if Slurm has none that this MPI speaks, so that the MPI's own launcher must start the ranks."""
    launch = mpi.row.launch
    if site.pmi and offered is not None and site.pmi not in offered:
        log.warning(f"The site file's `pmi` is {site.pmi}, but `srun --mpi=list` shows only {', '.join(offered)}.")
    if offered is None or site.pmi or site.launcher or any(word.startswith("--mpi") for word in site.launcher_options):
        return site.pmi or launch.pmi
    spoken = [launch.pmi, *launch.other_pmis]
    for name in spoken:
        if name in offered:
            return name
        if versions := [each for each in offered if each.startswith(f"{name}_v")]:
            return max(versions)
    mismatch = f"{mpi.title} needs {' or '.join(spoken)}, but `srun --mpi=list` shows only {', '.join(offered)}"
    own_launcher = mpi.wrapper.parent / launch.across_nodes[0]
    if mpi.why_no_launcher or not own_launcher.exists() or own_launcher.resolve().name == "srun":
        raise InputError(
            f"{mismatch}, and the MPI has no launcher of its own. Set `pmi` or `launcher` in the site file."
        )
    log.info(f"{mismatch}, so jobs use {own_launcher}.")
    return None


def pmi_settings(mpi: Mpi, pmi: str | None, pmi2_library: Path | None) -> list[Setting]:
    variable = mpi.row.launch.pmi2_library
    if variable and pmi == "pmi2" and pmi2_library:
        return [default(variable, pmi2_library, "without it, older releases of the MPI run each rank alone under srun")]
    return []
