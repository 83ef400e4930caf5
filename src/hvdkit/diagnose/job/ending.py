"""Findings from what the scheduler says: how each attempt of a job ended, or why the job hasn't started."""

import re
import signal
from dataclasses import replace
from pathlib import Path

from hvdkit.diagnose.finding import Finding, Severity
from hvdkit.diagnose.job import words
from hvdkit.diagnose.job.output import Part, RankEnd, explain_parts, with_nodes_from
from hvdkit.resources import read_table
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import Attempt, JobRecord

_FEWER_WORKERS = "or use fewer data-loader workers and a smaller shuffle buffer."

_ATTEMPTS_SHOWN = 5


def ended_by_scheduler(job: JobRecord, attempt: Attempt, last_words: str = "") -> Finding | None:
    """None if the job has ended by itself. `last_words` is the scheduler's line in the job's output."""
    state = attempt.step_limit if attempt.state in ("failed", "completed") else attempt.state
    after = f" after {words.duration(attempt.elapsed_seconds)}" if attempt.elapsed_seconds else ""
    if state == "cancelled":
        cause, fix = _cancelled(job, attempt, after)
    elif state == "time-limit":
        cause, fix = _time_limit(job, attempt)
    elif state == "out-of-memory":
        cause = f"The job ran out of memory{after}, and a process of it was killed.{_memory_figures(job, attempt)}"
        fix = f"Ask for more memory ({scheduler_named(job.scheduler).wording.more_memory}), {_FEWER_WORKERS}"
    elif state == "node-failure":
        node = f"Node {attempt.failed_nodes}" if attempt.failed_nodes else "One of the job's nodes"
        cause = f"{node} failed or was taken down, which ended the run{after}. The script is not at fault."
        fix = "Run it again, and have it resume from a checkpoint. If the same node fails again, tell an admin."
    elif state == "preempted":
        cause = f"The scheduler preempted the job{after}, to give its nodes to one of higher priority."
        fix = "Have it resume from a checkpoint, or use a partition or QOS that isn't preempted."
    elif state == "requeued":
        cause = f"The job was stopped{after} and put back in the queue, by its owner, an admin or the scheduler."
        fix = ""
    elif state == "not-started":
        cause = "The scheduler couldn't start the job on its nodes, so the script never ran."
        fix = "Check that the job's folder and its output files can be written from the nodes; otherwise tell an admin."
    else:
        return None
    return Finding(state, "error", evidence_of(attempt, last_words), cause, fix)


def killed_rank(job: JobRecord, ended: RankEnd) -> Finding:
    """For a rank that got SIGKILL, in a job that the scheduler neither ended nor found short of memory."""
    several = not ended.ranks.isdigit()
    cause = (
        f"Rank{'s' * several} {ended.ranks} on {ended.node} {'were' if several else 'was'} killed with SIGKILL, "
        "and the others followed. The scheduler didn't do it, and recorded no lack of memory, so it was a person, a "
        f"program, or the kernel when the whole node ran out of memory.{_memory_figures(job, job.last)}"
    )
    fix = f"Have an admin look for `Out of memory: Killed process` in the kernel's log on {ended.node}."
    return Finding("rank-died", "error", evidence_of(job.last, ended.line), cause, fix, ranks=ended.ranks)


def failed_unexplained(job: JobRecord) -> Finding:
    attempt = job.last
    if attempt.signal:
        how = f"was ended by signal {attempt.signal} ({signal.strsignal(attempt.signal % signal.NSIG or 1)})"
    elif attempt.state == "completed":
        how = "exited with code 0, but one of its steps failed"
    else:
        how = f"exited with code {attempt.exit_code}" if attempt.exit_code else "failed"
    cause = f"The job's script {how}. Neither the scheduler nor a known message in its output says why."
    fix = (
        "Read the end of its output. To have Python show where it crashes, run again with: export PYTHONFAULTHANDLER=1"
    )
    return Finding("job-failed", "error", evidence_of(attempt), cause, fix)


def evidence_of(attempt: Attempt, line: str = "") -> str:
    summary = attempt.scheduler_state
    summary += f" at {attempt.end}" if attempt.end else ""
    summary += f", on {attempt.nodes}" if attempt.nodes else ""
    steps = attempt.failed_steps[-3:] if attempt.state in ("failed", "completed", "out-of-memory") else []
    return "\n".join(filter(None, [summary, *steps, line]))


def _cancelled(job: JobRecord, attempt: Attempt, after: str) -> tuple[str, str]:
    when = after if attempt.nodes else " before it started"
    if not attempt.cancelled_by:
        why, fix = scheduler_named(job.scheduler).why_cancelled(job)
        return f"The job was cancelled{when}. {why}".strip(), fix
    if attempt.cancelled_by == job.owner:
        return f"The job was cancelled by its owner, {job.owner},{when}.".replace(",.", "."), ""
    return f"The job was cancelled by {attempt.cancelled_by}{when}.", f"Ask {attempt.cancelled_by} why."


def _time_limit(job: JobRecord, attempt: Attempt) -> tuple[str, str]:
    if attempt.scheduler_state == "DEADLINE":
        return "Slurm removed the job, because it couldn't end by its --deadline.", "Submit it with a later deadline."
    if attempt.state != "time-limit":
        return "A step of the job reached its own time limit.", "Give that srun a longer --time."
    limit = f" of {words.duration(job.time_limit_seconds)}" if job.time_limit_seconds else ""
    more_time = scheduler_named(job.scheduler).wording.more_time
    fix = (
        f"If it was making progress, ask for more time ({more_time}), or resume from checkpoints.\n"
        "If it may have hung, run `hvdkit explain --job` on the next one while it is running."
    )
    return f"The job reached its time limit{limit}, and the scheduler ended it.", fix


def _memory_figures(job: JobRecord, attempt: Attempt) -> str:
    figures = []
    if job.memory_limit_mib:
        figures.append(f"the job had {words.memory(job.memory_limit_mib)} in all")
    if attempt.peak_memory_mib:
        subject = scheduler_named(job.scheduler).wording.peak_memory_of
        figures.append(f"{subject} was last measured at up to {words.memory(attempt.peak_memory_mib)}")
    return f" {words.sentence(', and '.join(figures))}" if figures else ""


def why_pending(job: JobRecord) -> Finding:
    rows = read_table(Path(__file__).with_name("pending_reasons.yml"))
    row = next(row for row in rows if re.search(row["match"], job.reason))
    cause = f"The job is waiting to start. {row['cause']}"
    if job.expected_start:
        cause += f" The scheduler expects it to start at {job.expected_start}."
    fix = row.get("fix", "").replace("<job>", job.id.partition("_[")[0])
    return Finding("pending", row.get("severity", "note"), job.reason, cause, fix)


def earlier_attempts(job: JobRecord, parts: list[Part]) -> list[Finding]:
    """None is an error, since it is the last attempt that decides how the job ends."""
    attempts = job.earlier or [
        Attempt(part.requeued_for or "requeued", "") for part in parts if len(parts) == job.restarts
    ]
    if not attempts:
        return [_forgotten(job)] if job.restarts else []
    if job.last.state == "pending" and len(parts) == 1:  # the next attempt will overwrite this part
        own_parts: list[Part | None] = [*[None] * (len(attempts) - 1), *parts]
    else:
        own_parts = [*parts] if len(parts) == len(attempts) else [None] * len(attempts)
    findings, scheduler = [], scheduler_named(job.scheduler)
    for number, (attempt, part) in list(enumerate(zip(attempts, own_parts, strict=True), 1))[-_ATTEMPTS_SHOWN:]:
        attempt = with_nodes_from([part] if part else [], scheduler.with_failed_nodes(job, attempt))
        ending = ended_by_scheduler(job, attempt, part.last_words if part else "")
        ending = ending or Finding("requeued", "warning", evidence_of(attempt), "It ended, and was run again.", "")
        in_output = explain_parts([part]).findings if part else []
        for finding in (ending, *[each for each in in_output if each.severity == "error"][:1]):
            cause = f"Attempt {number} of {len(attempts) + 1}: {finding.cause}"
            severity: Severity = "note" if finding.kind == "requeued" else "warning"
            findings.append(replace(finding, severity=severity, cause=cause))
    return findings


def _forgotten(job: JobRecord) -> Finding:
    scheduler = scheduler_named(job.scheduler)
    times = "once" if job.restarts == 1 else f"{job.restarts} times"
    if nodes := scheduler.with_failed_nodes(job, Attempt("node-failure", "")).failed_nodes:
        cause = f"The job was requeued {times}, most recently just as node {nodes} went down."
        return Finding(
            "node-failure", "warning", f"Restarts={job.restarts}", cause, "Have it resume from a checkpoint."
        )
    cause = (
        f"The job was requeued {times}, as happens when a node fails or the job is preempted. "
        "The scheduler keeps no record of why."
    )
    return Finding("requeued", "warning", "", cause, scheduler.wording.keep_each_output)
