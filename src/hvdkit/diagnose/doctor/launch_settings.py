"""Whether this shell would start Horovod's MPI properly: the launcher on PATH, and the variables that the MPI needs."""

import shlex
from collections.abc import Iterator

from hvdkit.diagnose.doctor.installed import InstalledHorovod
from hvdkit.diagnose.doctor.mpi_library import MpiLibrary
from hvdkit.diagnose.doctor.shell import search_path
from hvdkit.diagnose.finding import Finding, Severity
from hvdkit.probe.launcher import probe_launcher
from hvdkit.site.families import Variable
from hvdkit.site.mpi import why_no_launcher
from hvdkit.site.schedulers.find import submit_command
from hvdkit.site.shell import is_on_system_path


def foreign_launcher(horovod: InstalledHorovod, mpi: MpiLibrary) -> Iterator[Finding]:
    launcher = horovod.launcher
    if launcher is None or mpi.row is None:
        return
    evidence = f"launcher: {launcher}\nHorovod: {mpi}"
    severity: Severity
    if launcher.failure:
        severity, evidence, cause = "error", launcher.failure, f"The launcher on PATH, {launcher.path}, doesn't start."
    elif launcher.pmi and not mpi.has_same_pmi_as(launcher):
        severity = "error"
        cause = "The launcher on PATH belongs to another MPI. Its ranks abort, or each trains alone as rank 0 of 1."
    elif launcher.pmi == "pmix" and not mpi.came_with(launcher):  # any version of Hydra will do
        severity, cause = "warning", "The launcher on PATH is from another release series of this MPI."
    else:
        return
    # The system's launcher is on every PATH. That is no fault if a job's modules may put the right one first, or if
    # only the scheduler starts this MPI.
    is_systems = is_on_system_path(launcher.path.parent)
    if is_systems and (not horovod.shell.complete or (submit_command() and _why_no_launcher(horovod, mpi))):
        severity = "note"
    yield Finding("launcher-mismatch", severity, evidence, cause, launcher_advice(horovod, mpi))


def launcher_advice(horovod: InstalledHorovod, mpi: MpiLibrary | None) -> str:
    if mpi is None or mpi.row is None:
        return "Use the launcher that came with Horovod's MPI."
    srun = f"srun --mpi={mpi.row.launch.pmi}"
    for path in sorted(mpi.prefix.glob("**/bin/mpiexec*" if (mpi.prefix / "intel64").is_dir() else "bin/mpiexec*")):
        if mpi.came_with(probe_launcher(path, horovod.env, horovod.timeout)):
            return f"Start the ranks with {shlex.quote(str(path))}, or under Slurm with `{srun}`."
    if submit_command() and (why := _why_no_launcher(horovod, mpi)):
        return f"Start the ranks with the scheduler, under Slurm with `{srun}`: {why}."
    return f"Load the module of {mpi.title} and use its launcher, or under Slurm `{srun}`."


def _why_no_launcher(horovod: InstalledHorovod, mpi: MpiLibrary) -> str | None:
    """Only a whole installation can tell: a bare library's launcher may just be somewhere else."""
    programs = mpi.prefix / "bin"
    return why_no_launcher(mpi.row, programs, horovod.env) if mpi.row and (programs / "mpicxx").exists() else None


def missing_variables(horovod: InstalledHorovod, mpi: MpiLibrary, gpu_buffers: bool) -> Iterator[Finding]:
    """The variables from recipes/mpis.yml that aren't set, in one finding for each kind of failure they prevent."""
    wanted = [row for row in (mpi.row.run_env if mpi.row else []) if gpu_buffers or row.when == "always"]
    wanted = [row for row in wanted if row.release in (None, mpi.version.partition(".")[0])]
    lacking = [(variable, fix) for variable in wanted if (fix := _export_command(horovod, mpi, variable))]
    for kind in dict.fromkeys(variable.without for variable, _ in lacking):
        group = [(variable, fix) for variable, fix in lacking if variable.without == kind]
        yield Finding(
            kind or "mpi-settings",
            "warning" if kind and horovod.shell.complete else "note",
            evidence="\n".join(
                f"{_describe_variable(horovod, variable.name)}: {variable.why}" for variable, _ in group
            ),
            cause=f"{mpi.title} {'needs' if kind else 'may need'} settings that this shell lacks.",
            fix="\n".join(fix for _, fix in group),
        )


def _describe_variable(horovod: InstalledHorovod, name: str) -> str:
    return f"{name}={horovod.env[name]}" if name in horovod.env else f"{name} is not set"


def _export_command(horovod: InstalledHorovod, mpi: MpiLibrary, variable: Variable) -> str | None:
    """The shell command that gives the variable the value that the MPI needs; None if it already has it."""
    name = variable.name
    if variable.folders:
        folders = [path.resolve() for folder in variable.folders if (path := mpi.prefix / folder).is_dir()]
        searched = search_path(horovod.env, name)
        if name == "LD_LIBRARY_PATH" and (horovod.python.program.parents[1] / "conda-meta").is_dir():
            searched.append(horovod.python.program.parents[1] / "lib")  # conda's Python has it as its RPATH
        if not folders or any(folder in searched for folder in folders):
            return None
        return f'export {name}={shlex.quote(":".join(map(str, reversed(folders))))}"${{{name}:+:${name}}}"'
    value, found = variable.value.format(prefix=mpi.prefix), horovod.env.get(name)
    # If nothing fails without the variable, then another value is the user's choice and no fault.
    if found == value or (found and not variable.without):
        return None
    return f"export {name}={shlex.quote(value)}"
