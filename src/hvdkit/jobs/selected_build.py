"""The build to be run, and where: what `verify`, `tune` and `job` start from."""

import logging
import os
import shlex
from dataclasses import dataclass

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.jobs.offer import Offer, ask_scheduler
from hvdkit.jobs.planning import plan_jobs
from hvdkit.jobs.request import SITE_DEFAULTS, JobRequest
from hvdkit.jobs.saved_tuning import Tunings
from hvdkit.jobs.variables import changed_since_the_build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.site.model import Scheduler, Site
from hvdkit.site.schedulers.entries import partition_entries
from hvdkit.site.schedulers.find import detect_scheduler
from hvdkit.site.schedulers.table import LOCAL, submitting

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SelectedBuild:
    site: Site
    prefix: Prefix
    manifest: Manifest
    request: JobRequest = SITE_DEFAULTS

    @classmethod
    def find(cls, site: Site, prefix: Prefix, module: str | None) -> "SelectedBuild":
        return cls.of(site, prefix, prefix.find(module))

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
        is_detected = "kind" not in site.scheduler.model_fields_set and not local and bool(across_nodes or partition)
        kind = detect_scheduler() if is_detected else site.scheduler.kind
        if across_nodes and kind == LOCAL:
            raise InputError("More than one node needs a scheduler, and this run would stay on this host.")
        offer = ask_scheduler(kind)
        if is_detected and kind != LOCAL:
            site = _with_detected_scheduler(site, kind, offer, partition)
        if offer.allocation and not partition:
            site = _in_queue(site, offer.allocation.queue)
        plan = self.manifest.plan
        tunings = Tunings(self.prefix, plan.module).by_partition(plan.event_loop) if tuned else None
        jobs = plan_jobs(site, self.manifest, partition, tunings, offer, self.request)
        return jobs[:1] if offer.allocation else jobs


def _on_this_host(site: Site, partition: str | None) -> Site:
    """The site's launcher options are for its scheduler's jobs."""
    if partition:
        raise InputError("Give --local or --partition, not both.")
    return site.model_copy(update={"scheduler": Scheduler(), "partition": {}, "mpi": {}})


def _with_detected_scheduler(site: Site, kind: str, offer: Offer, partition: str | None) -> Site:
    """A site that lists no partitions gets the named one; else, if it can be known, the one that jobs go to."""
    site = site.model_copy(update={"scheduler": site.scheduler.model_copy(update={"kind": kind})})
    row = submitting(kind)
    variable = row and row.default_queue_variable
    if site.partition or not (partition or variable):
        return site
    wanted = partition or os.environ.get(variable or "", "").partition(",")[0]
    entries = partition_entries(offer.survey, wanted)
    site = site.model_copy(update={"partition": entries})
    return site if partition else _in_queue(site, wanted if wanted in entries else next(iter(entries), None))


def _in_queue(site: Site, queue: str | None) -> Site:
    """Only the partitions of that queue, if the site has any."""
    entries = {name: entry for name, entry in site.partition.items() if (entry.queue or name) == queue}
    return site.model_copy(update={"partition": entries}) if entries else site
