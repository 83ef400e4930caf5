"""The whole of `hvdkit verify --nodelist`: a job for each pair of nodes, round after round, and what they show."""

import logging
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.results.nodes import NodeStatus, folded, record_nodes
from hvdkit.results.runs import State
from hvdkit.site.values import squashed
from hvdkit.verify.cases import Case
from hvdkit.verify.check_runner import CheckRunner
from hvdkit.verify.check_variables import as_reframe_reads_them
from hvdkit.verify.node_search import NodeFinding, NodeSearch, Pair, PairResult
from hvdkit.verify.reframe import run_reframe

log = logging.getLogger(__name__)

MAX_NODES = 8192  # the pairs of a round must fit into one argument of ReFrame's
MAX_QUEUED_JOBS = 512


@dataclass(frozen=True)
class CheckedNodes:
    nodes: list[NodeStatus]
    rounds: int
    common_failure: str | None  # set if every pair failed

    @property
    def state(self) -> State:
        states = {node.state for node in self.nodes}
        if self.common_failure or "suspect" in states:
            return "fail"
        return "undecided" if "undecided" in states else "pass"


def nodes_named(nodelist: str) -> list[str]:
    too_few_or_many = InputError(f"--nodelist: nodes are tested in pairs, so name from 2 to {MAX_NODES} of them.")
    ranges = re.findall(r"(\d+)-(\d+)", " ".join(re.findall(r"\[.*?\]", nodelist, re.DOTALL)))
    if any(float(last) - float(first) >= MAX_NODES for first, last in ranges):  # NodeSet would spell each one out
        raise too_few_or_many
    try:
        # Without a resolver: `@group` would run the commands that ClusterShell's configuration names.
        nodes = NodeSet(",".join(nodelist.split()), resolver=RESOLVER_NOGROUP)
    except NodeSetException as error:
        raise InputError(f"--nodelist: {error}; write the nodes as in 'node[1-64],gpu7'") from error
    if not 2 <= len(nodes) <= MAX_NODES:
        raise too_few_or_many
    return list(nodes)


def job_for(runner: CheckRunner, nodes: list[str]) -> Job:
    """On the first partition that has all of the nodes."""
    if not runner.jobs[0].scheduler.chooses_nodes:
        raise InputError("--nodelist needs Slurm, to give each pair of nodes a job of its own.")
    missing = [set(nodes) - job.scheduler.node_states(job.queue).keys() for job in runner.jobs]
    if fewest := min(missing, key=len):
        partition = runner.jobs[missing.index(fewest)].partition
        raise InputError(
            f"--nodelist: the partition {partition} has no {folded(fewest)}. Test one partition at a time."
        )
    return runner.jobs[missing.index(fewest)]


def check_nodes(runner: CheckRunner, job: Job, nodes: list[str], folder: Path) -> CheckedNodes:
    """What it finds is stored with the nodes, and not with the module."""
    started = datetime.now(timezone.utc)
    search = NodeSearch(nodes, min_speed=min(0.9, float(as_reframe_reads_them(runner.variables)["min_efficiency"])))
    while True:
        _withdraw_nodes_out_of_service(search, job, nodes)
        if not (pairs := search.next_round()):
            break
        in_pairs = folded(node for pair in pairs for node in pair)
        log.info(f"Round {search.rounds + 1}: testing {in_pairs} in pairs", extra={"step": True})
        search.add(_run_round(runner, job, pairs, folder / f"round-{search.rounds + 1}"))
    statuses = [
        NodeStatus(
            node=node,
            partition=job.partition,
            time=started,
            bandwidth=search.best_bandwidth(node),
            speed=search.best_speed(node),
            **vars(finding),
        ).with_checks(search.checks(node, finding))
        for node, finding in search.findings().items()
    ]
    record_nodes(runner.results, statuses)
    return CheckedNodes(statuses, search.rounds, search.common_failure)


def _withdraw_nodes_out_of_service(search: NodeSearch, job: Job, nodes: list[str]) -> None:
    states = job.scheduler.node_states(job.queue)
    for node in states.keys() & nodes:
        if states[node].is_dead:
            search.withdraw(node, NodeFinding("suspect", "dead", str(states[node])))
        elif not states[node].takes_jobs:
            search.withdraw(node, NodeFinding("undecided", reason=str(states[node])))


def _run_round(runner: CheckRunner, job: Job, pairs: list[Pair], folder: Path) -> list[PairResult]:
    built = list(runner.build.manifest.plan.environment.frameworks)
    framework = next((name for name in map(squashed, runner.options.only) if name in built), built[0])
    each_pair = f"--parameterize=HorovodNodePair.pair={','.join(map('+'.join, pairs))}"
    selection = ["--tag=^nodes$", f"--tag=^{framework}$", each_pair, "--run"]
    variables = {name: value for name, value in runner.variables.items() if name != "nodes"}
    cases = run_reframe(runner.build, [job], folder, variables, selection, label=None, max_jobs=MAX_QUEUED_JOBS)
    return list(map(_pair_result, cases[job.partition]))


def _pair_result(case: Case) -> PairResult:
    first, second = case.pair.split("+")
    if case.state == "pass":
        return PairResult((first, second), **case.measurements, checks=case.node_checks)
    if case.nodes and not case.was_cut_short:
        return PairResult((first, second), failure=case.trouble, checks=case.node_checks)
    return PairResult((first, second), not_run=case.trouble)
