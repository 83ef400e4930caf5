"""Whether a failed run is the fault of the module, or of a node that its jobs happened to get."""

import logging
from collections.abc import Callable
from datetime import datetime, timezone

from hvdkit.jobs.job import Job
from hvdkit.results.check_names import SPEED_CHECKS
from hvdkit.results.nodes import NodeStatus, folded, node_statuses, record_nodes, suspects_among
from hvdkit.results.runs import Run
from hvdkit.verify.cases import hosts_of, verdict_of
from hvdkit.verify.check_runner import CheckRunner
from hvdkit.verify.node_pairs import check_nodes
from hvdkit.verify.node_search import ALL_PAIRS_UP_TO
from hvdkit.verify.reframe import Case

log = logging.getLogger(__name__)

FEWEST_NODES_TO_COMPARE = 3  # with two, either could be the one with the slow link


def without_node_faults(
    runner: CheckRunner, job: Job, cases: list[Case], judge: Callable[[list[Case]], Run]
) -> tuple[list[Case], list[NodeStatus]]:
    """The cases, and the faulty nodes. A case that ran on one is repeated elsewhere, or else left undecided."""
    _clear_nodes_that_kept_up(runner, job, cases)
    suspects = _faulty_nodes(runner, job, cases, judge(cases), "nodes")
    if not suspects:
        return cases, []
    names = {suspect.node for suspect in suspects}
    affected = [case for case in cases if names & hosts_of(case)]
    others = [
        node for node, state in job.scheduler.node_states(job.queue).items() if state.takes_jobs and node not in names
    ]
    if len(others) >= max(len(hosts_of(case)) for case in affected):
        log.info(f"Repeating those checks without {folded(names)}", extra={"step": True})
        again = runner.repeat(_excluding(job, names), affected, "without-suspects")
        cases = [again.get(case["display_name"], case) for case in cases]
        suspects += _faulty_nodes(runner, _excluding(job, names), cases, judge(cases), "more-nodes")
    return [_excused(case, suspects) for case in cases], list({each.node: each for each in suspects}.values())


def _faulty_nodes(runner: CheckRunner, job: Job, cases: list[Case], run: Run, purpose: str) -> list[NodeStatus]:
    """Among the nodes of the jobs that failed, or whose speed has dropped."""
    failed = [case for case in cases if verdict_of(case) == "fail" or (run.is_slower and case.get("measurements"))]
    if not (hosts := hosts_of(*failed)):
        return []
    states = job.scheduler.node_states(job.queue)
    others = [node for node, state in states.items() if state.takes_jobs and node not in hosts]
    others.sort(key=lambda node: not states[node].is_idle)
    nodes = [*sorted(hosts & states.keys()), *others[: max(0, ALL_PAIRS_UP_TO - len(hosts))]]
    if len(nodes) < FEWEST_NODES_TO_COMPARE:
        return _slow_in_the_benchmark(runner, job, failed)
    log.info(f"A check failed on {folded(hosts)}; testing whether a node is at fault", extra={"step": True})
    tested = check_nodes(runner, job, nodes, runner.folder_for(job, purpose))
    return [suspect for suspect in suspects_among(tested.nodes) if suspect.node in hosts]


def _slow_in_the_benchmark(runner: CheckRunner, job: Job, cases: list[Case]) -> list[NodeStatus]:
    """Where nodes can't be tested in pairs, the benchmark's own timing of each node still shows a slow processor."""
    speeds = {node: speed for case in cases for node, speed in _slow_nodes_of(case).items()}
    found = [
        NodeStatus(
            node=node,
            partition=job.partition,
            time=datetime.now(timezone.utc),
            state="suspect",
            fault="slow processor",
            reason=f"with no communication at all, it computes at {speed:.0%} of the other nodes' speed",
        )
        for node, speed in speeds.items()
    ]
    record_nodes(runner.results, found)
    return found


def _clear_nodes_that_kept_up(runner: CheckRunner, job: Job, cases: list[Case]) -> None:
    """A benchmark on several nodes that passes has timed each of them, and found none slow."""
    timed = [case for case in cases if len(case.get("measurements", {}).get("points", [])) > 1]
    hosts = hosts_of(*(case for case in timed if verdict_of(case) == "pass"))
    recovered = [
        NodeStatus(node=status.node, partition=job.partition, time=datetime.now(timezone.utc), state="healthy")
        for status in node_statuses(runner.results, job.partition)
        if status.fault == "slow processor" and status.node in hosts
    ]
    record_nodes(runner.results, recovered)


def _slow_nodes_of(case: Case) -> dict[str, float]:
    return dict(case.get("measurements", {}).get("slow_nodes", {}))


def _excluding(job: Job, nodes: set[str]) -> Job:
    """Only the last --exclude counts, so the site's own is merged into it."""
    lists = [line.split("=" if "=" in line else None, 1)[1].strip("'") for line in job.directives if _excludes(line)]
    kept = [line for line in job.directives if not _excludes(line)]
    return job.model_copy(update={"directives": [*kept, f"--exclude={folded([*lists, *nodes])}"]})


def _excludes(directive: str) -> bool:
    return directive.startswith(("--exclude=", "--exclude ", "-x "))


def _excused(case: Case, suspects: list[NodeStatus]) -> Case:
    """With its measurements left out, and undecided wherever a faulty node of its job can explain a failure."""
    own = [suspect for suspect in suspects if suspect.node in hosts_of(case)]
    if not own:
        return case
    only_slow = all(str(suspect.fault).startswith("slow") for suspect in own)
    blame = ", ".join(f"{suspect.node} ({suspect.fault})" for suspect in own)
    undecided = {"result": "skip", "undecided": True, "suspects": [suspect.node for suspect in own], "broken": False}

    def excused(verdict: dict[str, object]) -> dict[str, object]:
        if verdict["result"] != "fail" or (only_slow and verdict["name"] not in SPEED_CHECKS):
            return verdict
        return verdict | undecided | {"reason": f"its job ran on {blame}, so it says nothing of the module"}

    verdicts = case["verdicts"] or [{"name": "job", "result": "fail"}]
    return case | {"verdicts": list(map(excused, verdicts)), "measurements": {}, "result": "pass"}
