"""Where a build stands: the result that counts for each check on each partition. Every command shows this one verdict.

A failure, or an undecided check, stands until a run passes that check on as many nodes and with the same workload; one
that compares speeds, at the same node counts. Each run is stored with the verdict that it led to, so that only the
newest file need be read. A pass goes stale with age.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import islice

from hvdkit.publish.build_folders import Build, UnreadableBuild
from hvdkit.results.history import metrics
from hvdkit.results.runs import Check, LatestCheck, PartitionVerdict, Run, State, worst_state
from hvdkit.results.store import Results, time_after

RUNS_READ_WITHOUT_A_VERDICT = 30  # the first release stored none
_CLOCKS_MAY_DIFFER_BY = timedelta(hours=1)
_ABOUT_THE_RUN = {"job", "verify"}  # these never pass: they are only there when they fail


@dataclass(frozen=True)
class BuildVerdict:
    build: str
    partitions: dict[str, PartitionVerdict]

    @property
    def state(self) -> State:
        return worst_state(verdict.state for verdict in self.partitions.values())

    @property
    def verified(self) -> bool:
        """Whether all checks were run lately on some partition, and none stands failed or undecided on any."""
        return self.state == "pass" and any(verdict.complete for verdict in self.partitions.values())

    @property
    def last_run(self) -> datetime | None:
        return max((verdict.last_run for verdict in self.partitions.values() if verdict.last_run), default=None)

    @property
    def problems(self) -> list[tuple[str, LatestCheck]]:
        """The checks that stand failed or undecided, each with its partition."""
        return [(name, latest) for name, verdict in self.partitions.items() for latest in verdict.problems]


def build_verdict(results: Results, build: Build) -> BuildVerdict:
    partitions = {}
    for paths in results.histories(build.module).values():
        if (verdict := verdict_after(results.read(paths, build.build))).partition:
            partitions[verdict.partition] = as_of_today(verdict, results, build)
    return BuildVerdict(build.build, partitions)


def as_of_today(stored: PartitionVerdict, results: Results, build: Build | None) -> PartitionVerdict:
    def is_recent(time: datetime | None) -> bool:
        return time is not None and not _is_ahead(time) and datetime.now(timezone.utc) - time <= results.max_age

    today = {"is_stale": not is_recent(stored.last_run), "complete": is_recent(_last_complete_run(stored))}
    return _with_manifest_damage(stored.model_copy(update=today), build)


def _last_complete_run(verdict: PartitionVerdict) -> datetime | None:
    """Earlier releases stored only the time of each check."""
    times = (latest.time for latest in verdict.checks if latest.from_a_complete_run)
    return verdict.last_complete_run or max(times, default=verdict.last_run if verdict.complete else None)


def _is_ahead(time: datetime | None) -> bool:
    """Whether it comes from a clock that was fast, so that its true age is unknown."""
    return time is not None and time > datetime.now(timezone.utc) + _CLOCKS_MAY_DIFFER_BY


def _with_manifest_damage(verdict: PartitionVerdict, build: Build | None) -> PartitionVerdict:
    """A build without a manifest can't be verified, so no run would ever replace its last good result."""
    if not isinstance(build, UnreadableBuild) or build.needs_newer_hvdkit:
        return verdict
    check, now = Check(name="manifest", result="fail", reason=build.problem), datetime.now(timezone.utc)
    damage = LatestCheck(check=check, time=now, nodes=1, workloads=[], from_a_complete_run=True)
    return verdict.model_copy(update={"checks": [damage, *verdict.checks]})


def verdict_after(newest_first: Iterable[Run]) -> PartitionVerdict:
    """From the runs of one build on one partition."""
    verdict = PartitionVerdict()
    since: list[Run] = []
    for run in islice(newest_first, RUNS_READ_WITHOUT_A_VERDICT):
        verdict = run.verdict_so_far or verdict
        if run.verdict_so_far and not _is_ahead(verdict.last_run):
            break
        since.insert(0, run)
    # An earlier release filed a run from a fast clock above those that followed it.
    for run in sorted(since, key=lambda run: not _is_ahead(run.started)):
        verdict = _after(verdict, run)
    return verdict


def record(results: Results, run: Run) -> Run:
    """Stores the run with the verdict that it leads to, and returns it so."""
    with results.locked():
        paths = results.paths(run.module, run.partition)
        stored = run.model_copy(update={"verdict_so_far": _after(verdict_after(results.read(paths, run.build)), run)})
        results.save(stored, time_after(paths, run.started))  # only the newest file's verdict is read
    return stored


def age(time: datetime) -> str:
    seconds = (datetime.now(timezone.utc) - time).total_seconds()
    if _is_ahead(time):
        return f"on {time:%Y-%m-%d %H:%M} UTC, by a clock that is ahead of this host's"
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def describe(partition: str, latest: LatestCheck) -> str:
    outcome = "failed" if latest.check.result == "fail" else "was undecided"
    return f"{latest.check.name} {outcome} on {partition}, {age(latest.time)}"


def rerun_command(build: str, partition: str, latest: LatestCheck) -> str:
    """A run that can replace this result."""
    where = {"local": "--local", "default": ""}.get(partition, f"--partition {shlex.quote(partition)}")
    counts = sorted({1, latest.nodes, *latest.node_counts})
    nodes = f"--nodes {','.join(map(str, counts))}" if len(counts) > 1 or latest.workloads else ""
    trained = re.search(r"(\w+), batch (\d+)", " ".join(latest.workloads))
    workload = f"-S model={trained[1]} -S batch={trained[2]}" if trained else ""
    compiling = "--require compile" if latest.check.name == "compile" else ""
    needs_benchmarks = "tf_cnn_benchmarks" in " ".join([latest.check.name, *latest.workloads])
    benchmarks = f"--benchmarks {shlex.quote(str(latest.benchmarks or 'DIR'))}" if needs_benchmarks else ""
    return " ".join(filter(None, ["hvdkit verify", build, where, nodes, workload, benchmarks, compiling]))


def _after(before: PartitionVerdict, run: Run) -> PartitionVerdict:
    by_name: dict[str, list[LatestCheck]] = defaultdict(list)
    for latest in (each for first in before.checks for each in (first, *first.others)):
        if not _is_outdated(latest, run):
            time = min(latest.time, run.started) if _is_ahead(latest.time) else latest.time
            by_name[latest.check.name].append(latest.model_copy(update={"others": [], "time": time}))
    for check in (check for check in run.checks if not check.untested):
        kept = [old for old in by_name[check.name] if not _replaces(check, old, run)]
        by_name[check.name] = kept if kept and not _found_a_fault(check) else [*kept, _as_latest(check, run)]
    last_complete_run = _last_complete_run(before)
    return PartitionVerdict(
        partition=run.partition,
        last_run=before.last_run if _was_cut_short(run) and before.last_run else _later(before.last_run, run.started),
        complete=before.complete or run.complete,
        last_complete_run=_later(last_complete_run, run.started) if run.complete else last_complete_run,
        checks=[first.model_copy(update={"others": others}) for first, *others in by_name.values()],
    )


def _later(earlier: datetime | None, started: datetime) -> datetime:
    return started if earlier is None or _is_ahead(earlier) else max(earlier, started)


def _was_cut_short(run: Run) -> bool:
    return any(check.untested for check in run.checks)


def _found_a_fault(check: Check) -> bool:
    return check.result == "fail" and not check.is_unmet and not check.suspects


def _is_outdated(old: LatestCheck, run: Run) -> bool:
    """Whether the run does away with an earlier result even if it has none of that name."""
    if old.check.kind == "files":  # every run looks at them, and reports only damage
        return True
    if old.check.kind in _ABOUT_THE_RUN or (old.check.is_unmet and not old.check.undecided):
        return run.complete or not (old.from_a_complete_run or _was_cut_short(run))
    return run.accepted and run.complete and not _repeats(run, old)


def _replaces(new: Check, old: LatestCheck, run: Run) -> bool:
    if old.check.verdict == "skip" or (old.check.is_unmet and not old.check.undecided):
        return True
    if new.verdict == "skip" or new.suspects:  # it says nothing of the build
        return False
    if old.check.verdict == "pass":
        return True
    if _found_a_fault(old.check):
        return (_found_a_fault(new) or new.result == "pass") and _repeats(run, old)
    return _found_a_fault(new) or _repeats(run, old)


def _repeats(run: Run, old: LatestCheck) -> bool:
    tried = {*run.workloads, *(check.workload for check in run.checks if check.name == old.check.name)}
    has_the_nodes = run.most_nodes >= old.nodes and set(old.node_counts) <= run.nodes_measured(old.workloads)
    return has_the_nodes and set(old.workloads) <= tried


def _as_latest(check: Check, run: Run) -> LatestCheck:
    scaled = [series for series in run.series if check.name == f"{series.benchmark}-scaling:{series.framework}"]
    named = [title for title in run.workloads if title in check.reason]
    titles = [check.workload, *(series.title for series in scaled), *named]
    compared = {point.nodes for series in scaled for point in series.points}
    compared |= {metric.nodes for metric in metrics(run) if metric.name in check.reason}
    nodes = 1 if check.kind.startswith(("compile", "files", "spark", "ray")) else run.most_nodes
    return LatestCheck(
        check=check,
        time=run.started,
        nodes=nodes,
        workloads=list(dict.fromkeys(filter(None, titles))),
        node_counts=sorted(compared),
        benchmarks=run.benchmarks,
        from_a_complete_run=run.complete,
    )
