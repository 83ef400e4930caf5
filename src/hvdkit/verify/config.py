"""ReFrame's configuration for one build: the site's partitions, and the module as their one environment."""

import re
from typing import Any

from hvdkit.jobs.job import Job
from hvdkit.jobs.launch import as_shell_line
from hvdkit.jobs.script import setup_commands
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.record import digest
from hvdkit.verify.reframe_process import SubmittedJobs

_ENGINES = {"pyspark": "spark", "ray": "ray"}  # a package, and the feature that turns its checks on
_NOT_A_USE = "export HVDKIT_USAGE=off"  # or a nightly run would make every build look used


def partition_id(name: str) -> str:
    """A name that ReFrame takes. It must be the same in every run, because ReFrame compares runs by it."""
    allowed = _with_allowed_characters(name)
    return name if allowed == name else f"{allowed}-{digest(name)[:4]}"


def _environment_id(build: SelectedBuild) -> str:
    """The module's and not the build's, so that ReFrame's records outlive a rebuild."""
    return _with_allowed_characters(build.manifest.module.replace("/", "-"))


def _with_allowed_characters(name: str) -> str:
    return re.sub(r"^(?=[\d-])|[^\w-]", "_", name, flags=re.ASCII)


def reframe_config(build: SelectedBuild, jobs: list[Job], submitted: SubmittedJobs, max_jobs: int) -> dict[str, Any]:
    plan = build.manifest.plan
    facts = {
        "features": plan.features,
        "horovod_dir": str(plan.environment.site_packages / "horovod"),
        "mpi_library": str(plan.mpi.library),
        "mpi_version": plan.mpi.version,
    }
    engines = [name for package, name in _ENGINES.items() if package in build.manifest.python_packages]
    features = ["horovod", *plan.environment.frameworks, *engines]
    local = not jobs[0].submitting
    scheduler = jobs[0].scheduler.reframe_backend()
    partitions = [_partition(build, job, scheduler, submitted, max_jobs) for job in jobs]
    return {
        "systems": [{"name": "site", "hostnames": [".*"], "max_local_jobs": 1, "partitions": partitions}],
        "environments": [{"name": _environment_id(build), "features": features, "extras": {"horovod": facts}}],
        "general": [{"poll_rate_max": 10 if local else 2, "poll_rate_min": 4 if local else 0.5}],
        "logging": [{"handlers": [{"type": "file", "name": "reframe.log", "level": "debug"}]}],
    }


def _partition(
    build: SelectedBuild, job: Job, scheduler: str, submitted: SubmittedJobs, max_jobs: int
) -> dict[str, Any]:
    facts = job.layout.model_dump() | job.model_dump(include={"network", "bandwidth", "allocated_nodes"})
    setup = setup_commands(build.prefix, build.manifest, job, build.manifest.build)
    return {
        "name": partition_id(job.partition),
        "scheduler": scheduler,
        "launcher": "local",
        "access": job.directives,
        "environs": [_environment_id(build)],
        "max_jobs": max_jobs if job.submitting else 1,
        # Not `modules` and `env_vars`: ReFrame would expand the values, and load the module into itself.
        "prepare_cmds": [submitted.first_command, _NOT_A_USE, setup],
        "sched_options": job.scheduler.reframe_options(job.directives),
        "processor": {"num_cpus": 1},  # only stops ReFrame from probing this host, which may be a login node
        "extras": {"horovod": facts | {"launcher": as_shell_line(job.placing_launcher)}},
    }
