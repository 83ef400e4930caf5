"""A job as shell text: the whole script of `hvdkit job`, and the part that the checks' jobs share with it."""

import contextlib
import logging
import os
import re
import shlex
import shutil
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.jobs.directives import script_header
from hvdkit.jobs.job import Job
from hvdkit.jobs.launch import as_shell_line, with_sizes
from hvdkit.jobs.rank_command import rank_command
from hvdkit.jobs.request import INDEX
from hvdkit.jobs.scheduler_limits import warn_if_too_large
from hvdkit.jobs.staging import staged_program, staging_commands
from hvdkit.publish import quoting
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import render
from hvdkit.resources import load_from_recipes
from hvdkit.site.modules import module_command
from hvdkit.site.schedulers.find import schedulers
from hvdkit.site.schedulers.job_record import PROFILE_FOLDER_PREFIX

log = logging.getLogger(__name__)

TEMPLATES = Path(__file__).parent / "templates"
_LAUNCHERS = ("horovodrun", "mpirun", "mpiexec", "srun")
_SHELL = re.compile(r"(\S*/)?\b(ba|da|k|z)?sh")
# A trap, or an `exec` of a program outside a pipeline.
_SEES_TO_THE_SIGNAL = re.compile(r"(?m)^[^#\n]*USR1|^([^#\n]*[;&])?[ \t]*exec +(?![\d<>& ])(\\\n|[^|\n])*(?<!\\)$")
_SCRIPT_CHARACTERS_READ = 1 << 20
PROFILE_VARIABLE = "HOROVOD_PROFILE"
_MAX_REQUEUES = 20  # a program that never saves its work would otherwise run for ever
_SECONDS_TO_REQUEUE = 10
AS_RANK = '"${as_rank[@]}"'  # stands between the launcher and the command


def setup_commands(
    prefix: Prefix, manifest: Manifest, job: Job, module_name: str, environment: Path | None = None
) -> str:
    """Load the module, or source its activation file where there is no module system; then set the job's variables."""
    directives = " ".join(job.directives)
    return render(
        TEMPLATES / "job-setup.sh.j2",
        for_scheduler=[each.command for each in job.scheduler.setup if each.is_needed(directives)],
        module_command=module_command(),
        modulepath=prefix.modulepath,
        module_name=module_name,
        site_modules=manifest.plan.modules if manifest.is_site_module else [],
        activate=manifest.activate,
        environment=environment,
        variables=job.variables,
        placement=job.placement,
    ).strip()


def job_script(
    prefix: Prefix,
    manifest: Manifest,
    job: Job,
    nodes: int,
    seconds: int,
    words: list[str],
    archive: Path | None = None,
    *,
    environment: Path | None = None,
    pinned: bool = False,
) -> str:
    """With the build's `archive`, the job runs from a copy on each node's local disk.

    `environment` is a virtual environment on top of the build. A job that is not `pinned` loads the module's short
    name, which may have moved to another build by the time that the job starts.
    """
    command = rank_command(words)
    _check_command(command.words)
    warn_if_too_large(job, nodes, seconds)
    command.warn_of_what_is_left_out(nodes, job.layout.ranks_per_node)
    if not job.request.array and any(INDEX in word for word in command.words):
        log.warning(f"{INDEX} is filled in only with --array, so the command gets it as it stands.")
    quoted = [_word(each, job) for each in command.words]
    if archive and (staged := staged_program(manifest, command.words[command.program_at], environment)):
        quoted[command.program_at] = staged
    shielded = job.request.signal_seconds and _signal_would_end_a_shell(command.words[command.program_at :])
    launcher = as_shell_line(with_sizes(job.placing_launcher, **job.sizes(nodes)))
    launch = " ".join([launcher, *(['"${shield[@]}"'] if shielded else []), AS_RANK, *quoted])
    module_name = manifest.build if pinned or archive or environment else prefix.name_of(manifest)
    return render(
        TEMPLATES / "job.sh.j2",
        header=script_header(job, nodes, seconds),
        first_commands=job.submitting.script_start if job.submitting else [],
        setup=setup_commands(prefix, manifest, job, module_name, environment),
        profiling=profiling_commands(manifest, job) if job.request.profile else "",
        staging=staging_commands(manifest, job, nodes, archive) if archive else "",
        rank_variables=rank_variable_commands(
            job, nodes, [_word(each, job) for each in command.accelerate], command.local_rank_at
        ),
        shielded=shielded,
        launch=watched_launch(launch, job, seconds),
    )


def _word(word: str, job: Job) -> str:
    """Literal text, but for the task's index in a job array."""
    if not (job.request.array and job.submitting and INDEX in word):
        return quoting.bash(word)
    return f'"${job.submitting.index_variable}"'.join(part and quoting.bash(part) for part in word.split(INDEX))


def _check_command(command: list[str]) -> None:
    program = command[0]
    if program.startswith("-"):
        raise InputError(f"The command starts with {program!r}, which the launcher would take as its own option.")
    if re.match(r"\w+=", program):
        raise InputError(f"A launcher would take {program!r} for a program. Put `env` before it.")
    if re.search(r"\s", program) and not os.path.exists(program):
        raise InputError(f"A launcher would take {program!r} for one program. Leave out the quotes around it.")
    if os.path.basename(program) in _LAUNCHERS:
        log.warning(f"The script starts the ranks itself, so each would run its own {program}. Leave that out.")
    if ":" in command:
        raise InputError("Launchers take a lone ':' as the start of another program. Put the command in a script.")


def _signal_would_end_a_shell(command: list[str]) -> bool:
    """And with it the job, before the script's program has saved anything."""
    if not _SHELL.fullmatch(command[0]):
        text = _text_of(command[0])
        return bool(re.match(rf"#!.*{_SHELL.pattern}\s", text)) and not _SEES_TO_THE_SIGNAL.search(text)
    # What a shell runs is one of its arguments, or the first that is a file.
    return not any(map(_SEES_TO_THE_SIGNAL.search, [*command[1:], next(filter(None, map(_text_of, command[1:])), "")]))


def _text_of(script: str) -> str:
    path = script if os.path.isfile(script) else shutil.which(script) or ""
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read(_SCRIPT_CHARACTERS_READ)
    return ""


def profiling_commands(manifest: Manifest, job: Job) -> str:
    if "profile" not in manifest.abilities:
        raise InputError(
            f"--profile: the Horovod of {manifest.build} can't record a profile. "
            f"Build it again with: hvdkit install --like {shlex.quote(manifest.build)}"
        )
    # A script that isn't submitted has no job of its own, so its process id keeps two runs apart.
    number = f"${job.scheduler.job_variable}" if job.submitting else "$$"
    return (
        "# Each rank records where its time goes. `hvdkit explain` reads that, given the job's id or this folder.\n"
        f'export {PROFILE_VARIABLE}="$PWD/{PROFILE_FOLDER_PREFIX}{number}"'
    )


def watched_launch(launch: str, job: Job, time_limit_seconds: int) -> str:
    """The launch line, with the commands around it that the job's request calls for."""
    request, row = job.request, job.submitting
    if not request.signal_seconds or row is None:
        return launch
    if request.signal_seconds >= time_limit_seconds:
        raise InputError(
            f"The signal would come {request.signal_seconds} s before a time limit of {time_limit_seconds} s. "
            "Give a longer --time, or a shorter --signal-before."
        )
    output = request.output_pattern(row)
    next_output = row.time_limit.next_output.replace("{output}", quoting.bash(output)) if output else ""
    return render(
        TEMPLATES / "job-time-limit.sh.j2",
        launch=launch,
        row=row.time_limit,
        seconds_before=request.signal_seconds,
        seconds_until=time_limit_seconds - request.signal_seconds,
        seconds_to_save=max(request.signal_seconds - _SECONDS_TO_REQUEUE, request.signal_seconds // 2, 1),
        requeue=request.requeue and row.time_limit.again.replace("{next_output}", next_output).strip(),
        max_requeues=_MAX_REQUEUES,
    ).strip()


def rank_variable_commands(job: Job, nodes: int, accelerate: list[str], local_rank_at: int) -> str:
    """`accelerate` is `accelerate launch` with its options, as words of the script, or nothing."""
    shared = load_from_recipes("horovod/added/horovod/runner/util/torch_variables")
    by_program = {each.launcher.words[0]: each.launcher for each in schedulers() if each.launcher}
    of_scheduler = by_program.get(os.path.basename(job.launcher[0]))
    # A launcher that isn't the scheduler's may still be a site's wrapper around that.
    launcher = of_scheduler or job.scheduler.launcher
    names = [*([] if of_scheduler else shared.MPI), *([launcher.rank_variables] if launcher else [])]
    first_host = (job.scheduler.launcher and job.scheduler.launcher.first_host) or "uname -n"
    return render(
        TEMPLATES / "job-ranks.sh.j2",
        port_keeper=shared.PORT_KEEPER,
        address=f'"$({first_host})"' if nodes > 1 else "127.0.0.1",
        ranks=job.sizes(nodes)["ranks"],
        commands=shared.rank_commands(names, job.layout.ranks_per_node, is_task=bool(of_scheduler)),
        accelerate=" ".join(accelerate),
        local_rank_at=local_rank_at,
    ).strip()
