import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.output import show, show_json
from hvdkit.errors import InputError

if TYPE_CHECKING:
    from hvdkit.publish.manifest import Manifest
    from hvdkit.site.model import Site

# What pip takes for a folder or an archive, and not for a name or a URL.
_PATH = re.compile(r"[.~].*|[^:@;]*(/[^:@;]*|\.(whl|zip|tar\.\w+)(\[.*\])?)")


def extend(
    folder: Annotated[Path, Argument(metavar="DIR", help="The environment: a new folder, or one to add to.")],
    packages: Annotated[list[str] | None, Argument(metavar="PACKAGE", help="As pip takes them.")] = None,
    requirement: Annotated[
        list[Path] | None, Option("-r", "--requirement", metavar="FILE", help="A requirements file of pip.")
    ] = None,
    editable: Annotated[
        list[str] | None, Option("-e", "--editable", metavar="PROJECT", help="A project, used from where it is.")
    ] = None,
    kernel: Annotated[bool, Option("--kernel", help="Also register it with Jupyter.")] = False,
    move: Annotated[
        bool, Option("--move", help="Make it again, with its packages, on its build's successor or on --module.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Move it even if a job or a process may be using it.")] = False,
    module: Annotated[
        str | None,
        Option("--module", metavar="MODULE", help="The build under it. Default: the one that `job` would take."),
    ] = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    cache_dir: options.CacheDir = None,
    json: options.Json = False,
) -> None:
    """Put your own packages on top of a module.

    They go into a virtual environment, which is made if DIR is new.

    \b
    Examples:
      hvdkit extend ~/envs/train pandas -r requirements.txt
      . ~/envs/train/bin/activate
      hvdkit extend ~/envs/train --move
    """
    import os
    import shlex

    from hvdkit.install.extend.extend import extend
    from hvdkit.install.extend.folder import check_folder
    from hvdkit.install.extend.layout import register_kernel
    from hvdkit.install.sources import Sources
    from hvdkit.jobs.demand import who_may_use
    from hvdkit.journal import Journal
    from hvdkit.site.folders import Folders
    from hvdkit.site.model import Site
    from hvdkit.site.values import absolute

    folder = absolute(folder)
    check_folder(folder)
    arguments = [*_pip_arguments(packages or [], requirement or [], editable or []), *(["ipykernel"] if kernel else [])]
    found_site, manifest = (_build_to_move_to if move else _build_to_extend)(folder, site, prefix, module)
    if folder.resolve().is_relative_to(manifest.folder.parent):
        raise InputError(f"{folder} is among the prefix's builds, which never change. Name a folder of your own.")
    if move and not force and (users := who_may_use(folder, found_site)):
        advice = "Moving replaces its packages. Wait for those to end, or add --force if they don't use it."
        raise InputError("\n".join([f"{folder} may be in use:", *(f"  {user}" for user in users), advice]))
    cache = Folders.choose(Site(), cache=cache_dir).cache  # the site file's cache is the admin's
    journal = Journal(cache / "logs" / f"extend-{os.getpid()}.log")
    added = extend(folder, manifest, arguments, Sources(cache, found_site.mirrors), journal, move)
    journal.path.unlink(missing_ok=True)
    registered = register_kernel(folder) if kernel else None
    activate = folder / "bin/activate"
    if json:
        where = {"environment": folder, "activate": activate, "build": manifest.build}
        show_json({**where, "added": added, "kernel": registered})
        return
    show(f"{folder} lies on top of {manifest.build}.")
    if arguments or move:
        show(f"Added: {', '.join(f'{name} {version}' for name, version in sorted(added.items())) or 'nothing new'}")
    if registered:
        show(f"Jupyter's kernel: {registered.name}")
    show(f"Next:\n  . {shlex.quote(str(activate))}")


def _pip_arguments(packages: list[str], files: list[Path], editable: list[str]) -> list[str]:
    """With full paths, so that the environment's record of them holds in any folder."""
    from hvdkit.site.values import absolute

    def located(word: str) -> str:
        return str(absolute(word)) if _PATH.fullmatch(word) else word

    if option := next((word for word in packages if word.startswith("-")), None):
        raise InputError(f"{option} is no package. Put pip's options in a requirements file, or in PIP_ variables.")
    if file := next((word for word in packages if word.endswith(".txt")), None):
        raise InputError(f"{file} is no package. Give a requirements file with -r.")
    for path in files:
        if path.suffix in (".yml", ".yaml", ".toml"):
            raise InputError(f"-r takes a requirements file of pip. For a build from {path}, run `hvdkit install`.")
        if not absolute(path).is_file():
            raise InputError(f"-r: there is no file {path}")
    return [
        *map(located, packages),
        *(word for path in files for word in ("-r", str(absolute(path)))),
        *(word for project in editable for word in ("-e", project if ":" in project else str(absolute(project)))),
    ]


def _build_to_extend(
    folder: Path, site_file: Path | None, prefix: Path | None, module: str | None
) -> tuple["Site", "Manifest"]:
    """An environment that exists stays on its build, whatever is loaded."""
    from hvdkit.probe.virtual_environment import read_extended
    from hvdkit.publish.manifest import read_manifest

    if record := read_extended(folder):
        if record.build_is_gone:
            raise InputError(f"{folder} lies on top of {record.build}, which is gone.\n{record.how_to_remake(folder)}")
        if record.made_as and record.made_as.resolve() != folder.resolve():
            raise InputError(
                f"{folder} was made as {record.made_as}, and its scripts still lead there. "
                f"A virtual environment can't be moved or copied.\n{record.how_to_remake(folder)}"
            )
        manifest = read_manifest(record.build_folder / "manifest.json")
        site, its_prefix = options.open_prefix(site_file, record.build_folder.parents[1])
        if module and its_prefix.find(module).build != manifest.build:
            raise InputError(
                f"{folder} lies on top of {manifest.build}. For {module}, add --move, or name a new folder."
            )
    else:
        site, in_use = options.open_build_in_use(site_file, prefix, module)
        manifest = in_use.manifest
    return options.site_for(site, manifest), manifest


def _build_to_move_to(
    folder: Path, site_file: Path | None, prefix: Path | None, module: str | None
) -> tuple["Site", "Manifest"]:
    from hvdkit.probe.virtual_environment import read_extended
    from hvdkit.publish.build_folders import BuildFolders

    if not (record := read_extended(folder)):
        raise InputError(f"--move: `hvdkit extend` has made no environment in {folder}.")
    site, store = options.open_prefix(site_file, prefix or record.build_folder.parents[1])
    old = BuildFolders(store.path).read(record.build_folder)
    if not module:
        is_current = store.is_live(old) and not store.is_retired(old)
        if not (successor := old if is_current else store.successor(old)):
            raise InputError(f"{old.build} has no successor. Name a module with --module; `hvdkit list` shows them.")
        module = successor.build
    manifest = store.find(module)
    return options.site_for(site, manifest), manifest
