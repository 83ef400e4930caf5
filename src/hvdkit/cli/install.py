from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.build_options import Like, for_each_mpi, requests, with_build_options
from hvdkit.cli.output import say, show
from hvdkit.spec.options import BuildOptions

if TYPE_CHECKING:
    from hvdkit.install.request import Request


@with_build_options()
def install(
    build: BuildOptions,
    like: Like = None,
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
      hvdkit install --python ~/venv
      hvdkit install --via spack
      hvdkit install --via easybuild
      hvdkit install --like /sw/horovod/builds/BUILD/manifest.json --prefix ~/horovod
    """
    from hvdkit.install.download import checked_bundle

    wanted = requests(
        *(build, like, site, prefix, cache_dir, build_dir),
        upgrade=upgrade,
        offline=offline and checked_bundle(offline),
        skip_ranks=skip_ranks,
        wheel_cache=not no_wheel_cache,
        jobs=jobs,
    )
    flags = [word for flag, path in (("--prefix", prefix), ("--site", site)) if path for word in (flag, str(path))]
    for_each_mpi(wanted, lambda request: _install(request, flags, json), json, "installed", build.mpi)


def _install(request: "Request", flags: list[str], json: bool) -> dict[str, object]:
    import os
    import shlex

    from hvdkit.install.install import install
    from hvdkit.jobs.launch import launch_alone
    from hvdkit.publish.hierarchy import name_in_hierarchy
    from hvdkit.publish.prefix import Prefix
    from hvdkit.publish.render import summary

    done = install(request)
    manifest, plan = done.manifest, done.manifest.plan
    prefix = Prefix(request.folders.prefix)
    name, in_hierarchy = prefix.name_of(manifest), prefix.hierarchy.folder_of(manifest)
    if manifest.audit.ranks == "skipped":
        because = f" ({manifest.audit.left_to_verify})" if manifest.audit.left_to_verify else ""
        say(f"warning: no ranks were started{because}, so this build is not proven to communicate. Verify it in a job.")
    if not json:
        hvdkit = os.environ.get("HVDKIT_COMMAND", "hvdkit")
        steps = [
            (shlex.join(["module", "use", str(prefix.modulepath)]), ""),
            (f"module load {name}", f"# or, without modules: . {shlex.quote(str(manifest.activate))}"),
            (shlex.join([hvdkit, "verify", name, *flags]), ""),
        ]
        if in_hierarchy and name == manifest.module:
            steps[:2] = [(f"module load {' '.join(plan.modules)} {name_in_hierarchy(manifest)}", "")]
        show(f"\n{name} {'is installed' if done.built else 'is up to date'}: {summary(plan)}.")
        if name != manifest.module:
            show(f"{manifest.module} still loads the earlier build.")
            steps.append((shlex.join([hvdkit, "default", name, *flags]), ""))
        show("Next:")
        for command, remark in steps:
            show(f"  {command}  {remark}".rstrip())
    return {
        "module": name,
        "build": manifest.build,
        "built": done.built,
        "live": name == manifest.module,
        "modulepath": prefix.modulepath,
        "hierarchy": in_hierarchy,
        "activate": manifest.activate,
        "manifest": manifest.folder / "manifest.json",
        "python": plan.environment.python,
        "mpi": plan.mpi.model_dump(mode="json"),
        "launcher": launch_alone(plan.mpi, manifest.mpi_entry(request.site)),
    }
