"""The build to be run, and where: what `verify`, `tune` and `job` start from."""

import logging
import os
import shlex
from dataclasses import dataclass

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.jobs.planning import plan_jobs
from hvdkit.jobs.request import SITE_DEFAULTS, JobRequest
from hvdkit.jobs.saved_tuning import Tunings
from hvdkit.jobs.variables import changed_since_the_build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.site.model import SchedulerSection, Site
from hvdkit.site.schedulers.entries import partition_entries
from hvdkit.site.schedulers.find import scheduler_of
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import Availability
from hvdkit.site.schedulers.table import LOCAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SelectedBuild:
    site: Site
    prefix: Prefix
    manifest: Manifest
    request: JobRequest = SITE_DEFAULTS

    @classmethod
    def find(cls, site: Site, prefix: Prefix, module: str | None) -> "SelectedBuild":
        manifest = prefix.find(module)
        if module is None:
            log.info(f"Using {manifest.build}: {prefix.why_it_was_taken(manifest)}.")
        return cls.of(site, prefix, manifest)

    @classmethod
    def of(cls, site: Site, prefix: Prefix, manifest: Manifest) -> "SelectedBuild":
        """If no site file was found, use the one that the build was made with."""
        if site.file is None and (manifest.site_file or manifest.site):
            site = manifest.site_at_hand()
        if (
            site.model_fields_set
            and not manifest.is_site_module
            and (changed := changed_since_the_build(site, manifest))
        ):
            log.warning(
                f"The site file's `env` has changed since {manifest.build} was built: {', '.join(changed)}. "
                "This job gets the module's values, as your users do. "
                f"To publish the new values: hvdkit install --like {manifest.build} "
                f"--prefix {shlex.quote(str(prefix.path))}"
            )
        return cls(site, prefix, manifest)

    def job(self, partition: str | None, *, across_nodes: bool, local: bool = False, tuned: bool = True) -> Job:
        """On the named partition, or the first that suits the build."""
        first, *others = self.jobs(partition, across_nodes=across_nodes, local=local, tuned=tuned)
        if others:
            names = ", ".join(job.partition for job in others)
            log.info(f"Using the partition {first.partition}. --partition chooses another: {names}")
        return first

    def jobs(self, partition: str | None, *, across_nodes: bool, local: bool = False, tuned: bool = True) -> list[Job]:
        """On the site's scheduler. A site that names none is asked for one only when one host won't do."""
        site = self.site
        if local and site.scheduler.kind != LOCAL:
            site = _on_this_host(site, partition)
        scheduler = scheduler_of(site, detect=not local and bool(across_nodes or partition))
        if across_nodes and scheduler.is_local:
            raise InputError("More than one node needs a scheduler, and this run would stay on this host.")
        available = scheduler.availability()
        if scheduler.name != site.scheduler.kind:
            site = _with_detected_scheduler(site, scheduler, available, partition)
        if available.allocation and not partition:
            site = _in_queue(site, available.allocation.queue)
        plan = self.manifest.plan
        tunings = Tunings(self.prefix, plan.module).by_partition(plan.event_loop) if tuned else None
        jobs = plan_jobs(site, self.manifest, partition, tunings, available, self.request)
        return jobs[:1] if available.allocation else jobs


def _on_this_host(site: Site, partition: str | None) -> Site:
    """The site's launcher options are for its scheduler's jobs."""
    if partition:
        raise InputError("Give --local or --partition, not both.")
    return site.model_copy(update={"scheduler": SchedulerSection(), "partition": {}, "mpi": {}})


def _with_detected_scheduler(site: Site, scheduler: Scheduler, available: Availability, partition: str | None) -> Site:
    """A site that lists no partitions gets the named one; else, if it can be known, the one that jobs go to."""
    site = site.model_copy(update={"scheduler": site.scheduler.model_copy(update={"kind": scheduler.name})})
    variable = scheduler.submit and scheduler.submit.default_queue_variable
    if site.partition or not (partition or variable):
        return site
    wanted = partition or os.environ.get(variable or "", "").partition(",")[0]
    entries = partition_entries(available.survey, wanted)
    site = site.model_copy(update={"partition": entries})
    return site if partition else _in_queue(site, wanted if wanted in entries else next(iter(entries), None))


def _in_queue(site: Site, queue: str | None) -> Site:
    """Only the partitions of that queue, if the site has any."""
    entries = {name: entry for name, entry in site.partition.items() if (entry.queue or name) == queue}
    return site.model_copy(update={"partition": entries}) if entries else site
