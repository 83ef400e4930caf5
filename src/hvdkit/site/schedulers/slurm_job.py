"""A Slurm job. The controller knows it until minutes after its end; accounting, if there is any, knows its history."""

import re
from dataclasses import replace
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.process import capture
from hvdkit.site.schedulers.job_record import (
    Attempt,
    JobRecord,
    JobResources,
    UnknownJobError,
    duration_seconds,
    scheduler_answer,
    script_as_it_is_today,
)
from hvdkit.site.schedulers.slurm_accounting import accounted_jobs, exit_code_and_signal, if_known, memory_in, state_of
from hvdkit.site.schedulers.slurm_output import expand_pattern

_JOB_ID = re.compile(r"\d{1,10}(?:[_+]\d{1,10})?", re.ASCII)
# These values may contain spaces, and each takes the rest of its line.
_FREE_TEXT = re.compile(r"(?m)(?:^ +|(?<=\S) (?=JobName=))(JobName|WorkDir|StdOut|StdErr|Command|\w*Comment)=(.*)$")


def slurm_jobs(job_id: str) -> list[JobRecord]:
    """One record, or one for each element if the id is an array's."""
    current = {job.id_in_job: job for job in _jobs_in_controller(job_id)}
    try:
        accounted = accounted_jobs(job_id)
    except InputError:  # the accounting database is down
        if not current:
            raise
        accounted = []
    # For some seconds, accounting may know an element of an array only by its own number, or take it for pending.
    history = {job.id_in_job: job for job in accounted or []}
    jobs = {number: job for number, job in history.items() if job.last.state != "pending" or not current}
    jobs |= {number: _with_history(job, history.get(number)) for number, job in current.items()}
    if not jobs:
        raise UnknownJobError(_why_unknown(job_id, has_accounting=accounted is not None))
    return list(jobs.values())


def _jobs_in_controller(job_id: str) -> list[JobRecord]:
    if not _JOB_ID.fullmatch(job_id):
        raise InputError(
            f"{job_id!r} is not the id of a Slurm job, such as 4711, or 4711_3 for an element of an array."
        )
    answer = scheduler_answer("scontrol", "--all", "show", "job", job_id, unknown="Invalid job id")
    return [_record(_fields(block)) for block in re.split(r"(?m)^(?=JobId=\d)", answer)[1:]]


def _fields(block: str) -> dict[str, str]:
    words = re.findall(r"(?<!\S)([\w:/]+)=(\S*)", _FREE_TEXT.sub("", block))
    return dict(reversed(words)) | dict(_FREE_TEXT.findall(block))


def _record(fields: dict[str, str]) -> JobRecord:
    state = state_of(fields.get("JobState", ""))
    start = if_known(fields.get("StartTime"))
    attempt = Attempt(state, fields.get("JobState", ""))
    if state != "pending":
        attempt = replace(
            attempt,
            nodes=if_known(fields.get("NodeList")) or "",
            start=start,
            elapsed_seconds=duration_seconds(fields.get("RunTime")),
        )
    if state not in ("pending", "running", "suspended"):
        code, signal = exit_code_and_signal(fields.get("ExitCode", ""))
        attempt = replace(attempt, end=if_known(fields.get("EndTime")), exit_code=code, signal=signal)
    job_id = fields["JobId"]
    if "ArrayTaskId" in fields:
        tasks = fields["ArrayTaskId"]
        job_id = f"{fields['ArrayJobId']}_{tasks if tasks.isdigit() else f'[{tasks}]'}"
    reason = if_known(fields.get("Reason")) or ""
    if reason.startswith("Dependency"):
        reason += f" {fields.get('Dependency', '')}"
    job = JobRecord(
        scheduler="slurm",
        id=job_id,
        id_in_job=fields["JobId"],
        name=fields.get("JobName", ""),
        owner=fields.get("UserId", "").partition("(")[0],
        last=attempt,
        restarts=int(fields.get("Restarts", 0)),
        reason=reason,
        submitted=if_known(fields.get("SubmitTime")),
        expected_start=start if state == "pending" else None,
        time_limit_seconds=duration_seconds(fields.get("TimeLimit")),
        memory_limit_mib=memory_in(if_known(fields.get("AllocTRES")) or fields.get("TRES", "")),
        folder=Path(fields["WorkDir"]) if "WorkDir" in fields else None,
    )
    # scontrol leaves some of a file name's % codes in place.
    names = (fields[key] for key in ("StdOut", "StdErr") if if_known(fields.get(key)))
    return replace(job, output_files=list(dict.fromkeys(expand_pattern(name, job) for name in names)))


def _with_history(job: JobRecord, accounted: JobRecord | None) -> JobRecord:
    """Accounting can lag behind the controller, so it only adds to what the controller says."""
    if accounted is None:
        return job
    attempts = [each for each in (*accounted.earlier, accounted.last) if each.state != "pending"]
    last = job.last
    if attempts and attempts[-1].start == last.start:
        recorded = attempts.pop()
        if recorded.state == last.state:
            # sacct drops the highest bit of an exit code, so that 137 reads as 9.
            last = replace(recorded, exit_code=last.exit_code, signal=last.signal)
        elif last.state == "ending" and not accounted.is_active:
            last = recorded
    return replace(job, last=last, earlier=attempts[-job.restarts :] if job.restarts else [])


def _why_unknown(job_id: str, has_accounting: bool) -> str:
    config = dict(re.findall(r"(?m)^(\w+) += (.*?) *$", scheduler_answer("scontrol", "show", "config")))
    if has_accounting:
        why = "Neither its controller nor its accounting has a record of it."
    else:
        kept = config.get("MinJobAge", "300 sec").replace("sec", "seconds")
        why = f"This cluster has no accounting, so Slurm forgets a job {kept} after its end."
    if "jobs" in config.get("PrivateData", ""):
        why += " It also hides other users' jobs, so only a job's owner can ask about it."
    return f"Slurm doesn't know job {job_id}. {why}"


def slurm_request(job: JobRecord) -> JobResources | None:
    if shown := scheduler_answer("scontrol", "--all", "show", "job", job.id_in_job, unknown="Invalid job id"):
        fields = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", shown)))
        partition, resources = fields.get("Partition", ""), fields.get("AllocTRES") or fields.get("TRES", "")
        tasks, submitted = fields.get("NumTasks", ""), fields.get("Command", "")
        script = capture(["scontrol", "write", "batch_script", job.id_in_job, "-"], timeout=20).stdout
    else:
        accounted = ["sacct", f"--jobs={job.id_in_job}", "--allocations", "--noheader"]
        row = scheduler_answer(*accounted, "--parsable2", "--format=Partition,AllocTRES,SubmitLine")
        if row.count("|") < 2:
            return None
        (partition, resources, submitted), tasks = row.splitlines()[0].split("|", 2), ""
        script = "".join(capture([*accounted[:2], "--batch-script"], timeout=20).stdout.partition("#!")[1:])
    counts = {name: int(count) for name, count in re.findall(r"(?:^|,)(cpu|node|gres/gpu)=(\d+)", resources)}
    if "node" not in counts:
        return None
    script = script if script.startswith("#!") else script_as_it_is_today(job, submitted)
    number = int(tasks) if tasks.isdecimal() else 0
    return JobResources(script, partition, counts["node"], number, counts.get("cpu", 0), counts.get("gres/gpu", 0))
