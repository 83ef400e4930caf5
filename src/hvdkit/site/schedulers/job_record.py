"""What a scheduler knows about one job, in the same terms for each scheduler."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal

from hvdkit.errors import InputError
from hvdkit.process import Environ, capture

_SCRIPT_BYTES_READ = 1 << 16

State = Literal[
    "pending",
    "running",
    "suspended",
    "ending",  # its processes are being stopped or its output copied, and the scheduler doesn't say yet how it ended
    "completed",
    "failed",
    "not-started",  # the scheduler gave up on starting it
    "cancelled",
    "time-limit",
    "out-of-memory",
    "node-failure",
    "preempted",
    "requeued",
]

PROFILE_FOLDER_PREFIX = "hvdkit-profile-"  # in the job's folder, and followed by its `id_in_job`
WATCHING_STEP_NAME = "hvdkit-explain"  # of the step in which `explain --job` looks at a Slurm job's ranks

_ANSWER_TIMEOUT_SECONDS = 20
_FILTERS = ("SQUEUE_", "SINFO_", "SACCT_", "SCANCEL_")
_MIB_PER_UNIT = {"": 2**-20, "k": 2**-10, "m": 1, "g": 2**10, "t": 2**20, "p": 2**30}


class UnknownJobError(InputError):
    """The scheduler has answered, and doesn't know the job, or no longer does."""


@dataclass(frozen=True)
class Attempt:
    """One run of a job. A job that was requeued has several."""

    state: State
    scheduler_state: str  # in the scheduler's own words
    nodes: str = ""  # a host list, such as node[1-4]
    start: str | None = None
    end: str | None = None
    elapsed_seconds: int | None = None
    exit_code: int | None = None
    signal: int | None = None
    cancelled_by: str | None = None
    peak_memory_mib: int | None = None  # of the largest task under Slurm, and of the whole job under PBS
    failed_nodes: str = ""  # with the scheduler's reason, if it gives one
    failed_steps: list[str] = field(default_factory=list)
    step_limit: State | None = None  # "out-of-memory" or "time-limit", if that ended one of its steps


@dataclass(frozen=True)
class JobRecord:
    scheduler: str
    id: str  # as users write it, such as 4711_3
    id_in_job: str  # the value of SLURM_JOB_ID or PBS_JOBID, which differs for an element of a Slurm array
    name: str
    owner: str
    last: Attempt
    earlier: list[Attempt] = field(default_factory=list)  # as far as the scheduler remembers them
    restarts: int = 0
    reason: str = ""  # why it is pending; under PBS, the job's comment
    submitted: str | None = None
    expected_start: str | None = None
    time_limit_seconds: int | None = None
    memory_limit_mib: int | None = None  # of the whole job
    folder: Path | None = None  # where it was submitted, or told to run
    output_files: list[Path] = field(default_factory=list)
    unique_id: str = ""  # Slurm's SLUID, which a log may be named after

    @property
    def is_active(self) -> bool:
        return self.last.state in ("pending", "running", "suspended", "ending")


@dataclass(frozen=True)
class JobResources:
    """What a job was given, in all. `script` is empty and `tasks` 0 where the scheduler no longer tells."""

    script: str
    partition: str
    nodes: int
    tasks: int
    cpus: int
    gpus: int


@dataclass(frozen=True)
class ActiveJob:
    """One that is queued or running."""

    id: str
    owner: str
    state: str
    submitted: float
    settings: str = ""  # what the scheduler tells of its variables


@dataclass(frozen=True)
class ActiveJobs:
    jobs: list[ActiveJob]
    hidden_by: str | None = None  # why there may be more


def without_filters(env: Environ) -> dict[str, str]:
    """A user's settings for a scheduler's commands would leave jobs and nodes out without a word."""
    return {name: value for name, value in env.items() if not name.startswith(_FILTERS)}


def scheduler_command(*command: str) -> CompletedProcess[str]:
    return capture(command, without_filters(os.environ) | {"SLURM_TIME_FORMAT": "standard"}, _ANSWER_TIMEOUT_SECONDS)


def scheduler_answer(*command: str, unknown: str | None = None) -> str:
    """What the command prints; nothing if its error matches the pattern `unknown`."""
    done = scheduler_command(*command)
    if not done.returncode:
        return done.stdout
    if unknown and re.search(unknown, done.stderr):
        return ""
    reason = done.stderr.strip().splitlines()[-1:] or [f"exit code {done.returncode}"]
    raise InputError(f"The scheduler can't be asked about the job: {command[0]} failed: {reason[0]}")


def timestamp(time: str) -> float:
    """From a time as Slurm or PBS prints it."""
    return (datetime.fromisoformat(time) if time[0].isdigit() else datetime.strptime(time, "%c")).timestamp()


def duration_seconds(text: str | None) -> int | None:
    """From [DAYS-]HH:MM:SS or MM:SS. None for UNLIMITED and the like."""
    parts = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text or "")
    if not parts:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in parts.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def size_mib(text: str | None) -> int | None:
    """From Slurm's 1.5G or PBS's 200kb. None also for 0, which both print for what they haven't measured."""
    size = re.fullmatch(r"(\d+(?:\.\d+)?)([kmgtp]?)b?", (text or "").lower())
    return (round(float(size[1]) * _MIB_PER_UNIT[size[2]]) or None) if size else None


def script_as_it_is_today(job: JobRecord, submit_line: str) -> str:
    for word in submit_line.split():
        path = (job.folder or Path()) / word
        with suppress(OSError, ValueError):
            if path.is_file():
                with path.open(errors="replace") as file:
                    if (text := file.read(_SCRIPT_BYTES_READ)).startswith("#!"):
                        return text
    return ""
