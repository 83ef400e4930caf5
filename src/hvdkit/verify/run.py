"""The whole of `hvdkit verify` for one build: run the checks, judge them, and keep the results."""

import importlib.metadata
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.jobs.job import Job
from hvdkit.journal import redact
from hvdkit.publish.build_folders import damage, how_to_replace
from hvdkit.results.check_names import KINDS, asked_for_but_not_run, with_requirements
from hvdkit.results.history import against_history
from hvdkit.results.nodes import NodeStatus, folded, suspects_among
from hvdkit.results.runs import Check, Run, State, worst_state
from hvdkit.results.store import Results, stamp
from hvdkit.results.verdict import record
from hvdkit.site.values import squashed
from hvdkit.verify.cases import Case, nodes_of
from hvdkit.verify.check_runner import CheckRunner
from hvdkit.verify.module_or_node import required_but_not_run, with_nodes_judged

log = logging.getLogger(__name__)

TIMES_LONGER = 4  # how much longer each timing takes when a result was too noisy to judge


@dataclass(frozen=True)
class Verified:
    module: str
    build: str
    logs: Path
    runs: list[Run] = field(default_factory=list)  # one for each partition
    nodes: list[NodeStatus] = field(default_factory=list)  # those that were examined, or found faulty
    error: str | None = None  # why there are no runs

    @property
    def suspects(self) -> list[NodeStatus]:
        return suspects_among(self.nodes)

    @property
    def state(self) -> State:
        """Of the module alone."""
        return "fail" if self.error else worst_state(run.state for run in self.runs)

    @property
    def passed(self) -> bool:
        """Whether all that was asked for is proved, and no node is at fault."""
        return self.state == "pass" and not self.suspects


def new_log_folder(results: Results) -> Path:
    return results.writable() / "logs" / stamp(datetime.now(timezone.utc))


def verify(runner: CheckRunner, beside_others: bool = False) -> Verified:
    manifest, started = runner.build.manifest, datetime.now(timezone.utc)
    # Read the history first: if that fails, no node hours have been spent.
    earlier = {job.partition: runner.results.history(manifest.module, job.partition) for job in runner.jobs}
    damaged = _damaged_files(runner)
    first_cases = runner.run(beside_others)
    runs, nodes = [], []
    for job in runner.jobs:

        def judge(cases: list[Case], job: Job = job) -> Run:
            return _judged(runner, job, cases, started, earlier[job.partition], damaged)

        cases = _with_longer_measurements(runner, job, first_cases[job.partition])
        cases = _with_bandwidth_confirmed(runner, job, cases, judge)
        cases, found = with_nodes_judged(runner, job, cases, judge)
        runs.append(record(runner.results, judge(cases)))
        nodes += found
    return Verified(manifest.module, manifest.build, runner.folder, runs, nodes)


def _damaged_files(runner: CheckRunner) -> list[Check]:
    manifest = runner.build.manifest
    if found := damage(manifest):
        return [Check(name="files", result="fail", reason=f"the build is damaged: {found}. {how_to_replace(manifest)}")]
    return []


def _with_longer_measurements(runner: CheckRunner, job: Job, cases: list[Case]) -> list[Case]:
    if not (undecided := [case for case in cases if case.state == "undecided" and not case.was_cut_short]):
        return cases
    log.info(f"Too noisy to judge on {job.partition}; measuring {TIMES_LONGER} times as long", extra={"step": True})
    return _with_new_measurements(cases, runner.repeat(job, undecided, "longer", longer=str(TIMES_LONGER)))


def _with_bandwidth_confirmed(
    runner: CheckRunner, job: Job, cases: list[Case], judge: Callable[[list[Case]], Run]
) -> list[Case]:
    """Other jobs can hold the network for as long as a sweep takes, so a drop counts only if a second job sees it."""
    if not (dropped := [case for case in cases if case.sweep and case.state == "pass" and judge([case]).is_slower]):
        return cases
    log.info(f"The bandwidth on {job.partition} has dropped; measuring it again", extra={"step": True})
    return _with_new_measurements(cases, runner.repeat(job, dropped, "again"))


def _with_new_measurements(cases: list[Case], repeated: dict[str, Case]) -> list[Case]:
    """A repeated job that measured nothing, as when it ran into its time limit, says nothing of the module."""
    measured = {name: case for name, case in repeated.items() if case.measurements}
    return [measured[case.name].after(case) if case.name in measured else case for case in cases]


def _judged(
    runner: CheckRunner, job: Job, cases: list[Case], started: datetime, earlier: list[Run], damaged: list[Check]
) -> Run:
    build, node_counts = runner.build, runner.options.node_counts(runner.build)
    run = Run(
        module=build.manifest.module,
        build=build.manifest.build,
        partition=job.partition,
        started=started,
        complete=not runner.options.only and not any(case.was_cut_short for case in cases),
        accepted=runner.options.accept,
        node_counts=node_counts,
        benchmarks=Path(found) if (found := runner.variables.get("benchmarks")) else None,
        conditions=_conditions(job, cases),
        checks=[*damaged, *(check for case in cases for check in case.checks)],
        series=[case.series for case in cases if case.series],
        sweeps=[case.sweep for case in cases if case.sweep],
    )
    checks = [*run.checks, *against_history(run, earlier, build.site.verify.max_drop)]
    # The build is compiled once, with the first partition.
    elsewhere = () if job is runner.jobs[0] else ("compile",)
    required = [name for name in runner.required if name not in elsewhere]
    checks = with_requirements(checks, required, across_nodes=len(node_counts) > 1)
    if all(check.verdict == "skip" for check in checks):
        checks.append(Check(name="verify", result="fail", reason="no check ran", log=runner.folder))
    if worst_state(check.verdict for check in checks) == "pass":
        asked = [name for name in runner.options.only if squashed(name) not in elsewhere]
        if runner.options.benchmarks and run.benchmarks and any(check.kind == "tf_cnn_benchmarks" for check in checks):
            asked.append("tf_cnn_benchmarks")
        checks += [*asked_for_but_not_run(checks, asked), *required_but_not_run(job.partition, cases, required)]
    return run.model_copy(update={"checks": sorted(checks, key=_order)})


def _conditions(job: Job, cases: list[Case]) -> dict[str, str]:
    """What a later run can compare, to say what changed on the night when the module became slower."""
    conditions = {name: value for case in cases for name, value in case.conditions.items()}
    conditions |= {f"${setting.name}": setting.value for setting in job.variables}
    conditions |= {"launcher": " ".join(job.launcher), "job options": " ".join(job.directives)}
    conditions |= {"hvdkit": importlib.metadata.version("hvdkit"), "nodes": folded(nodes_of(cases))}
    return {name: redact(value) for name, value in conditions.items() if value}


def _order(check: Check) -> tuple[int, str]:
    return (KINDS.index(check.kind) if check.kind in KINDS else -1), check.name
