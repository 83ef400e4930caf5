"""PBS Pro and OpenPBS, with their jobs; and Torque. The queues of all three are read in pbs_queues.py."""

import os
import re
from pathlib import Path

from ClusterShell.NodeSet import NodeSet

from hvdkit.errors import InputError
from hvdkit.process import capture
from hvdkit.site.schedulers.job_record import (
    ActiveJob,
    ActiveJobs,
    Attempt,
    JobRecord,
    State,
    UnknownJobError,
    duration_seconds,
    scheduler_answer,
    script_as_it_is_today,
    size_mib,
    timestamp,
)
from hvdkit.site.schedulers.pbs_queues import Attributes, attribute_records, survey_pbs, survey_torque
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import Survey

_JOB_ID = re.compile(r"\d{1,12}(?:\[\d{0,10}\])?(?:\.[\w.@:-]+)?", re.ASCII)
_UNKNOWN = "Unknown Job Id|Job has finished|not configured to maintain job history"
_ACTIVE: dict[State, str] = {"pending": "QHWT", "running": "RB", "suspended": "SU", "ending": "E"}
# An exit status below 0 is PBS's own: the JOB_EXEC_ values of its job.h.
_ENDED_BY_PBS: dict[State, tuple[int, ...]] = {
    "node-failure": (-4, -5, -6, -14, -20),
    "out-of-memory": (-26, -27),
    "time-limit": (-28, -29),
    "requeued": (-11, -12, -15, -18),
    "cancelled": (-19, -24, -25),
}
_SIGNAL_BASE = 256


class Torque(Scheduler):
    def survey(self) -> Survey:
        return survey_torque()


class Pbs(Scheduler):
    copies_output_at_the_end = True
    hides_limits_in_exit_status = True

    def survey(self) -> Survey:
        return survey_pbs()

    def reframe_backend(self) -> str:
        """`pbspro` fails without a job history. With one, `pbs` takes every job for finished as soon as one is."""
        has_history = re.search(r"(?i)job_history_enable = true", capture(["qstat", "-Bf"], timeout=20).stdout)
        return "pbspro" if has_history else "pbs"

    def active_jobs(self) -> ActiveJobs:
        jobs = [
            ActiveJob(name, _owner(job), _attempt(job).state, timestamp(job["ctime"]), job.get("Variable_List", ""))
            for name, job in attribute_records(scheduler_answer("qstat", "-f", "-w"), "Job Id: ").items()
        ]
        shows_all = os.getuid() == 0 or _server().get("query_other_jobs") == "True"
        return ActiveJobs(jobs, None if shows_all else "PBS's query_other_jobs hides other users' jobs from you")

    def read_jobs(self, job_id: str) -> list[JobRecord]:
        """The server knows a finished job only if it keeps a job history."""
        jobs = _ask(job_id, "-x") or _ask(job_id)
        if not jobs and "[" not in job_id:
            jobs = _ask(re.sub(r"^\d+", r"\g<0>[]", job_id), "-x")
        if jobs:
            return jobs
        server = _server()
        if server.get("job_history_enable") == "True":
            why = "It isn't in the server's job history either."
        else:
            why = "This server keeps no job history, so it forgets a job as soon as it ends."
        if server.get("query_other_jobs") != "True":
            why += " It also hides other users' jobs, so only a job's owner can ask about it."
        raise UnknownJobError(f"PBS doesn't know job {job_id}. {why}")

    def script_of(self, job: JobRecord) -> str:
        """qstat shows no script, but it shows qsub's arguments."""
        jobs = attribute_records(capture(["qstat", "-f", "-w", "-x", job.id], timeout=20).stdout, "Job Id: ")
        jobs = jobs or attribute_records(capture(["qstat", "-f", "-w", job.id], timeout=20).stdout, "Job Id: ")
        return script_as_it_is_today(job, jobs.get(job.id, {}).get("Submit_arguments", ""))


def _server() -> Attributes:
    return next(iter(attribute_records(scheduler_answer("qstat", "-Bf"), "Server: ").values()), {})


def _owner(job: Attributes) -> str:
    return job.get("euser") or job.get("Job_Owner", "").partition("@")[0]


def _ask(job_id: str, *options: str) -> list[JobRecord]:
    if not _JOB_ID.fullmatch(job_id):
        raise InputError(f"{job_id!r} is not the id of a PBS job, such as 4711, or '4711[3]' for a subjob of an array.")
    # Not `-F json`, which some versions fill with invalid JSON. `-w` keeps each value on one line.
    answer = scheduler_answer("qstat", "-f", "-w", "-t", *options, job_id, unknown=f"{_UNKNOWN}|Unauthorized Request")
    return [_record(name, job) for name, job in attribute_records(answer, "Job Id: ").items() if "[]" not in name]


def _record(name: str, job: Attributes) -> JobRecord:
    folder = re.search(r"(?:^|,)PBS_O_WORKDIR=((?:\\.|[^,\\])*)", job.get("Variable_List", ""))
    streams = {"oe": ["Output_Path"], "eo": ["Error_Path"]}.get(job.get("Join_Path", ""), ["Output_Path", "Error_Path"])
    return JobRecord(
        scheduler="pbs",
        id=name,
        id_in_job=name,
        name=job.get("Job_Name", ""),
        owner=_owner(job),
        last=_attempt(job),
        restarts=max(0, int(job.get("run_count", 0)) - (job.get("job_state", "") not in _ACTIVE["pending"])),
        reason=job.get("comment") or _why_held(job),
        expected_start=job.get("estimated.start_time") or job.get("Execution_Time"),
        time_limit_seconds=duration_seconds(job.get("Resource_List.walltime")),
        memory_limit_mib=size_mib(job.get("Resource_List.mem")),
        folder=Path(re.sub(r"\\(.)", r"\1", folder[1])) if folder else None,
        output_files=[_output_file(job[key], key, name) for key in streams if key in job],
    )


def _attempt(job: Attributes) -> Attempt:
    status = int(job["Exit_status"]) if "Exit_status" in job else None
    canceller = re.search(r"terminated by (\S+)", job.get("comment", ""))
    state = _state(job, status, canceller is not None)
    words = ", ".join(f"{key} = {job[key]}" for key in ("job_state", "Exit_status") if key in job)
    if state == "pending":
        return Attempt(state, words)
    hosts = re.findall(r"(?:^|\+)([^/+]+)", job.get("exec_host", ""))
    return Attempt(
        state=state,
        scheduler_state=words,
        nodes=str(NodeSet.fromlist(hosts)),
        start=job.get("stime"),
        end=job.get("obittime"),
        elapsed_seconds=duration_seconds(job.get("resources_used.walltime")),
        exit_code=status if status is not None and 0 <= status < _SIGNAL_BASE else None,
        signal=status - _SIGNAL_BASE if status and status > _SIGNAL_BASE else None,
        cancelled_by=canceller[1].partition("@")[0] if canceller else None,
        peak_memory_mib=size_mib(job.get("resources_used.mem")),
    )


def _state(job: Attributes, status: int | None, was_deleted: bool) -> State:
    if active := next((state for state, letters in _ACTIVE.items() if job.get("job_state", "?") in letters), None):
        return active
    if by_pbs := next((state for state, statuses in _ENDED_BY_PBS.items() if status in statuses), None):
        return by_pbs
    if was_deleted or status is None:  # a deleted job's script may still exit with 0
        return "cancelled"
    return "completed" if status == 0 else "not-started" if status < 0 else "failed"


def _why_held(job: Attributes) -> str:
    if job.get("job_state") == "W":
        return "Waiting for its execution time"
    if job.get("job_state") != "H":
        return ""
    return f"Held for a dependency: {job['depend']}" if "depend" in job else f"Held (Hold_Types = {job['Hold_Types']})"


def _output_file(value: str, key: str, job_id: str) -> Path:
    """The value is HOST:PATH. In a folder, PBS names the file after the job."""
    path = Path(value.partition(":")[2] or value)
    return path / f"{job_id}.{'OU' if key == 'Output_Path' else 'ER'}" if value.endswith("/") else path
