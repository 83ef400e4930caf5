"""What a job asks its scheduler for, spelt as the scheduler table says."""

import functools

from hvdkit.jobs.job import Job
from hvdkit.jobs.option_words import Option, as_directive, as_searchable_text, filled_in, split_into_options
from hvdkit.site.model import Partition, Site
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.table import JobOption, Submitting
from hvdkit.site.values import memory_mib


def site_directives(site: Site, partition: Partition, queue: str | None, site_options: list[Option]) -> list[str]:
    """The account, the queue, GPUs, memory and the site's own options: all that doesn't depend on a job's size."""
    row = scheduler_named(site.scheduler.kind).submit
    if row is None:
        return []
    memory = partition.memory_per_node and memory_mib(partition.memory_per_node)
    values = {"account": site.scheduler.account, "queue": queue, "gpus": partition.gpus_per_node, "memory_mib": memory}
    wanted = [
        row.account if site.scheduler.account else None,
        row.queue if queue else None,
        _gpu_request(site, partition, row) if partition.gpus_per_node else None,
        row.memory if memory else None,
        row.all_memory if memory is None else None,
        row.whole_cores if partition.threads_per_core > 1 else None,
        *row.always,
    ]
    needed = [option for option in wanted if option and option.is_needed(as_searchable_text(site_options))]
    from_table = [word for option in needed for word in filled_in(option.words, values)]
    options = [*split_into_options(from_table), *site_options]
    return [as_directive(option, row) for option in functools.reduce(_join_lists, row.joined, options)]


def script_header(job: Job, nodes: int, time_limit_seconds: int) -> list[str]:
    """Every directive of a job script, as whole lines. For the checks, ReFrame adds the name, size and time itself."""
    row = job.submitting
    if row is None:
        return []
    size = row.size if job.layout.cores_per_rank else row.size_whole_nodes
    takes_node_resources = any("{node_resources}" in line for line in size)
    node_resources = [line for line in job.directives if takes_node_resources and not line.startswith("-")]
    minutes, seconds = divmod(time_limit_seconds, 60)
    lines = [
        as_directive(filled_in(row.name.words, {"name": row.name.checked(job.request.name, "--name")}), row),
        *(line.format(**job.sizes(nodes), node_resources=":".join(["", *node_resources])) for line in size),
        row.time.format(hours=minutes // 60, minutes=minutes % 60, seconds=seconds),
        *(line for line in job.directives if line not in node_resources),
    ]
    return [f"{row.directive} {line}" for line in lines]


def _gpu_request(site: Site, partition: Partition, row: Submitting) -> JobOption:
    spellings = (partition.gpu_request, site.scheduler.gpu_request, row.gpus.words)
    return JobOption(words=next(words for words in spellings if words is not None), unless=row.gpus.unless)


def _join_lists(options: list[Option], name: str) -> list[Option]:
    """Otherwise the site's `--gres=nvme:1` would take the place of the GPUs."""
    lists = [option for option in options if "=".join(option).startswith(f"{name}=")]
    if len(lists) < 2:
        return options
    joined = ",".join("=".join(option).partition("=")[2] for option in lists)
    return [*(option for option in options if option not in lists), [f"{name}={joined}"]]
