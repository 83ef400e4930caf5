"""Output files that can't be read, or that no longer hold the job's own output."""

import getpass
import os
import re
import shlex
from pathlib import Path

from hvdkit.diagnose.finding import Finding
from hvdkit.diagnose.job.output import Output
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import JobRecord, timestamp

# Ranks print while they are being stopped, PBS copies the output back, and a file server has its own clock.
_SECONDS_OF_WRITING_AFTER_THE_END = 300


def reused_files(job: JobRecord, files: list[Path]) -> list[Path]:
    """Those that were written after the job's end, and whose name lacks its number, so that other jobs may use it."""
    if job.is_active or not job.last.end:
        return []
    numbers = {re.split(r"\D", name)[0] for name in (job.id, job.id_in_job)}
    latest = timestamp(job.last.end) + _SECONDS_OF_WRITING_AFTER_THE_END
    shared = [path for path in files if numbers.isdisjoint(re.findall(r"[1-9]\d*", path.name))]
    return [path for path in shared if os.path.isfile(path) and path.stat().st_mtime > latest]


def reused_output(job: JobRecord, reused: list[Path]) -> list[Finding]:
    if not reused:
        return []
    cause = "The job's output file was written after the job had ended, probably by a later job, and so wasn't read."
    fix = f"To read it all the same: hvdkit explain --job {shlex.join([job.id, *map(str, job.output_files)])}"
    return [Finding("not-inspected", "warning", "\n".join(map(str, reused)), cause, fix)]


def missing_output(job: JobRecord, output: Output) -> list[Finding]:
    if not output.unreadable or (job.is_active and scheduler_named(job.scheduler).copies_output_at_the_end):
        return []
    evidence = "\n".join(f"{path}: {error.strerror}" for path, error in output.unreadable.items())
    if job.owner != getpass.getuser():
        cause, fix = f"The job belongs to {job.owner}, and you can't read its output.", as_the_owner(job)
    else:
        cause = (
            "The job's output can't be read. It was moved or deleted, or its folder didn't exist when the job began."
        )
        fix = f"If it is somewhere else: hvdkit explain --job {shlex.quote(job.id)} FILE"
    return [Finding("not-inspected", "warning", evidence, cause, fix)]


def as_the_owner(job: JobRecord) -> str:
    return f"Have {job.owner} run: hvdkit explain --job {shlex.quote(job.id)}"
