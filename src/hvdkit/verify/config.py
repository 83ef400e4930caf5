"""ReFrame's configuration for one build: the site's partitions, and the module as their one environment."""

import re
from typing import Any

from hvdkit.jobs.job import Job
from hvdkit.jobs.launch import as_shell_line
from hvdkit.jobs.script import setup_commands
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.record import digest
from hvdkit.verify.submitted_jobs import SubmittedJobs

_ENGINES = {"pyspark": "spark", "ray": "ray"}  # a package, and the feature that turns its checks on
_NOT_A_USE = "export HVDKIT_USAGE=off"  # or a nightly run would make every build look used

# A job that is pending for one of these reasons would wait for ever. ReqNodeNotAvail and PartitionDown aren't among
# them: a job has those before and during maintenance, and runs afterwards. `max_pending` ends a wait that is too long.
_HOPELESS_REASONS = [
    *("PartitionConfig", "PartitionInactive", "PartitionNodeLimit", "PartitionTimeLimit", "MaxMemPerLimit"),
    *("AccountNotAllowed", "QOSNotAllowed", "QOSMinCpuNotSatisfied", "QOSMinGRES", "QOSMinNode"),
    *(f"{whose}Max{what}PerJobLimit" for whose in ("QOS", "Assoc") for what in ("WallDuration", "Node", "Cpu")),
    *("QOSMaxMemoryPerJob", "QOSMaxMemoryPerNode", "AssocMaxMemPerJob", "AssocMaxMemPerNode"),
    *("QOSMaxCpuPerNode", "QOSMaxGRESPerJob", "QOSMaxGRESPerNode"),
    *("AssocMaxCpuPerNode", "AssocMaxGRESPerJob", "AssocMaxGRESPerNode"),
]

# ReFrame hides every SBATCH_ variable from sbatch. These say who pays and where a job may run, not what it looks
# like, so they are let through. Each would override its option, so it passes only where the site file gives none.
_SBATCH_OPTIONS = {
    "SBATCH_ACCOUNT": "--account|-A",
    "SBATCH_QOS": "--qos|-q",
    "SBATCH_PARTITION": "--partition|-p",
    "SBATCH_CONSTRAINT": "--constraint|-C",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_WCKEY": "--wckey",
    "SBATCH_NETWORK": "--network",
}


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
    facts = job.layout.model_dump() | {"network": job.network, "allocated_nodes": job.allocated_nodes}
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
        "sched_options": _backend_options(job),
        "processor": {"num_cpus": 1},  # only stops ReFrame from probing this host, which may be a login node
        "extras": {"horovod": facts | {"launcher": as_shell_line(job.launcher)}},
    }


def _backend_options(job: Job) -> dict[str, Any]:
    unstated = [
        variable
        for variable, option in _SBATCH_OPTIONS.items()
        if not any(re.match(option, line) for line in job.directives)
    ]
    return {"use_nodes_option": True, "slurm_job_cancel_reasons": _HOPELESS_REASONS, "slurm_envvar_whitelist": unstated}
