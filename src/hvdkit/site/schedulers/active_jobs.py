"""The jobs that some users have queued or running."""

from collections.abc import Collection
from dataclasses import dataclass

from hvdkit.process import capture
from hvdkit.site.schedulers.job_record import scheduler_answer


@dataclass(frozen=True)
class ActiveJob:
    id: str
    owner: str
    state: str


def active_jobs(scheduler: str, users: Collection[str]) -> list[ActiveJob]:
    """Empty under other schedulers than Slurm and PBS. Raises InputError if the scheduler can't be asked."""
    if scheduler == "slurm" and users:
        # Not `--user`, which fails for an account that has been closed.
        rows = map(str.split, scheduler_answer("squeue", "--all", "--noheader", "--format=%A %u %T").splitlines())
        return [ActiveJob(row[0], row[1], row[2].lower()) for row in rows if len(row) == 3 and row[1] in users]
    if scheduler == "pbs":
        ids = {user: scheduler_answer("qselect", "-u", user).split() for user in users}
        return [ActiveJob(job_id, user, "queued or running") for user in ids for job_id in ids[user]]
    return []


def batch_script(scheduler: str, job: ActiveJob) -> str:
    """Empty unless Slurm hands it out, which it does to the job's owner and to operators."""
    return capture(["scontrol", "write", "batch_script", job.id, "-"]).stdout if scheduler == "slurm" else ""
