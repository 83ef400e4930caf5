"""Decides from its ranks whether a running job makes progress, and if not, who waits for whom."""

from collections import defaultdict
from dataclasses import dataclass, replace

from hvdkit.diagnose.finding import Finding, Severity, rank_ranges
from hvdkit.diagnose.job import words
from hvdkit.diagnose.job.groups import grouped, their_stacks, where_they_are
from hvdkit.diagnose.job.rank import Rank
from hvdkit.diagnose.job.watch import Observation

# While some rank still works, a shorter wait may be for a checkpoint or a validation. Horovod warns after as long.
_SECONDS_OF_A_PAUSE = 60

_LOOK_AGAIN = (
    "If one step, a checkpoint or a validation can take this long, look again later, or with a longer --watch."
)
_FIX_ABSENT = (
    "Find out why the ranks that don't wait stay where they are. Every rank must call the same collectives, so none\n"
    "may stand under `if hvd.rank() == 0`; where ranks have different numbers of batches, end with hvd.join()."
)
_FIX_ABSENT_IN_TORCH = (
    "Find out why the ranks that don't wait stay where they are. Every rank must call the same collectives, so none\n"
    "may stand under `if rank == 0`; where ranks have different numbers of batches, train inside DDP's model.join()."
)
_FIX_MISSING = (
    "Check the nodes of the missing ranks, and the job's output for their last words. Then cancel the job.\n"
    "So that one rank's end stops the others, launch with: srun --kill-on-bad-exit=1"
)
_FIX_DIFFERENT = (
    "The ranks wait for each other in different collectives. All must call the same ones, by the same names."
)
_FIX_ALL_ARRIVED = (
    "Every rank has arrived, so it is MPI, NCCL or the network that doesn't deliver. Check them on these nodes with\n"
    "`hvdkit verify`; for NCCL's side, run again with NCCL_DEBUG=INFO."
)
_FIX_STANDSTILL = (
    "No rank waits in Horovod. Find out what that line waits for, such as a file system, a lock or a worker."
)
_FIX_NO_STACK = "Without ptrace, only hvdkit's Horovod can give its stack, from hvd.init() or `import torch` on."


@dataclass(frozen=True)
class Progress:
    findings: list[Finding]
    makes_progress: bool | None = None  # None if that couldn't be told


def judge(seen: Observation) -> Progress:
    alive = [rank for rank in seen.ranks if rank.state not in ("ended", "Z")]
    launches = defaultdict(list)
    # Beside its ranks, a job may run a launcher or a monitor that is written in Python.
    with_horovod = {rank.launch for rank in alive if rank.has_horovod}
    for rank in alive:
        if rank.launch in with_horovod or not with_horovod:
            launches[rank.launch].append(rank)
    verdicts = [_judge_launch(ranks, seen.silent_nodes) for ranks in launches.values()]
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    findings += [_running_alone(ranks) for ranks in launches.values() if sum(rank.size == 1 for rank in ranks) > 1]
    if seen.silent_nodes:
        cause = f"hvdkit couldn't look at the ranks on {words.host_list(seen.silent_nodes)}."
        fix = "It needs srun (under PBS, ssh without a password) to the job's nodes, and its own folder visible there."
        findings.append(Finding("not-inspected", "warning", "\n".join(seen.problem.splitlines()[:3]), cause, fix))
    elif not alive:
        cause = "The job runs no Python rank at the moment: it is before, between or after its launches."
        findings.append(Finding("not-inspected", "note", "", cause, ""))
    answers = {verdict.makes_progress for verdict in verdicts}
    return Progress(findings, False if False in answers else True if answers == {True} else None)


def _judge_launch(ranks: list[Rank], silent_nodes: list[str]) -> Progress:
    waiting = [rank for rank in ranks if rank.waits_in]
    advances = any(rank.finished_some for rank in ranks)
    if advances and all(rank.waits_in in ("join", "barrier") for rank in waiting):
        return Progress([], makes_progress=True)
    if waiting:
        finding = _some_wait(ranks, waiting, silent_nodes)
        # With process sets, some ranks can train on while others wait.
        return Progress([replace(finding, severity="warning")]) if advances else Progress([finding], _progress(finding))
    if all(rank.finished_some is None and rank.moved for rank in ranks):
        return Progress([], makes_progress=True)
    finding = _none_waits(ranks)
    return Progress([finding], _progress(finding))


def _progress(finding: Finding) -> bool | None:
    return False if finding.severity == "error" else None


def _some_wait(ranks: list[Rank], waiting: list[Rank], silent_nodes: list[str]) -> Finding:
    absent = [rank for rank in ranks if not rank.waits_in]
    operations = [rank.stuck_operation for rank in waiting if rank.stuck_operation]
    waited = max([*(rank.seconds for rank in waiting), *(operation.seconds for operation in operations)])
    size = max(*(rank.size for rank in ranks), 1 + max(rank.number for rank in ranks))
    missing = set(range(size)) - {rank.number for rank in ranks}
    cause = where_they_are(grouped(ranks), are_all_ranks=not missing and not silent_nodes)
    if silent_nodes:
        cause = f"{words.host_list(silent_nodes)} gave no answer; {cause}"
    elif missing:
        cause = f"there is no process for rank{'s' * (len(missing) > 1)} {rank_ranges(missing)}; {cause}"
    still_works = all(rank.is_busy for rank in absent) if absent else any(each.started for each in operations)
    if missing or silent_nodes:
        still_works, fix = False, _FIX_MISSING
    elif absent:
        fix = _FIX_ABSENT_IN_TORCH if any(each.name.startswith("#") for each in operations) else _FIX_ABSENT
    else:
        fix = _FIX_ALL_ARRIVED if still_works or len({rank.waits_in for rank in waiting}) == 1 else _FIX_DIFFERENT
    may_be_a_pause = still_works and waited < _SECONDS_OF_A_PAUSE
    is_timed = any(each.kind != "collective" for each in operations)
    since = f"The wait has lasted {'' if is_timed else 'at least '}{words.duration(waited)}."
    return _finding(
        ranks,
        "warning" if may_be_a_pause else "error",
        f"{cause + '.' if silent_nodes else words.sentence(cause)} {since}",
        f"{_LOOK_AGAIN}\n{fix}" if may_be_a_pause else fix,
        culprits={rank.number for rank in absent} | missing,
    )


def _none_waits(ranks: list[Rank]) -> Finding:
    watched = words.duration(max(rank.seconds for rank in ranks))
    if not any(rank.stack for rank in ranks):
        cause = "No rank's stack can be read, so hvdkit can't tell whether the job makes progress."
        return replace(_finding(ranks, "warning", cause, ""), kind="not-inspected")
    places = where_they_are(grouped(ranks), are_all_ranks=True)
    if any(rank.moved for rank in ranks) or all(rank.is_busy for rank in ranks):
        cause = f"No collective was seen to finish in {watched}, but the job is working: {places}."
        return replace(_finding(ranks, "note", cause, _LOOK_AGAIN), kind="busy")
    # Before Horovod is loaded, it may just be a slow start.
    severity: Severity = "error" if any(rank.has_horovod for rank in ranks) else "warning"
    idle = {rank.number for rank in ranks if not rank.is_busy}
    fix = _FIX_STANDSTILL if len(idle) == len(ranks) else _FIX_ABSENT
    return _finding(ranks, severity, f"No rank has moved in {watched}: {places}.", fix, culprits=idle)


def _finding(ranks: list[Rank], severity: Severity, cause: str, fix: str, culprits: set[int] | None = None) -> Finding:
    if not all(rank.stack for rank in ranks):
        fix = f"{fix}\n{_FIX_NO_STACK}".strip()
    return Finding("stall", severity, their_stacks(grouped(ranks)), cause, fix, ranks=rank_ranges(culprits or ()))


def _running_alone(ranks: list[Rank]) -> Finding:
    alone = words.ranks_on_nodes({rank.number: rank.node for rank in ranks if rank.size == 1})
    cause = "Each rank runs alone, as 0 of 1, and trains a model of its own: the launcher doesn't fit Horovod's MPI."
    fix = "Launch as the script from `hvdkit job` does."
    return Finding("launcher-mismatch", "error", f"hvd.size() is 1 in {alone}", cause, fix)
