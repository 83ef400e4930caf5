import sys
from typing import TYPE_CHECKING, Annotated

import typer

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json
from hvdkit.errors import HvdkitError, InputError

if TYPE_CHECKING:
    from hvdkit.publish.build_folders import Build
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.model import Site


def remove(
    module: options.Module,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking first.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete even what jobs need.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Delete a build, or a module with all of its builds.

    \b
    Example:
      hvdkit remove horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
    """
    from hvdkit.publish.manifest import Manifest

    found, store = options.open_prefix(site, prefix)
    named = store.identify(module)
    of_that_module = [build for build in store.all_builds() if build.module == named.module]
    to_remove = [named] if named.build.endswith(module) else of_that_module
    if len(to_remove) < len(of_that_module) and store.is_live(named):
        other = [build for build in of_that_module if build.build != named.build][-1]
        raise InputError(f"{named.module} loads this build. Switch first: hvdkit default {other.build}")
    if newer := [build for build in to_remove if not isinstance(build, Manifest) and build.needs_newer_hvdkit]:
        raise InputError(newer[0].problem)
    if not force and store.usage.uses():
        _refuse_if_jobs_need(to_remove, store, found)
    say("This deletes the following. Jobs that are running from there will fail.")
    for manifest in to_remove:
        if not isinstance(manifest, Manifest):
            say(f"  {manifest.folder} (its manifest can't be read)")
            continue
        kept = f" (not your environment, {manifest.plan.environment.python})"
        say(f"  {manifest.folder}{kept if manifest.plan.environment.users_own else ''}")
        if manifest.spack:
            say(f"    Spack's store keeps its package. To delete that: spack uninstall /{manifest.spack.hash[:7]}")
    if not yes:
        print("Delete? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise HvdkitError("Nothing was removed. In a script, pass --yes.")
    with store.locked():
        if len(to_remove) < len(of_that_module) and store.is_live(named):
            raise HvdkitError(f"{named.build} became the live build in the meantime. Nothing was removed.")
        for manifest in sorted(to_remove, key=store.is_live):
            store.remove(manifest)
        store.usage.forget_old_uses()
    if json:
        show_json({"removed": [manifest.build for manifest in to_remove]})
    else:
        show(f"Removed {', '.join(manifest.build for manifest in to_remove)}.")


def _refuse_if_jobs_need(builds: list["Build"], store: "Prefix", site: "Site") -> None:
    from hvdkit.jobs.dependent_jobs import dependent_jobs
    from hvdkit.site.schedulers.find import scheduler_of

    try:
        jobs = dependent_jobs(store, builds, scheduler_of(site).name)
    except InputError as error:
        names = {build.build for build in builds}
        if any(use.job and use.build in names for use in store.usage.uses()):
            raise HvdkitError(f"Jobs have loaded this build. {error}\nTo remove it anyway, add --force.") from error
        return say(f"warning: queued jobs may need this build. {error}")
    if jobs.known:
        lines = "".join(f"\n  job {job.id} of {job.owner} ({job.state}) {why}" for job, why in jobs.known)
        raise HvdkitError(f"Jobs need it:{lines}\nNothing was removed. Wait for them to end, or add --force.")
    for user in dict.fromkeys(job.owner for job in jobs.possible):
        ids = ", ".join(job.id for job in jobs.possible if job.owner == user)
        say(f"warning: {user} has used it lately, and has these jobs: {ids}. hvdkit can't tell whether they need it.")
    return None
