"""The whole of `hvdkit tune`: run the search as one ReFrame job, and read what it found."""

import logging
import os
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.errors import InputError, StepError
from hvdkit.jobs.job import Job
from hvdkit.jobs.saved_tuning import Tuning, Tunings
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.jobs.variables import speed_settings
from hvdkit.record import Record
from hvdkit.results.store import Results
from hvdkit.site.values import squashed, suggestion
from hvdkit.verify.check_runner import site_variables
from hvdkit.verify.check_variables import require_known_variables
from hvdkit.verify.reframe import run_reframe
from hvdkit.verify.run import new_log_folder

log = logging.getLogger(__name__)

_SPEED_VARIABLES = ("HOROVOD_CYCLE_TIME", "HOROVOD_EVENT_LOOP", "HOROVOD_FUSION_THRESHOLD", "HOROVOD_THREAD_AFFINITY")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
_WORKLOAD_VARIABLES = ("model", "batch", "steps", "stall_seconds", "python", "max_pending_time")


class Trial(Record):
    role: str  # search; then defaults, tuned and unconnected
    settings: dict[str, str]
    speed: float | None  # images a second
    trouble: str | None


class Outcome(Record):
    workload: str
    nodes: int
    ranks: int
    settings: dict[str, str]
    confirmed: bool
    reason: str
    speedup: float | None
    of_limit: float | None
    defaults: list[float]  # images a second, in each of the alternating runs
    tuned: list[float]
    unconnected: list[float]
    trials: list[Trial]
    logs: Path


def tune(
    build: SelectedBuild,
    job: Job,
    results: Results,
    *,
    nodes: int,
    seconds: int,
    framework: str | None,
    variables: Mapping[str, str],
) -> Outcome:
    """`job` runs on Horovod's own defaults. The search starts from what jobs on its partition get today."""
    plan = build.manifest.plan
    _check_layout(build, job, nodes)
    require_known_variables(variables)
    fixed = _already_set(build, job)
    saved = Tunings(build.prefix, plan.module).by_partition(plan.event_loop).get(job.partition)
    today = speed_settings(job.layout, saved)
    ours = {
        "nodes": str(nodes),
        "budget": str(seconds),
        "start": " ".join(f"{setting.name}={setting.value}" for setting in today if setting.name not in fixed),
        "yield_when_idle": " ".join(map("=".join, plan.mpi.row.yield_when_idle.items())),
        "fixed": " ".join(fixed),
    }
    from_site = {name: value for name, value in site_variables(build).items() if name in _WORKLOAD_VARIABLES}
    folder = new_log_folder(results)
    selection = ["--tag=^tuning$", f"--tag=^{_framework(build, framework)}$", "--run"]
    log.info(f"Tuning {plan.module} on {job.partition}, for up to {seconds / 60:.3g} minutes", extra={"step": True})
    if fixed:
        log.info(f"Already set by you or the site, and so not tuned: {', '.join(fixed)}")
    cases = run_reframe(build, [job], folder, {**from_site, **ours, **variables}, selection)[job.partition]
    if not cases:
        raise StepError("ReFrame ran no job.", log=folder / "reframe.out")
    (case,) = cases
    if case.state != "pass":
        raise StepError(f"Tuning failed: {case.trouble or case.checks[0].reason}", log=case.checks[0].log or folder)
    return Outcome(**case.measurements, logs=folder)


def keep(build: SelectedBuild, job: Job, outcome: Outcome) -> Path:
    module = build.manifest.module
    found = outcome.model_dump(include={"settings", "speedup", "workload", "nodes"})
    found["event_loop"] = build.manifest.plan.event_loop
    where = {"partition": job.partition, "queue": job.queue, "layout": job.layout}
    return Tunings(build.prefix, module).save(
        Tuning.model_validate({"module": module, "measured": datetime.now(timezone.utc), **where, **found})
    )


def _check_layout(build: SelectedBuild, job: Job, nodes: int) -> None:
    module, for_gpus = build.manifest.module, build.manifest.plan.gpu != "none"
    if for_gpus != bool(job.layout.gpus_per_node):
        mismatch = "for GPUs, and the partition {} has none" if for_gpus else "for CPUs, and the partition {} has GPUs"
        raise InputError(
            f"{module} is built {mismatch.format(job.partition)} (`gpus_per_node` in the site file). "
            "Settings found on CPUs must not reach GPU jobs, so choose another module or partition."
        )
    if nodes * job.layout.ranks_per_node < 2:
        raise InputError(f"A node of {job.partition} runs one rank, which exchanges nothing. Give --nodes 2 or more.")


def _already_set(build: SelectedBuild, job: Job) -> list[str]:
    manifest = build.manifest
    # Variables that a loaded module set from saved tuning don't count, because the job unloads that module first.
    earlier = os.environ.get("HVDKIT_TUNED", "").split(";")
    names = {name for name, value in os.environ.items() if value and f"{name}={value}" not in earlier}
    names |= {setting.name for setting in (*manifest.module_settings, *job.variables)}
    return [
        name
        for name in (*_SPEED_VARIABLES, *_THREAD_VARIABLES, *manifest.plan.mpi.row.yield_when_idle)
        if name in names
    ]


def _framework(build: SelectedBuild, wanted: str | None) -> str:
    built = build.manifest.plan.environment.frameworks
    if found := next((name for name in built if not wanted or name == squashed(wanted)), None):
        return found
    raise InputError(f"--framework: {build.manifest.module} has no '{wanted}'; {suggestion(wanted or '', built)}")
