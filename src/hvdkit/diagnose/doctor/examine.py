"""Runs all of `hvdkit doctor`'s checks, and orders their findings."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.diagnose.doctor import extensions, gpu, launch_settings, libraries, mpi, nccl, packages
from hvdkit.diagnose.doctor.crash import crash_findings
from hvdkit.diagnose.doctor.installed import PACKAGES, InstalledHorovod
from hvdkit.diagnose.doctor.packages import changed_files, hidden_build_packages
from hvdkit.diagnose.doctor.ranks import LauncherCommand, rank_faults
from hvdkit.diagnose.doctor.shell import shell_for
from hvdkit.diagnose.finding import Finding, has_fault, worst_first
from hvdkit.probe.extension import Rank
from hvdkit.probe.interpreter import Installation, probe_installation
from hvdkit.probe.mpi import DRIVER_LIBRARIES
from hvdkit.process import Environ

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examination:
    findings: list[Finding]
    horovod: InstalledHorovod | None = None  # None where there is no Horovod to describe
    ranks: dict[str, list[Rank]] = field(default_factory=dict)  # by framework


def examine(python: Path, env: Environ, launcher: list[str], timeout: float) -> Examination:
    shell = shell_for(python, env)
    found = probe_installation(python, PACKAGES, shell.env, timeout)
    if not isinstance(found, Installation):
        return Examination(crash_findings(f"Starting {python}", found.output, found.exit_code))
    horovod = InstalledHorovod(found, shell, timeout)
    if "horovod" not in found.packages:
        return Examination([extensions.no_horovod(horovod)])

    extension_faults = [*extensions.missing_extensions(horovod)]
    extension_faults += [fault for one in horovod.extensions for fault in extensions.framework_mismatches(horovod, one)]
    # The order matters: among findings of one severity, a cause must come before the faults that it would explain.
    findings = [
        *changed_files(horovod),
        *hidden_build_packages(python.parent.parent),
        *packages.shadowing_user_site(horovod, has_fault(extension_faults)),
        *extension_faults,
        *_library_faults(horovod),
    ]
    # If the wrong MPI loads, advice on that MPI's launcher would only mislead.
    wrong_mpi = has_fault(finding for finding in findings if finding.kind == "mpi-library-mix")
    findings += _mpi_setup_faults(horovod, check_launcher_on_path=not (launcher or wrong_mpi))
    ranks = {}
    for extension in horovod.extensions if launcher else []:
        # The compute nodes may have a GPU driver that this one lacks.
        missing = set(extension.trace.missing)
        loadable = extension.loads or (missing and missing <= set(DRIVER_LIBRARIES))
        if loadable and extension.framework.name != "mxnet":
            launcher_command = LauncherCommand.of(launcher)
            log.info(f"Starting {launcher_command.count} ranks of {extension.title}")
            loaded = launcher_command.run(horovod, extension)
            ranks[extension.framework.name] = loaded.ranks
            findings += rank_faults(horovod, extension, launcher_command, loaded)
    findings += [*packages.keras_3_faults(horovod), *packages.unauthenticated_store(horovod)]
    return Examination(_ordered(findings), horovod, ranks)


def _library_faults(horovod: InstalledHorovod) -> Iterator[Finding]:
    for find_faults in (
        mpi.mixed_mpis,
        libraries.loader_faults,
        libraries.linked_oneccl,
        gpu.gpu_faults,
        nccl.two_nccls,
        nccl.plugin_faults,
    ):
        for extension in horovod.extensions:
            yield from find_faults(horovod, extension)


def _mpi_setup_faults(horovod: InstalledHorovod, check_launcher_on_path: bool) -> Iterator[Finding]:
    # Each MPI is checked once, however many extensions load it.
    mpis = {}
    for extension in horovod.extensions:
        if (library := horovod.mpi_of(extension)) and library.text:
            mpis[library.path] = library, extension
    for library, extension in mpis.values():
        if check_launcher_on_path:
            yield from launch_settings.foreign_launcher(horovod, library)
        yield from mpi.other_mpi4py(horovod, library)
        yield from launch_settings.missing_variables(horovod, library, gpu.may_pass_gpu_buffers(extension))


def _ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Most severe first. A fault that several extensions share is reported once."""
    unique: dict[tuple[str, str], Finding] = {}
    for finding in worst_first(findings):
        unique.setdefault((finding.kind, finding.cause), finding)
    return list(unique.values())
