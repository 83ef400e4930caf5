import dataclasses
import os
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hvdkit.cli import options
from hvdkit.cli.output import show, show_table
from hvdkit.errors import InputError

if TYPE_CHECKING:
    from hvdkit.diagnose.doctor.summary import Summary

Python = Annotated[Path | None, Option(metavar="PATH", help="A Python or its environment. Default: python on PATH.")]
Launcher = Annotated[str | None, Option(metavar="COMMAND", help="Also start two ranks with this MPI launcher.")]
Timeout = Annotated[str, Option(metavar="SECONDS|5m", help="The time limit for each test program.")]


def doctor(
    python: Python = None, launcher: Launcher = None, timeout: Timeout = "120", json: options.Json = False
) -> None:
    """Find what is wrong with an installed Horovod, whoever built it.

    \b
    Examples:
      hvdkit doctor
      hvdkit doctor --python ~/envs/train --launcher 'srun --mpi=pmix --nodes=2'
    """
    from hvdkit.cli.findings import report
    from hvdkit.diagnose.doctor.examine import examine
    from hvdkit.diagnose.doctor.packages import missing_build
    from hvdkit.diagnose.doctor.summary import summarise
    from hvdkit.site.values import absolute

    if (limit := options.seconds(timeout, "--timeout", bare_unit="s")) > 86400:
        raise InputError("--timeout can be at most a day.")
    if environment := python or os.environ.get("VIRTUAL_ENV"):
        path = absolute(environment)
        if findings := [*missing_build(path.parents[1] if path.parent.name == "bin" else path)]:
            raise Exit(report(findings, json))
    named = python or shutil.which("python") or shutil.which("python3")
    if named is None:
        raise InputError("There is no python on PATH. Load Horovod's module, or name its interpreter with --python.")
    launcher_words = [] if launcher is None else _parse_launcher(launcher)
    examination = examine(options.interpreter(Path(named)), os.environ, launcher_words, limit)
    summary = examination.horovod and summarise(examination.horovod, examination.ranks)
    if summary and not json:
        _show_summary(summary)
    if_none = "No fault found." + (
        "" if launcher_words else " To test running ranks too, add --launcher with mpirun or srun."
    )
    raise Exit(report(examination.findings, json, if_none, dataclasses.asdict(summary) if summary else None))


def _parse_launcher(launcher: str) -> list[str]:
    program, *arguments = options.parsed(shlex.split, launcher, f"--launcher {launcher!r}") or [""]
    if not program or program.startswith("-"):
        raise InputError("--launcher needs a command, such as mpirun or 'srun --mpi=pmix'.")
    return [os.path.expanduser(program), *arguments]


def _show_summary(summary: "Summary") -> None:
    rows = [("Python", summary.python), ("Horovod", summary.horovod)]
    for extension in summary.extensions.values():
        built = f"built for {extension.built_for or 'an unrecorded version'} with {', '.join(extension.features)}"
        rows.append((extension.title, f"{extension.installed or 'installed'}; extension {built}"))
        rows += [("  MPI", extension.mpi)] if extension.mpi else []
        rows += [("  GPU", extension.gpu)] if extension.gpu else []
        rows += [("  NCCL", f"would load the plug-in {extension.nccl_plugin}")] if extension.nccl_plugin else []
        for rank in extension.ranks:
            cores = ",".join(map(str, rank["cores"])) if len(rank["cores"]) <= 8 else f"({len(rank['cores'])} in all)"
            place = f"of {rank['size']} on {rank['host']}, cores {cores} of {rank['host_cores']}"
            rows.append((f"  rank {rank['rank']}", f"{place}, {rank['thread_level'] or 'Gloo'}"))
    rows.append(("mpirun", summary.launcher or "none on PATH"))
    rows += [("Shell", summary.shell)] if summary.shell else []
    show_table(rows)
    show()
