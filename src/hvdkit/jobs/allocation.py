"""The allocation that hvdkit itself runs in, under the schedulers that it submits no jobs to."""

import os
from dataclasses import dataclass
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.process import capture
from hvdkit.site.schedulers.find import how_to_verify
from hvdkit.site.schedulers.survey import whole_number
from hvdkit.site.schedulers.table import schedulers


@dataclass(frozen=True)
class Allocation:
    nodes: int
    queue: str | None


def current_allocation(scheduler: str) -> Allocation | None:
    row = schedulers().get(scheduler)
    if row is None or row.allocation is None or row.job_variable not in os.environ:
        return None
    if row.allocation.hosts:
        nodes = len(_hosts_in(row.allocation.hosts))
    else:
        nodes = whole_number(capture(row.allocation.node_count).stdout.strip()) or 0
    return Allocation(nodes, os.environ.get(row.allocation.queue or "")) if nodes else None


def _hosts_in(variable: str) -> set[str]:
    try:
        text = Path(os.environ.get(variable) or os.devnull).read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"${variable} is {error.filename}: {error.strerror}. Run this on the job's first node."
        ) from error
    return {line.split()[0] for line in text.splitlines() if line.strip()}


def check_allocation(job: Job, nodes: int) -> None:
    """Refuses to start ranks on a login node, or on more nodes than there are."""
    if job.scheduler_row is None or job.submitting:
        return
    title = job.scheduler_row.title
    if job.allocated_nodes is None:
        raise InputError(f"This shell is not inside a parallel job of {title}.\n{how_to_verify(job.scheduler)}")
    if nodes > job.allocated_nodes:
        raise InputError(f"The run needs {nodes} nodes, but this {title} job has {job.allocated_nodes}.")
