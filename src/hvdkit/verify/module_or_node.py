"""Whether a failed run is the fault of the module or of a node; and what a run's jobs saw of their nodes' hardware."""

import logging
from collections.abc import Callable
from datetime import datetime, timezone

from hvdkit.jobs.job import Job
from hvdkit.results.check_names import SPEED_CHECKS
from hvdkit.results.nodes import (
    FAULT_BY_CHECK,
    NodeCheck,
    NodeStatus,
    combined,
    folded,
    node_statuses,
    record_nodes,
    suspects_among,
)
from hvdkit.results.runs import Check, Run
from hvdkit.results.store import Results
from hvdkit.verify.cases import Case, nodes_of
from hvdkit.verify.check_runner import CheckRunner
from hvdkit.verify.node_pairs import check_nodes
from hvdkit.verify.node_search import ALL_PAIRS_UP_TO

log = logging.getLogger(__name__)

FEWEST_NODES_TO_COMPARE = 3  # with two, either could be the one with the slow link
_CAN_BREAK_ANY_CHECK = {"dead", "failing", "wrong bits", "GPU memory", "link errors"}
_TIMED_CHECKS = SPEED_CHECKS - {"binding", "network", "nccl-network"}


def with_nodes_judged(
    runner: CheckRunner, job: Job, cases: list[Case], judge: Callable[[list[Case]], Run]
) -> tuple[list[Case], list[NodeStatus]]:
    """The cases that count for the module, and the nodes that were examined or found faulty."""
    _clear_nodes_that_kept_up(runner, job, cases)
    started = datetime.now(timezone.utc)
    counting, suspects = _without_node_faults(runner, job, cases, judge)
    examined = examined_nodes(job.partition, [*cases, *counting])
    if short := {status.node for status in examined if any(check.shared for check in status.checks)}:
        suspects += _too_slow_in_pairs(runner, job, short, started)
    found = {status.node: status for status in record_examined(runner.results, examined, started)}
    found |= {each.node: each.with_checks(found.get(each.node, each).checks) for each in suspects}
    return counting, list(found.values())


def _too_slow_in_pairs(runner: CheckRunner, job: Job, hosts: set[str], started: datetime) -> list[NodeStatus]:
    """One slow node slows its whole job. Where nodes can't be tested in pairs, all of them stay suspects."""
    tested = {status.node for status in node_statuses(runner.results, job.partition) if status.time >= started}
    if hosts <= tested or not (nodes := _nodes_to_pair(job, hosts)):
        return []
    log.info(f"The bandwidth on {folded(hosts)} is too low; testing which node is the cause", extra={"step": True})
    if not (suspects := suspects_among(check_nodes(runner, job, nodes, runner.folder_for(job, "bandwidth")).nodes)):
        log.warning(f"{folded(hosts)} fell short of the bandwidth together, but not in pairs: look at the switches.")
    return suspects


def _without_node_faults(
    runner: CheckRunner, job: Job, cases: list[Case], judge: Callable[[list[Case]], Run]
) -> tuple[list[Case], list[NodeStatus]]:
    """The cases, and the faulty nodes. A case that ran on one is repeated elsewhere, or else left undecided."""
    suspects = _faulty_nodes(runner, job, cases, judge(cases), "nodes")
    if not suspects:
        return cases, []
    names = {suspect.node for suspect in suspects}
    affected = [case for case in cases if names & case.nodes]
    others = [
        node for node, state in job.scheduler.node_states(job.queue).items() if state.takes_jobs and node not in names
    ]
    if len(others) >= max(len(case.nodes) for case in affected):
        log.info(f"Repeating those checks without {folded(names)}", extra={"step": True})
        elsewhere = job.model_copy(update={"directives": job.scheduler.directives_avoiding(names, job.directives)})
        again = runner.repeat(elsewhere, affected, "without-suspects")
        cases = [again.get(case.name, case) for case in cases]
        suspects += _faulty_nodes(runner, elsewhere, cases, judge(cases), "more-nodes")
    return [_excused(case, suspects) for case in cases], list({each.node: each for each in suspects}.values())


def _faulty_nodes(runner: CheckRunner, job: Job, cases: list[Case], run: Run, purpose: str) -> list[NodeStatus]:
    """Among the nodes of the jobs that failed or lost a node, or whose speed has dropped."""
    failed = [case for case in cases if case.state == "fail" or (run.is_slower and case.measurements)]
    cut_short = [case for case in cases if case.was_cut_short]
    states = job.scheduler.node_states(job.queue) if nodes_of([*failed, *cut_short]) else {}
    failed += [case for case in cut_short if any(states[node].is_dead for node in case.nodes & states.keys())]
    if not (hosts := nodes_of(failed)):
        return []
    examined = suspects_among(examined_nodes(job.partition, cases))
    sick = [each for each in examined if each.node in hosts and each.fault != "low bandwidth"]
    if not (nodes := _nodes_to_pair(job, hosts)):
        return [*sick, *_slow_in_the_benchmark(runner, job, failed)]
    log.info(f"A check failed on {folded(hosts)}; testing whether a node is at fault", extra={"step": True})
    tested = check_nodes(runner, job, nodes, runner.folder_for(job, purpose))
    return [*sick, *(suspect for suspect in suspects_among(tested.nodes) if suspect.node in hosts)]


def _nodes_to_pair(job: Job, hosts: set[str]) -> list[str]:
    """These, and a few others to compare them with; none if that makes too few."""
    states = job.scheduler.node_states(job.queue)
    others = [node for node, state in states.items() if state.takes_jobs and node not in hosts]
    others.sort(key=lambda node: not states[node].is_idle)
    nodes = [*sorted(hosts & states.keys()), *others[: max(0, ALL_PAIRS_UP_TO - len(hosts))]]
    return nodes if len(nodes) >= FEWEST_NODES_TO_COMPARE else []


def _slow_in_the_benchmark(runner: CheckRunner, job: Job, cases: list[Case]) -> list[NodeStatus]:
    """Where nodes can't be tested in pairs, the benchmark's own timing of each node still shows a slow processor."""
    speeds = {node: speed for case in cases for node, speed in case.slow_nodes.items()}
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
    hosts = nodes_of([case for case in cases if case.state == "pass" and case.series and len(case.series.points) > 1])
    now = datetime.now(timezone.utc)
    recovered = [
        NodeStatus(node=status.node, partition=job.partition, time=now, state="healthy").with_checks(status.checks)
        for status in node_statuses(runner.results, job.partition)
        if status.fault == "slow processor" and status.node in hosts
    ]
    record_nodes(runner.results, recovered)


def _excused(case: Case, suspects: list[NodeStatus]) -> Case:
    """With its measurements left out, and undecided wherever a faulty node of its job can explain a failure."""
    own = [suspect for suspect in suspects if suspect.node in case.nodes]
    if not own:
        return case
    faults = {fault for suspect in own for fault in suspect.faults}
    slowed = SPEED_CHECKS if faults & {"slow link", "slow processor"} else _TIMED_CHECKS
    blame = ", ".join(f"{suspect.node} ({suspect.fault})" for suspect in own)
    reason = f"its job ran on {blame}, so it says nothing of the module"

    def excused(check: Check) -> Check:
        if check.result != "fail" or not (faults & _CAN_BREAK_ANY_CHECK or check.kind in slowed):
            return check
        kept = check.model_dump(include={"name", "workload", "log"})
        return Check(**kept, result="skip", reason=reason, undecided=True, suspects=[suspect.node for suspect in own])

    return case.model_copy(update={"checks": list(map(excused, case.checks)), "measurements": {}})


def examined_nodes(partition: str, cases: list[Case]) -> list[NodeStatus]:
    by_node: dict[str, list[NodeCheck]] = {}
    for case in cases:
        for node, checks in case.node_checks.items():
            by_node.setdefault(node, []).extend(checks)
    now = datetime.now(timezone.utc)
    return [
        NodeStatus(node=node, partition=partition, time=now, state="healthy").with_checks(combined(checks))
        for node, checks in by_node.items()
    ]


def required_but_not_run(partition: str, cases: list[Case], required: list[str]) -> list[Check]:
    """For each required check of nodes that didn't judge all of them. It never counts against the module."""
    nodes, found = examined_nodes(partition, cases), []
    for name in filter(required.__contains__, FAULT_BY_CHECK):
        own = {status.node: check for status in nodes for check in status.checks if check.name == name}
        skips = [f"was skipped on {node}: {check.reason}" for node, check in own.items() if check.result == "skip"]
        if why := next(iter(skips), None) if own else "didn't run":
            found.append(Check.that_tested_nothing(f"verify:{name}", f"required, but it {why}"))
    return found


def record_examined(results: Results, examined: list[NodeStatus], started: datetime) -> list[NodeStatus]:
    """Returns them with what pairs have shown since `started`. Only a check that passes clears its old fault."""
    if not examined:
        return []
    known = {status.node: status for status in node_statuses(results, examined[0].partition)}
    of_this_run, to_store = [], []
    for status in examined:
        earlier = known.get(status.node)
        if earlier and earlier.time >= started:
            status = _afresh(status).with_checks(combined([*status.checks, *earlier.checks]))
        of_this_run.append(status)
        if earlier:
            decided = {check.name for check in status.checks if check.result != "skip"}
            uncleared = [check for check in earlier.checks if check.result == "fail" and check.name not in decided]
            found_in_pairs = earlier.state == "suspect" and earlier.fault not in FAULT_BY_CHECK.values()
            base = earlier if found_in_pairs else _afresh(earlier).model_copy(update={"time": status.time})
            status = base.with_checks(combined([*status.checks, *uncleared]))
        to_store.append(status)
    record_nodes(results, [status for status in to_store if any(check.result != "skip" for check in status.checks)])
    return of_this_run


def _afresh(status: NodeStatus) -> NodeStatus:
    return status.model_copy(update={"state": "healthy", "fault": None, "reason": ""})
