import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.build_options import Fresh, Like, for_each_mpi, requests, with_build_options
from hvdkit.cli.findings import for_each
from hvdkit.cli.output import say, show
from hvdkit.errors import InputError
from hvdkit.spec.options import BuildOptions

if TYPE_CHECKING:
    from hvdkit.install.request import Request
    from hvdkit.publish.manifest import Manifest
    from hvdkit.publish.prefix import Prefix


@with_build_options()
def install(
    build: BuildOptions,
    like: Like = None,
    fresh: Fresh = False,
    all_modules: Annotated[bool, Option("--all", help="Make each live module again, as --like would.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    upgrade: Annotated[bool, Option("--upgrade", help="Make a new build from the newest packages.")] = False,
    offline: Annotated[
        Path | None, Option(metavar="DIR", help="Install from this folder of `hvdkit download`.")
    ] = None,
    skip_ranks: Annotated[
        bool, Option("--skip-ranks", help="Audit without starting ranks, where MPI may not run.")
    ] = False,
    no_wheel_cache: Annotated[
        bool, Option("--no-wheel-cache", help="Compile Horovod, even if the cache has it.")
    ] = False,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Files to compile at once. Default: by cores and memory.")
    ] = None,
    cache_dir: options.CacheDir = None,
    build_dir: options.BuildDir = None,
    json: options.Json = False,
) -> None:
    """Build Horovod, audit it, and publish it as a module.

    \b
    Examples:
      hvdkit install
      hvdkit install pytorch-cuda12 --site site.toml --mpi all
      hvdkit install --all --upgrade
      hvdkit install --python ~/venv
      hvdkit install --via spack
      hvdkit install --via easybuild
      hvdkit install --like /sw/horovod/builds/BUILD/manifest.json --prefix ~/horovod
    """
    from hvdkit.install.download import checked_bundle

    how: dict[str, Any] = {
        "upgrade": upgrade,
        "skip_ranks": skip_ranks,
        "wheel_cache": not no_wheel_cache,
        "jobs": jobs,
    }
    how |= {"offline": offline and checked_bundle(offline), "publishes": True, "fresh": fresh}
    flags = [word for flag, path in (("--prefix", prefix), ("--site", site)) if path for word in (flag, str(path))]

    def wanted(like: str | None) -> list["Request"]:
        return requests(build, like, site, prefix, cache_dir, build_dir, **how)

    if not all_modules:
        return for_each_mpi(wanted(like), lambda request: _install(request, flags, json), json, "installed", build.mpi)
    if like or fresh or build.stack or build.python or build.mpi:
        raise InputError("--all repeats each live module, so it takes no stack, --python, --mpi, --like or --fresh.")
    store = options.open_prefix(site, prefix)[1]
    store.identify()
    live = {each.module: each.build for each in store.current_builds()}
    for_each(live, lambda name: _install(wanted(name)[0], None, json), json, "installed", "module")
    if not json:
        show(f"Next:\n  {_hvdkit('verify', '--all', '--new', *flags)}\n  {_hvdkit('default', '--all', *flags)}")
    return None


def _install(request: "Request", flags: list[str] | None, json: bool) -> dict[str, object]:
    """`flags` are for the next commands; with None, those aren't shown."""
    from hvdkit.install.install import install
    from hvdkit.install.upgrade import differences
    from hvdkit.jobs.launch import launch_alone
    from hvdkit.publish.manifest import Manifest
    from hvdkit.publish.prefix import Prefix
    from hvdkit.publish.render import summary

    done = install(request)
    manifest, plan = done.manifest, done.manifest.plan
    prefix = Prefix(request.folders.prefix)
    name, live = prefix.name_of(manifest), prefix.live_build(manifest.module)
    changes = differences(live, manifest) if isinstance(live, Manifest) else []
    if manifest.audit.ranks == "skipped":
        because = f" ({manifest.audit.left_to_verify})" if manifest.audit.left_to_verify else ""
        say(f"warning: no ranks were started{because}, so this build is not proven to communicate. Verify it in a job.")
    if not json:
        show(f"\n{name} {'is installed' if done.built else 'is up to date'}: {summary(plan)}.")
        if name != manifest.module:
            show(f"{manifest.module} still loads the earlier build." + " This one differs from it:" * bool(changes))
            for change in changes:
                show(f"  {change}")
        if flags is not None:
            _show_next_steps(manifest, prefix, flags)
    return {
        "module": name,
        "build": manifest.build,
        "built": done.built,
        "live": name == manifest.module,
        "modulepath": prefix.modulepath,
        "differences": changes,
        "hierarchy": prefix.hierarchy.folder_of(manifest),
        "activate": manifest.activate,
        "manifest": manifest.folder / "manifest.json",
        "python": plan.environment.python,
        "mpi": plan.mpi.model_dump(mode="json"),
        "launcher": launch_alone(plan.mpi, manifest.mpi_entry(request.site)),
    }


def _show_next_steps(manifest: "Manifest", prefix: "Prefix", flags: list[str]) -> None:
    from hvdkit.publish.hierarchy import name_in_hierarchy

    name = prefix.name_of(manifest)
    steps = [
        shlex.join(["module", "use", str(prefix.modulepath)]),
        f"module load {name}  # or, without modules: . {shlex.quote(str(manifest.activate))}",
    ]
    if prefix.hierarchy.folder_of(manifest) and name == manifest.module:
        steps = [f"module load {' '.join(manifest.plan.modules)} {name_in_hierarchy(manifest)}"]
    steps.append(_hvdkit("verify", name, *flags))
    if name != manifest.module:
        steps.append(_hvdkit("default", name, *flags))
    show("\n  ".join(["Next:", *steps]))


def _hvdkit(*words: str) -> str:
    return shlex.join([os.environ.get("HVDKIT_COMMAND", "hvdkit"), *words])
