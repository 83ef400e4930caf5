"""How ranks are started: alone on one host, by the scheduler's own launcher, or by the MPI's across a job's nodes.

A launch line is a list of words in which {nodes}, {ranks}, {ranks_per_node} and {cores_per_rank} are still open,
because one job of the checks launches at several sizes. A `$VARIABLE` in a word is expanded in the job.
"""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.publish import quoting
from hvdkit.record import Record
from hvdkit.settings import Setting, default
from hvdkit.site.model import Overrides
from hvdkit.site.mpi import Mpi
from hvdkit.site.schedulers.find import schedulers
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.table import SchedulerLauncher
from hvdkit.site.shell import is_on_system_path

log = logging.getLogger(__name__)

_SIZE = re.compile(r"\{(nodes|ranks|ranks_per_node|cores_per_rank)\}")
_VARIABLE = re.compile(r"(\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\}))", re.ASCII)
_NAMES_HOSTS = re.compile(r"--?(hostfile|machinefile|host|H)\b")
_BINDS = re.compile(r"--?(bind-to|binding|cpu-bind|cpu-set|cpu-list|rankfile)\b|.*:PE=", re.IGNORECASE)


class Placement(Record):
    """What each rank sees to before it starts, where the MPI's own launcher can't."""

    local_rank: str | None  # the variable by which it takes its share of the cores
    gpus: bool  # whether it makes sure of its own node's GPUs

    @property
    def words(self) -> list[str]:
        """They follow the launch line. The job's first commands set the variable."""
        return ["bash", "--norc", "-pc", "$take_place", "rank", "{ranks_per_node}", "{cores_per_rank}"]


def launch_alone(mpi: Mpi, entry: Overrides) -> list[str]:
    """The words to which `-n 2 PROGRAM` can be added on this host; none where only a job can start ranks."""
    # A launcher that wants a job's sizes or variables is meant for jobs.
    line = " ".join(entry.launcher + entry.launcher_options)
    if entry.launcher and not _SIZE.search(line) and not _VARIABLE.search(line):
        return [*entry.launcher, *entry.launcher_options]
    return [] if mpi.why_no_launcher else _own_launcher(mpi, mpi.row.launch.alone)


def launch_line(
    mpi: Mpi,
    scheduler: Scheduler,
    site: Overrides,
    *,
    pmi: str | None,
    bind: bool,
    variables: Iterable[str],
    label: bool = False,
) -> list[str]:
    """`bind` says that each rank's share of cores is known; `variables` are those that the ranks need.

    With no `pmi`, a scheduler's launcher that needs one gives way to the MPI's own. With `label`, each line of output
    says which rank wrote it; but nothing is added to a site's own launcher, whose options aren't known.
    """
    launch = mpi.row.launch
    if site.launcher:
        words = [*site.launcher, *site.launcher_options]
        return words if "{ranks}" in " ".join(words) else [*words, "-n", "{ranks}"]
    if scheduler.is_local:
        labelling = launch.label if label and not mpi.why_no_launcher else []
        return [*_on_this_host(mpi, site), *labelling, *site.launcher_options, "-n", "{ranks}"]
    if own := _schedulers_launcher(scheduler, pmi):
        words = [*own.words, *(own.bound if bind else own.unbound), *own.last, *(own.label if label else [])]
        return [*(word.replace("{pmi}", pmi or "") for word in words), *site.launcher_options]
    words = _own_launcher(mpi, launch.across_nodes)
    words += launch.label if label else []
    if launch.hosts_file and scheduler.hosts_file and not any(map(_NAMES_HOSTS.match, site.launcher_options)):
        words += [launch.hosts_file, f"${scheduler.hosts_file}"]
    forwarded = [word for name in dict.fromkeys(variables) if launch.forward for word in (launch.forward, name)]
    return [*words, *forwarded, *site.launcher_options, "-n", "{ranks}"]


def placement_for(
    mpi: Mpi, scheduler: Scheduler, site: Overrides, *, pmi: str | None, bind: bool, gpus: bool
) -> Placement | None:
    """None where the line is a scheduler's or the site's, or leaves a rank nothing to do."""
    if site.launcher or scheduler.is_local or _schedulers_launcher(scheduler, pmi):
        return None
    local_rank = mpi.row.launch.local_rank if bind and not any(map(_BINDS.match, site.launcher_options)) else None
    return Placement(local_rank=local_rank, gpus=gpus) if local_rank or gpus else None


def as_shell_line(launcher: list[str]) -> str:
    """Variables are expanded, each within its word. Nothing else is, nor a `$` in the path of a file that exists."""

    def quoted(word: str) -> str:
        parts = [word] if os.path.exists(word) else _VARIABLE.split(word)
        pieces = [f'"{part}"' if index % 2 else quoting.bash(part) for index, part in enumerate(parts) if part]
        return "".join(pieces) or "''"

    return " ".join(map(quoted, launcher))


def with_sizes(words: list[str], **sizes: int) -> list[str]:
    return [_SIZE.sub(lambda match: str(sizes[match[1]]), word) for word in words]


def _schedulers_launcher(scheduler: Scheduler, pmi: str | None) -> SchedulerLauncher | None:
    return scheduler.launcher if pmi or not scheduler.launcher_needs_a_pmi else None


def _on_this_host(mpi: Mpi, site: Overrides) -> list[str]:
    if not mpi.why_no_launcher:
        return _own_launcher(mpi, mpi.row.launch.alone)
    for scheduler in schedulers():  # inside an allocation, srun submits nothing
        if scheduler.launcher and scheduler.launcher_needs_a_pmi and scheduler.job_variable in os.environ:
            unsized = [word for word in scheduler.launcher.words if not _SIZE.search(word)]
            return [word.replace("{pmi}", site.pmi or mpi.row.launch.pmi) for word in unsized]
    raise InputError(
        f"Ranks can't start on this host: {mpi.why_no_launcher}. Run this where the scheduler takes jobs, "
        f"or give the command that starts ranks as `launcher` under [mpi.{mpi.name}] in the site file."
    )


def _own_launcher(mpi: Mpi, words: list[str]) -> list[str]:
    program, *options = words
    own = mpi.wrapper.parent / program
    options += mpi.row.launch.as_root if os.geteuid() == 0 else []
    options += mpi.row.launch.in_system_folder if is_on_system_path(own.parent) else []
    return [str(own) if own.exists() else program, *options]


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
