"""The build to be run, and where: what `verify`, `tune` and `job` start from."""

from dataclasses import dataclass

from hvdkit.errors import InputError
from hvdkit.plan.jobs import LOCAL, JobPlan, plan_jobs
from hvdkit.site.file import load_site
from hvdkit.site.model import MpiEntry, Scheduler, Site
from hvdkit.site.scheduler import detect_partitions, detect_scheduler
from hvdkit.store.manifest import Manifest
from hvdkit.store.prefix import Prefix


@dataclass(frozen=True)
class Subject:
    site: Site
    prefix: Prefix
    manifest: Manifest

    @classmethod
    def find(cls, site: Site, prefix: Prefix, module: str | None) -> "Subject":
        """With no site file at hand, the one that the build was made with serves."""
        manifest = prefix.find(module)
        if site.file is None and manifest.site_file:
            try:
                site = load_site(manifest.site_file)
            except InputError as error:
                raise InputError(f"{error}\n{manifest.build} was built with it. Name another with --site.") from error
        return cls(site, prefix, manifest)

    def jobs(self, partition: str | None, *, across_nodes: bool, local: bool = False) -> list[JobPlan]:
        """On the site's scheduler. A site that names none is asked for one only when one host won't do."""
        site = self.site
        if local and site.scheduler.kind != LOCAL:
            site = _on_this_host(site, partition)
        elif "kind" not in site.scheduler.model_fields_set and not local and (across_nodes or partition):
            site = _with_detected_scheduler(site, partition)
        if across_nodes and site.scheduler.kind == LOCAL:
            raise InputError("More than one node needs Slurm or PBS, and this run would stay on this host.")
        forwarded = [setting.name for setting in self.manifest.site_settings]
        return plan_jobs(site, self.manifest.plan, partition, forwarded)


def _on_this_host(site: Site, partition: str | None) -> Site:
    """The site's launcher options are for its scheduler's jobs."""
    if partition:
        raise InputError("Give --local or --partition, not both.")
    entries = {name: MpiEntry(env=entry.env) for name, entry in site.mpi.items()}
    return site.model_copy(update={"scheduler": Scheduler(), "partition": {}, "mpi": entries})


def _with_detected_scheduler(site: Site, partition: str | None) -> Site:
    kind = detect_scheduler()
    if kind == LOCAL:
        return site
    partitions = site.partition or detect_partitions()
    if not site.partition and not partition:
        partitions = dict([*partitions.items()][:1]) if kind == "slurm" else {}  # the default one
    scheduler = site.scheduler.model_copy(update={"kind": kind})
    return site.model_copy(update={"scheduler": scheduler, "partition": partitions})
