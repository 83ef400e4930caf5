"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Option

from hvdkit.errors import InputError

if TYPE_CHECKING:
    from hvdkit.publish.build_folders import Build
    from hvdkit.publish.in_use import BuildInUse
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.model import Site

SiteFile = Annotated[Path | None, Option("--site", metavar="FILE", help="The site file. Also $HVDKIT_SITE.")]
PrefixDir = Annotated[Path | None, Option("--prefix", metavar="DIR", help="Where modules live. Also $HVDKIT_PREFIX.")]
CacheDir = Annotated[Path | None, Option(metavar="DIR", help="Downloads and built wheels. Also $HVDKIT_CACHE_DIR.")]
BuildDir = Annotated[Path | None, Option(metavar="DIR", help="Scratch space for compiling. Also $HVDKIT_BUILD_DIR.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Partition = Annotated[str | None, Option(metavar="NAME", help="Only this partition of the site file.")]
Local = Annotated[bool, Option("--local", help="Run on this host, although the site has a scheduler.")]
OnePartition = Annotated[str | None, Option(metavar="NAME", help="Where it runs. Default: the first that suits it.")]

_Value = TypeVar("_Value")


def open_prefix(site_file: Path | None, prefix: Path | None) -> tuple["Site", "Prefix"]:
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.file import find_site
    from hvdkit.site.folders import Folders

    site = find_site(site_file, prefix)
    return site, Prefix(Folders.choose(site, prefix).prefix)


def site_for(site: "Site", build: "Build") -> "Site":
    """If no site file was found, the one that the build was made with."""
    from hvdkit.publish.manifest import Manifest

    return build.site_at_hand() if site.file is None and isinstance(build, Manifest) else site


def open_build_in_use(site_file: Path | None, prefix: Path | None, module: str | None) -> tuple["Site", "BuildInUse"]:
    """The build may be in another prefix than the usual one, with a site file of its own."""
    from hvdkit.publish.in_use import build_in_use
    from hvdkit.site.file import find_site

    site, usual = open_prefix(site_file, prefix)
    in_use = build_in_use(usual, module, only_this_prefix=prefix is not None)
    return site if in_use.prefix is usual else find_site(site_file, in_use.prefix.path), in_use


def seconds(duration: str, option: str, bare_unit: Literal["m", "s"] = "m") -> int:
    """Unless `bare_unit` says otherwise, a bare number is minutes, as in Slurm."""
    from hvdkit.site.values import duration_seconds

    return parsed(lambda text: duration_seconds(text, bare_unit), duration, option)


def parsed(parse: Callable[[str], _Value], text: str, option: str) -> _Value:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from error


def interpreter(python: Path) -> Path:
    """An interpreter as users name it: by its path, its name on PATH, or its environment's folder."""
    import shutil

    from hvdkit.site.values import absolute

    path = absolute(python)
    found = path / "bin" / "python" if path.is_dir() else path if path.exists() else shutil.which(python)
    if not found or not Path(found).exists():
        raise InputError(f"--python: no interpreter or environment at {python}")
    return absolute(found)
