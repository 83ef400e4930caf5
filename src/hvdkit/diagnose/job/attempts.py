"""What ended the earlier attempts of a job that was requeued."""

from dataclasses import replace

from hvdkit.diagnose.finding import Finding, Severity
from hvdkit.diagnose.job.ending import ended_by_scheduler, evidence_of
from hvdkit.diagnose.job.output import Part, explain_parts, with_nodes_from
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import Attempt, JobRecord

_ATTEMPTS_SHOWN = 5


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
