"""The options of ReFrame's back end."""

import re
from typing import Any

from hvdkit.jobs.job import Job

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


def backend_options(job: Job) -> dict[str, Any]:
    unstated = [
        variable
        for variable, option in _SBATCH_OPTIONS.items()
        if not any(re.match(option, line) for line in job.directives)
    ]
    return {"use_nodes_option": True, "slurm_job_cancel_reasons": _HOPELESS_REASONS, "slurm_envvar_whitelist": unstated}
