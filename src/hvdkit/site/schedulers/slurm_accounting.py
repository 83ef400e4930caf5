"""A job as sacct has it: each attempt, its steps, its peak memory, and who cancelled it."""

import pwd
import re
from dataclasses import replace
from pathlib import Path

from hvdkit.site.schedulers.job_record import (
    WATCHING_STEP_NAME,
    Attempt,
    JobRecord,
    State,
    duration_seconds,
    scheduler_answer,
    size_mib,
)
from hvdkit.site.schedulers.slurm_output import output_files

Row = dict[str, str]

# Older versions of Slurm lack some of the last five.
_COLUMNS = (
    *("JobID", "JobIDRaw", "JobName", "User", "State", "ExitCode", "Reason", "NodeList", "Submit", "Start", "End"),
    *("Elapsed", "Timelimit", "ReqTRES", "AllocTRES", "MaxRSS", "WorkDir"),
    *("SubmitLine", "FailedNode", "StdOut", "StdErr", "SLUID"),
)
_SEPARATOR = "\x1f"  # names and command lines may contain sacct's usual `|`, and newlines
_STATES: dict[State, str] = {
    "pending": "PENDING CONFIGURING EXPEDITING REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT",
    "running": "RUNNING RESIZING SIGNALING",
    "suspended": "SUSPENDED STOPPED",
    "ending": "COMPLETING STAGE_OUT",
    "completed": "COMPLETED",
    "not-started": "BOOT_FAIL LAUNCH_FAILED",
    "cancelled": "CANCELLED REVOKED",
    "time-limit": "TIMEOUT DEADLINE",
    "out-of-memory": "OUT_OF_MEMORY",
    "node-failure": "NODE_FAIL",
    "preempted": "PREEMPTED",
    "requeued": "REQUEUED",
}


def accounted_jobs(job_id: str) -> list[JobRecord] | None:
    """None if the cluster has no accounting."""
    known = scheduler_answer("sacct", "--helpformat", unknown="disabled").split()
    columns = [column for column in _COLUMNS if column in known]
    if not columns:
        return None
    options = ["--duplicates", "--parsable", f"--delimiter={_SEPARATOR}", f"--format={','.join(columns)}"]
    answer = scheduler_answer("sacct", f"--jobs={job_id}", *options, unknown="accounting storage is disabled")
    if not answer:  # not even the heading
        return None
    heading, *lines = (line.split(_SEPARATOR) for line in answer.split(f"{_SEPARATOR}\n")[:-1])
    rows = [dict(zip(heading, line, strict=True)) for line in lines if len(line) == len(heading)]
    attempts: dict[str, list[list[Row]]] = {}  # for each job, each attempt's own row and then those of its steps
    for row in rows:
        name, is_step, _ = row["JobID"].partition(".")
        if not is_step:
            attempts.setdefault(name, []).append([row])
        elif name in attempts and row["JobName"] != WATCHING_STEP_NAME:
            attempts[name][-1].append(row)
    return [_record(name, _of_the_newest_job(runs)) for name, runs in attempts.items()]


def _of_the_newest_job(runs: list[list[Row]]) -> list[list[Row]]:
    """Ids start again after some millions of jobs. A requeue submits a job again just as its attempt ends."""
    first = len(runs) - 1
    while first and runs[first - 1][0]["End"][:10] >= runs[first][0]["Submit"][:10]:
        first -= 1
    return runs[first:]


def _record(name: str, runs: list[list[Row]]) -> JobRecord:
    row = runs[-1][0]
    *earlier, last = (_attempt(*rows) for rows in runs)
    job = JobRecord(
        scheduler="slurm",
        id=name,
        id_in_job=row["JobIDRaw"],
        name=row["JobName"],
        owner=row["User"],
        last=last,
        earlier=earlier,
        restarts=len(earlier),
        reason=(if_known(row["Reason"]) or "") if last.state == "pending" else "",
        time_limit_seconds=duration_seconds(row["Timelimit"]),
        memory_limit_mib=memory_in(row["AllocTRES"] or row["ReqTRES"]),
        folder=Path(row["WorkDir"]) if row.get("WorkDir") else None,
        unique_id=row.get("SLUID", ""),
    )
    return replace(job, output_files=output_files(job, row.get("StdOut"), row.get("StdErr"), row.get("SubmitLine", "")))


def _attempt(row: Row, *steps: Row) -> Attempt:
    state = state_of(row["State"])
    has_ended = state not in ("pending", "running", "suspended")
    code, signal = exit_code_and_signal(row["ExitCode"]) if has_ended else (None, None)
    # The job itself is only FAILED if it is a step that has run out of memory or time.
    ended_steps = [step for step in steps if step["State"] in ("OUT_OF_MEMORY", "TIMEOUT")]
    # When the script ends, Slurm cancels what it left in the background, such as a monitor or a launcher's daemons.
    harmless = ("COMPLETED", "RUNNING", "CANCELLED") if state == "completed" else ("COMPLETED", "RUNNING")
    canceller = re.search(r" by (\d+)", row["State"])
    return Attempt(
        state=state,
        scheduler_state=row["State"],
        nodes=if_known(row["NodeList"]) or "",
        start=if_known(row["Start"]),
        end=if_known(row["End"]),
        elapsed_seconds=duration_seconds(row["Elapsed"]),
        exit_code=code,
        signal=signal,
        cancelled_by=_user_name(int(canceller[1])) if canceller else None,
        peak_memory_mib=max((size_mib(step["MaxRSS"]) or 0 for step in steps), default=0) or None,
        failed_nodes=if_known(row.get("FailedNode")) or "",
        step_limit=state_of(ended_steps[-1]["State"]) if ended_steps else None,
        failed_steps=[
            f"step {step['JobID']} ({step['JobName']}): {step['State']}, exit code {step['ExitCode']}"
            for step in steps
            if step["JobID"].rpartition(".")[2].isdigit() and step["State"] not in harmless
        ],
    )


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"the user with id {uid}"


def state_of(text: str) -> State:
    word = text.partition(" ")[0]
    return next((state for state, words in _STATES.items() if word in words.split()), "failed")


def if_known(text: str | None) -> str | None:
    return None if text in (None, "", "Unknown", "None", "None assigned", "N/A", "(null)") else text


def exit_code_and_signal(text: str) -> tuple[int | None, int | None]:
    numbers = re.fullmatch(r"(\d+):(\d+)", text)
    return (int(numbers[1]), int(numbers[2]) or None) if numbers else (None, None)


def memory_in(resources: str) -> int | None:
    """From a list such as cpu=2,mem=2000M,node=2."""
    memory = re.search(r"(?:^|,)mem=([^,]+)", resources)
    return size_mib(memory[1]) if memory else None
