"""Works out the job for a build on each partition of the site."""

from collections.abc import Mapping
from dataclasses import dataclass

from hvdkit.jobs.directives import site_directives
from hvdkit.jobs.job import Job, Layout
from hvdkit.jobs.launch import choose_pmi, launch_line, placement_for, pmi_settings
from hvdkit.jobs.option_words import Option
from hvdkit.jobs.request import SITE_DEFAULTS, JobRequest
from hvdkit.jobs.requested_options import with_request
from hvdkit.jobs.saved_tuning import Tuning
from hvdkit.jobs.scheduler_limits import surveyed_queue, within_scheduler_limits
from hvdkit.jobs.script import PROFILE_VARIABLE
from hvdkit.jobs.variables import job_variables, speed_settings
from hvdkit.plan.plan import Plan
from hvdkit.publish.manifest import Manifest
from hvdkit.settings import Setting
from hvdkit.site.fabrics import fabric_named
from hvdkit.site.model import Overrides, Partition, Site
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import Availability, Limits
from hvdkit.site.schedulers.table import LOCAL
from hvdkit.site.values import bytes_per_second

UNKNOWN = Availability()  # as for a job script that is written away from its cluster

# One job of the checks launches at several sizes, so each launch decides for itself.
_OFF_THE_FABRIC_ON_ONE_NODE = ["sh", "-c", '[ "$0" != 1 ] || export NCCL_NET=Socket; exec "$@"', "{nodes}"]


def plan_jobs(
    site: Site,
    manifest: Manifest,
    partition: str | None,
    tunings: Mapping[str, Tuning] | None = None,
    available: Availability = UNKNOWN,
    request: JobRequest = SITE_DEFAULTS,
) -> list[Job]:
    """One job for the named partition. With none named, one for each that has GPUs if the build uses them.

    `tunings` are by partition. With None in their place, the jobs run on Horovod's own defaults.
    """
    partitions = site.partitions(partition)
    if not partitions:
        return [_plan_job(site, manifest, None, Partition(), tunings, available, request)]
    uses_gpus = manifest.plan.gpu != "none" if request.gpus_per_node is None else request.gpus_per_node > 0
    suitable = {name: found for name, found in partitions.items() if bool(found.gpus_per_node) == uses_gpus}
    fitting = request.partitions_that_fit(suitable or partitions)
    return [_plan_job(site, manifest, name, found, tunings, available, request) for name, found in fitting.items()]


def _plan_job(
    site: Site,
    manifest: Manifest,
    name: str | None,
    partition: Partition,
    tunings: Mapping[str, Tuning] | None,
    available: Availability,
    request: JobRequest,
) -> Job:
    plan, scheduler = manifest.plan, scheduler_named(site.scheduler.kind)
    queue = None if scheduler.is_local else partition.queue or name
    name = name or (LOCAL if scheduler.is_local else "default")

    # From the most general to the most specific, which wins.
    of_partition = [partition, partition.mpi.get(manifest.mpi_entry_name(site) or "", Overrides())]
    overrides = [manifest.mpi_entry(site), *of_partition]
    launching = Overrides(
        launcher=next((each.launcher for each in reversed(overrides) if each.launcher), []),
        launcher_options=[word for each in overrides for word in each.launcher_options],
        pmi=next((each.pmi for each in reversed(overrides) if each.pmi), None),
    )
    site_options = [*site.scheduler.options, *(word for each in overrides for word in each.scheduler_options)]
    fabric = fabric_needs(plan, partition, scheduler, available)
    scheduler_options = [*with_request(site_options, request, scheduler.submit), *fabric.options]
    surveyed = surveyed_queue(available.survey, queue, scheduler, scheduler_options)
    gpus = request.share_of(partition).gpus_per_node
    partition = request.share_of(within_scheduler_limits(site, name, partition, surveyed, gpus))
    layout = _layout(partition, scheduler)
    pmi = choose_pmi(plan.mpi, launching, available.pmis)

    for_speed = [] if tunings is None else speed_settings(layout, tunings.get(name))
    for_pmi = [] if launching.launcher else pmi_settings(plan.mpi, pmi, available.pmi2_library)
    variables = job_variables(manifest, of_partition, [*for_pmi, *fabric.settings, *for_speed])
    for_ranks = [setting.name for setting in (*manifest.module_settings, *variables)]
    for_ranks += [scheduler.submit.index_variable] if scheduler.submit and request.array else []
    for_ranks += [PROFILE_VARIABLE] if request.profile else []
    return Job(
        partition=name,
        scheduler=scheduler,
        queue=queue,
        layout=layout,
        network=partition.network,
        bandwidth=bytes_per_second(partition.bandwidth) if partition.bandwidth else None,
        directives=site_directives(site, partition, queue, scheduler_options),
        variables=variables,
        launcher=launch_line(
            plan.mpi,
            scheduler,
            launching,
            pmi=pmi,
            bind=bool(layout.cores_per_rank),
            variables=for_ranks,
            label=request.label,
        )
        + fabric.before_the_program,
        placement=placement_for(
            plan.mpi,
            scheduler,
            launching,
            pmi=pmi,
            bind=bool(layout.cores_per_rank),
            gpus=bool(layout.gpus_per_node) and "CUDA_VISIBLE_DEVICES" not in for_ranks,
        ),
        allocated_nodes=available.allocation.nodes if available.allocation else None,
        limits=surveyed.limits if surveyed else Limits(),
        request=request,
    )


def _layout(partition: Partition, scheduler: Scheduler) -> Layout:
    ranks = partition.ranks_per_node or partition.gpus_per_node or (2 if scheduler.is_local else 1)
    cores = partition.cores_per_node and max(1, partition.cores_per_node // ranks)
    return Layout(ranks_per_node=ranks, cores_per_rank=cores, gpus_per_node=partition.gpus_per_node)


@dataclass(frozen=True)
class FabricNeeds:
    options: list[Option]
    settings: list[Setting]
    before_the_program: list[str]


def fabric_needs(plan: Plan, partition: Partition, scheduler: Scheduler, available: Availability) -> FabricNeeds:
    fabric = fabric_named(partition.network) if plan.nccl_plugin else None
    flag = scheduler.submit.network if scheduler.submit else None
    wanted = [available.one_node_option, fabric.option if fabric else None]
    # NCCL sends nothing over the network within a node, but its plug-in fails where it can't open one.
    must_stay_off = plan.nccl_plugin and available.one_node_is_cut_off
    return FabricNeeds(
        options=[[f"{flag}={value}"] for value in wanted if flag and value],
        settings=fabric.settings(has_option=bool(flag)) if fabric else [],
        before_the_program=_OFF_THE_FABRIC_ON_ONE_NODE if must_stay_off else [],
    )
