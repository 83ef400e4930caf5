"""Fits a partition of the site file to what its scheduler can give a job today."""

import logging
import math

from hvdkit.jobs.job import Job
from hvdkit.jobs.option_words import Option, as_searchable_text
from hvdkit.site.model import Partition, Site
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import NodeKind, Queue, Survey
from hvdkit.site.values import NO_REQUEST, memory_size

log = logging.getLogger(__name__)


def surveyed_queue(survey: Survey, name: str | None, scheduler: Scheduler, options: list[Option]) -> Queue | None:
    """None if the job's own options name a queue, which may be another one."""
    row = scheduler.submit
    return survey.queue(name) if row and row.queue.is_needed(as_searchable_text(options)) else None


def warn_if_too_large(job: Job, nodes: int, seconds: int) -> None:
    """Only a warning: a reservation or a QOS can lift a limit."""
    for asked, most, unit in (
        (nodes, job.limits.nodes, "nodes"),
        (job.layout.gpus_per_node, job.limits.gpus_per_node, "GPUs a node"),
        (math.ceil(seconds / 60), job.limits.seconds and math.ceil(job.limits.seconds / 60), "minutes"),
    ):
        if most and asked > most:
            log.warning(
                f"A job on the partition {job.partition} gets at most {most} {unit}, and this one asks for {asked}. "
                f"{job.scheduler.title} will refuse it, or never start it."
            )


def within_scheduler_limits(
    site: Site, name: str, partition: Partition, queue: Queue | None, gpus_per_node: int
) -> Partition:
    scheduler = scheduler_named(site.scheduler.kind)
    row = scheduler.submit
    if queue is None or row is None:
        return partition
    if row.node_sizes_are_limits:
        partition = _within_its_cores(name, partition, queue, scheduler.title)
        is_respelt = partition.gpu_request is not None or site.scheduler.gpu_request is not None
        if gpus_per_node and not is_respelt and _lists_no_gpus(queue):
            log.warning(
                f"{scheduler.title} lists no GPUs in {queue.name}, and so will refuse a job that asks for them. "
                f'If its nodes do have GPUs, set `gpu_request = "{NO_REQUEST}"` in the site file.'
            )
    return _with_memory(partition, queue)


def _within_its_cores(name: str, partition: Partition, queue: Queue, scheduler: str) -> Partition:
    """A number copied from sinfo or lscpu includes the cores that Slurm keeps back, and no job would ever start."""
    largest = max(_kinds_with_its_gpus(partition, queue), key=lambda kind: kind.threads, default=None)
    if not largest or not largest.cores or not partition.cores_per_node:
        return partition
    # A site file that gives no `threads_per_core` may well count threads, as Slurm's --cpus-per-task does.
    if partition.cores_per_node <= (largest.cores if partition.threads_per_core > 1 else largest.threads):
        return partition
    log.warning(
        f"The site file gives {name} {partition.cores_per_node} cores a node, but {scheduler} grants a job "
        f"{largest.cores}, so jobs ask for that many. `hvdkit detect` prints the partition as it is now."
    )
    return partition.model_copy(update={"cores_per_node": largest.cores, "threads_per_core": largest.threads_per_core})


def _with_memory(partition: Partition, queue: Queue) -> Partition:
    """Where the site file names no size, a job gets the same share of a node's memory as of its cores."""
    wanted_threads = (partition.cores_per_node or 0) * partition.threads_per_core
    shares = [
        kind.memory_mib * wanted_threads // kind.threads if 0 < wanted_threads < kind.threads else kind.memory_mib
        for kind in _kinds_with_its_gpus(partition, queue)
        if kind.memory_mib is not None and (not kind.cores or kind.threads >= wanted_threads)
    ]
    if partition.memory_per_node or not shares:
        return partition
    return partition.model_copy(update={"memory_per_node": memory_size(min(shares))})


def _lists_no_gpus(queue: Queue) -> bool:
    return bool(queue.kinds) and not any(kind.gpus or kind.has_mig_slices for kind in queue.kinds)


def _kinds_with_its_gpus(partition: Partition, queue: Queue) -> list[NodeKind]:
    return [kind for kind in queue.kinds if kind.gpus >= partition.gpus_per_node] or queue.kinds
