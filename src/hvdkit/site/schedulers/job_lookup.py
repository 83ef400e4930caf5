"""Asks a scheduler about a job, by its id."""

from hvdkit.errors import InputError
from hvdkit.site.schedulers import pbs_job, slurm_job
from hvdkit.site.schedulers.job_record import JobRecord
from hvdkit.site.schedulers.table import schedulers

_WITH_HISTORY = {"slurm": slurm_job.slurm_jobs, "pbs": pbs_job.pbs_jobs}
_IN_THE_QUEUE = {"slurm": slurm_job.jobs_in_controller, "pbs": pbs_job.jobs_in_server}


def read_jobs(scheduler: str, job_id: str) -> list[JobRecord]:
    """The job, or each element of an array. Raises UnknownJobError, or InputError if the scheduler can't be asked."""
    _check_scheduler(scheduler)
    return _WITH_HISTORY[scheduler](job_id)


def job_is_active(scheduler: str, job_id: str) -> bool:
    """Whether the job is queued or running. Raises InputError if the scheduler can't be asked."""
    _check_scheduler(scheduler)
    return any(job.is_active for job in _IN_THE_QUEUE[scheduler](job_id))


def _check_scheduler(scheduler: str) -> None:
    if scheduler not in _WITH_HISTORY:
        found = f"this machine has {row.title}" if (row := schedulers().get(scheduler)) else "it finds neither here"
        raise InputError(f"hvdkit can look up jobs of Slurm and PBS, but {found}.")
