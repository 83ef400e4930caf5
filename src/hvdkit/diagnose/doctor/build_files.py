"""Faults of an hvdkit build: its files have changed, it is gone, or an environment on top hides its packages."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from hvdkit.diagnose.doctor.build_commands import rebuild_command
from hvdkit.diagnose.doctor.installed import InstalledHorovod
from hvdkit.diagnose.finding import Finding
from hvdkit.probe.checksums import describe_damage, read_checksums
from hvdkit.probe.virtual_environment import PINS_NAME, hidden_packages, read_extended


def changed_files(horovod: InstalledHorovod) -> Iterator[Finding]:
    """The loaded module's checksums count if they are those of this Horovod, as in a user's own environment."""
    if not (build := horovod.shell.build or horovod.shell.loaded_build):
        return
    checksums, package = read_checksums(build), horovod.package_folder.resolve()
    if any(path.parent.resolve() == package for path in checksums) and (found := describe_damage(checksums)):
        cause = "Files of this build have changed since it was made."
        fix = f"Restore them, or build Horovod again:\n{rebuild_command(horovod)}"
        yield Finding("damaged-build", "error", found, cause, fix)


def missing_build(folder: Path) -> Iterator[Finding]:
    """The environment's Python is a link into the build, so nothing else can be examined then."""
    record = read_extended(folder)
    if record and record.build_is_gone:
        yield Finding(
            "worker-environment",
            "error",
            evidence=f"{folder} lies on top of {record.build_folder}, which doesn't exist",
            cause=f"The build under this environment, {record.build}, has been removed, or isn't mounted here.",
            fix=record.how_to_remake(folder),
        )


def hidden_build_packages(folder: Path) -> Iterator[Finding]:
    """pip is held to the build's versions there, but uv and other installers aren't."""
    pins = folder / PINS_NAME
    if not (read_extended(folder) and pins.is_file()):
        return
    in_build = {line.partition("==")[0] for line in pins.read_text(encoding="utf-8").splitlines() if "==" in line}
    if hidden := hidden_packages(folder, in_build):
        yield Finding(
            "framework-mismatch",
            "error",
            evidence=f"{folder} has its own {', '.join(hidden)}",
            cause="Packages in this environment hide those of the build, which Horovod was compiled against.",
            fix=shlex.join([str(folder / "bin/python"), "-m", "pip", "uninstall", *hidden]),
        )
