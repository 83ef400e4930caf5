"""Decides which value of a variable a job gets. Scripts and module files only spell out what is decided here.

From the strongest to the weakest:

1. the partition's `env` in the site file;
2. the module, with the stack's variables and the site's `env` as they were when it was built;
3. the user's own environment, as the job inherits it;
4. defaults: where Slurm's PMI library is, and the settings for speed that `hvdkit tune` measured.
"""

import logging

from hvdkit.jobs.job import Layout
from hvdkit.jobs.saved_tuning import Tuning
from hvdkit.publish.manifest import Manifest
from hvdkit.settings import FROM_SITE_FILE, Setting, applied, from_site_file, merged
from hvdkit.site.model import Overrides, Site

log = logging.getLogger(__name__)


def job_variables(manifest: Manifest, of_partition: list[Overrides], defaults: list[Setting]) -> list[Setting]:
    """What a job sets after it has loaded the module."""
    from_partition = merged(from_site_file(*(each.env for each in of_partition)))
    decided = {setting.name for setting in (*manifest.module_settings, *from_partition)}
    return [*from_partition, *(setting for setting in defaults if setting.name not in decided)]


def speed_settings(layout: Layout, tuning: Tuning | None) -> list[Setting]:
    """These belong to jobs and not to the module, because what is right for one layout is wrong for another."""
    if tuning and tuning.layout == layout:
        return tuning.as_settings()
    if tuning:
        log.warning(
            f"{tuning.module} was tuned on {tuning.partition} with other numbers of ranks, cores or GPUs a node, "
            "so those settings aren't used. Run `hvdkit tune --apply` again."
        )
    return []


def changed_since_the_build(site: Site, manifest: Manifest) -> list[str]:
    """The variables that the site file would give the module today, where the module has something else."""
    in_module = applied(setting for setting in manifest.plan.run_env if setting.why == FROM_SITE_FILE)
    today = applied(merged(from_site_file(site.env, manifest.mpi_entry(site).env)))
    return sorted(name for name in in_module | today if in_module.get(name) != today.get(name))
