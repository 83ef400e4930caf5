"""Puts together what the scheduler, the output, the running ranks and the profile say about one job."""

import getpass
import logging
import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from hvdkit.diagnose.explain import Explanation, Quote, explain_text
from hvdkit.diagnose.facts import Facts, loaded_build
from hvdkit.diagnose.finding import Finding, has_fault, worst_first
from hvdkit.diagnose.job import ending
from hvdkit.diagnose.job.ending import earlier_attempts, why_pending
from hvdkit.diagnose.job.output import Output, explain_parts, read_output, with_nodes_from
from hvdkit.diagnose.job.slowness import explain_profile
from hvdkit.diagnose.job.stall import Progress, judge
from hvdkit.diagnose.job.watch import watch_job
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import PROFILE_FOLDER_PREFIX, JobRecord, timestamp

log = logging.getLogger(__name__)

# After the other endings, ranks fail first, and the scheduler's line comes later.
_ENDS_ALL_AT_ONCE = ("cancelled", "time-limit")

# Ranks print while they are being stopped, PBS copies the output back, and a file server has its own clock.
_SECONDS_OF_WRITING_AFTER_THE_END = 300


@dataclass(frozen=True)
class JobExplanation:
    job: JobRecord
    findings: list[Finding]
    first_error: Quote | None = None
    makes_progress: bool | None = None  # for a running job
    other_errors: list[Quote] = field(default_factory=list)


def explain_jobs(jobs: list[JobRecord], logs: list[Path], watch_seconds: float) -> JobExplanation:
    """Of an array, the first element that went wrong; if there is none, the first that is running or waiting."""
    order = {"running": 1, "suspended": 2, "ending": 2, "pending": 3, "cancelled": 4, "completed": 5}
    job = min(jobs, key=lambda job: (order.get(job.last.state, 0), len(job.id), job.id))
    found = explain_job(replace(job, output_files=logs or job.output_files), watch_seconds, trust_files=bool(logs))
    if len(jobs) == 1:
        return found
    states = ", ".join(f"{count} {state}" for state, count in Counter(each.last.state for each in jobs).most_common())
    cause = f"This is {job.id}, one of several jobs under that id: {states}. Any other can be explained by its own id."
    return replace(found, findings=[*found.findings, Finding("array", "note", "", cause, "")])


def explain_job(job: JobRecord, watch_seconds: float, trust_files: bool = False) -> JobExplanation:
    """With `trust_files`, the output files are read even if they were written after the job's end."""
    is_pending = job.last.state == "pending"
    files = job.output_files if job.restarts or job.last.nodes else []
    reused = [] if trust_files else reused_files(job, files)
    output = read_output([path for path in files if path not in reused], job)
    job = replace(
        job, last=with_nodes_from(output.last, scheduler_named(job.scheduler).with_failed_nodes(job, job.last))
    )
    in_output = explain_parts(output.last, Facts(job, loaded_build()))
    makes_progress = None
    if is_pending:
        findings = [why_pending(job)]
    elif job.is_active:
        verdict = _while_active(job, watch_seconds)
        findings, makes_progress = _running(verdict, in_output.findings), verdict.makes_progress
    else:
        findings = _finished(job, output, in_output)
    findings += [*earlier_attempts(job, output.earlier), *_profile(job)]
    findings += [*missing_output(job, output), *reused_output(job, reused)]
    # An error that hvdkit doesn't know may well be harmless in a job that has gone on.
    has_gone_on = makes_progress or not has_fault(findings)
    first, others = (None, []) if has_gone_on else (in_output.first_error, in_output.other_errors)
    return JobExplanation(job, worst_first(findings), first, makes_progress, others)


def _while_active(job: JobRecord, watch_seconds: float) -> Progress:
    if job.last.state == "suspended":
        cause = "The job is suspended, by an admin or for a job of higher priority. It goes on when it is resumed."
        return Progress([Finding("suspended", "warning", ending.evidence_of(job.last), cause, "")], False)
    if job.last.state == "ending":
        cause = "The job is ending, and the scheduler doesn't say yet how."
        fix = (
            "Ask again in a minute. If it stays so, a process can't be killed, or a node doesn't answer: tell an admin."
        )
        return Progress([Finding("ending", "note", ending.evidence_of(job.last), cause, fix)])
    if job.owner != getpass.getuser():
        cause = f"The job belongs to {job.owner}, and only its owner can look at its running ranks."
        return Progress([Finding("not-inspected", "warning", "", cause, as_the_owner(job))])
    log.info(f"Watching the ranks of job {job.id} for up to {watch_seconds:g} s. The job keeps running.")
    return judge(watch_job(job, watch_seconds))


def _running(verdict: Progress, in_output: list[Finding]) -> list[Finding]:
    if verdict.makes_progress:  # so it has got over any stall, and an error that ends ranks was an earlier launch's
        outlived = [each for each in in_output if each.kind not in ("stall", "rank-died")]
        outlived = [replace(each, severity="warning") if each.severity == "error" else each for each in outlived]
        return [*verdict.findings, *outlived]
    warnings = [each for each in in_output if each.kind == "stall"]
    others = [each for each in in_output if each.kind != "stall"]
    if not any(each.kind == "stall" for each in verdict.findings):
        return [*others, *warnings, *verdict.findings]
    # The stacks say more than Horovod's warning, and an error in the output may be why a rank stopped.
    causes = [each for each in others if each.severity == "error" and not each.follows]
    rest = [each for each in others if each not in causes]
    return [*causes, *verdict.findings, *(replace(each, follows=True) for each in warnings), *rest]


def _finished(job: JobRecord, output: Output, explained: Explanation) -> list[Finding]:
    in_output = explained.findings
    last_words = next((part.last_words for part in output.last if part.last_words), "")
    by_scheduler = ending.ended_by_scheduler(job, job.last, last_words)
    if scheduler_named(job.scheduler).hides_limits_in_exit_status and job.last.state in ("failed", "cancelled"):
        by_scheduler = next((replace(each, line=None) for each in explain_text(last_words)), by_scheduler)
    if by_scheduler:
        # Without the scheduler's line in a file, there is no telling whether a rank ended before it or because of it.
        cut = {str(part.path) for part in output.last if part.last_words and by_scheduler.kind in _ENDS_ALL_AT_ONCE}
        before = [each for each in in_output if not each.follows and (each.kind != "rank-died" or each.file in cut)]
        return [by_scheduler, *before]
    if job.last.state == "completed" and job.restarts and not job.last.failed_steps:
        return [each for each in in_output if each.kind != "rank-died"]  # the last words of an earlier attempt's ranks
    first_end = next((part.first_rank_end for part in output.last if part.first_rank_end), None)
    if first_end and first_end.how == "Killed" and _shows_only_a_kill(explained):
        return [ending.killed_rank(job, first_end), *(each for each in in_output if each.severity != "error")]
    if not has_fault(in_output) and (job.last.state == "failed" or job.last.failed_steps):
        return [ending.failed_unexplained(job), *in_output]
    return in_output


def _shows_only_a_kill(explained: Explanation) -> bool:
    """The launcher also kills the other ranks after one has failed or aborted, and then that is the cause."""
    return explained.shows_only_aftermath and not any("abort" in each.evidence.lower() for each in explained.findings)


def _profile(job: JobRecord) -> list[Finding]:
    folder = job.folder and job.folder / f"{PROFILE_FOLDER_PREFIX}{job.id_in_job}"
    if not folder or not os.path.isdir(folder) or job.last.state == "pending":
        return []
    return explain_profile(folder, not_before=timestamp(job.last.start) if job.restarts and job.last.start else 0)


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
