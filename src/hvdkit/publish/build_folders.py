"""The folders under a prefix's `builds/`: which are builds, which are damaged, and which can be cleared away."""

import functools
import logging
import re
import secrets
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.files import make_folder
from hvdkit.formats import NewerFormatError
from hvdkit.probe.checksums import checksums_of, describe_damage, read_checksums, write_checksums
from hvdkit.publish.manifest import Manifest, read_manifest

log = logging.getLogger(__name__)

_BUILD_NAME = re.compile(r"\d[\w.+-]*-\d{8}\.[0-9a-f]{4}")
_BEING_REMOVED = ".removed-"


@dataclass(frozen=True)
class UnreadableBuild:
    """A build whose manifest is damaged or gone. Its folder's name says enough to switch from it and to remove it."""

    folder: Path
    problem: str
    needs_newer_hvdkit: bool = False

    @property
    def build(self) -> str:
        return f"horovod/{self.folder.name}"

    @property
    def module(self) -> str:
        return self.build.rpartition("-")[0]


Build = Manifest | UnreadableBuild


def readable(builds: Iterable[Build]) -> list[Manifest]:
    return [build for build in builds if isinstance(build, Manifest)]


@functools.cache
def _read_once(manifest: Path, *what_changes_with_it: int) -> Manifest:
    return read_manifest(manifest)


class BuildFolders:
    def __init__(self, prefix: Path) -> None:
        self.path = prefix / "builds"
        self._unfinished = prefix / "unfinished"

    def published(self) -> list[Path]:
        folders = (path for path in sorted(self.path.glob("[0-9]*")) if path.is_dir())
        return [path for path in folders if self._looks_like_a_build(path) and not self._is_unfinished(path)]

    def read(self, folder: Path) -> Build:
        try:
            status = (folder / "manifest.json").stat()
            return _read_once(folder / "manifest.json", status.st_ino, status.st_ctime_ns, status.st_size)
        except InputError as error:
            return UnreadableBuild(folder, str(error).partition("\n")[0], isinstance(error, NewerFormatError))
        except OSError as error:
            return UnreadableBuild(folder, f"{folder / 'manifest.json'} can't be read: {error.strerror}")

    def create(self, module: str) -> Path:
        folder = self.path / f"{module.removeprefix('horovod/')}-{date.today():%Y%m%d}.{secrets.token_hex(2)}"
        self.mark_unfinished(folder)
        make_folder(folder)
        return folder

    def mark_unfinished(self, folder: Path) -> None:
        make_folder(self._unfinished)
        (self._unfinished / folder.name).touch()

    def mark_finished(self, folder: Path) -> None:
        (self._unfinished / folder.name).unlink(missing_ok=True)

    def take_away(self, folder: Path) -> Path:
        """One rename, so that nobody can activate what is left of it. Returns the folder that is to be deleted."""
        return folder.rename(folder.with_name(_BEING_REMOVED + folder.name))

    def clear_leftovers(self, linked: Collection[Path]) -> None:
        """Only what hvdkit is known to have left half done, and never a folder that a module file leads to."""
        for folder in self.path.iterdir():
            is_leftover = folder.name.startswith(_BEING_REMOVED) or self._is_unfinished(folder)
            if is_leftover and folder.resolve() not in linked:
                log.info(f"Clearing what an interrupted run left in {folder}")
                shutil.rmtree(folder, ignore_errors=True)
        for mark in self._unfinished.glob("*"):
            if not (self.path / mark.name).exists() or (self.path / mark.name / "manifest.json").exists():
                mark.unlink()

    def _looks_like_a_build(self, folder: Path) -> bool:
        return _BUILD_NAME.fullmatch(folder.name) is not None or (folder / "manifest.json").exists()

    def _is_unfinished(self, folder: Path) -> bool:
        return (self._unfinished / folder.name).exists() and not (folder / "manifest.json").exists()


def record_checksums(manifest: Manifest) -> None:
    packages = manifest.plan.environment.site_packages
    horovod = [path for path in (packages / "horovod").rglob("*") if "__pycache__" not in path.parts]
    horovod += packages.glob("_horovod_*.py")
    entry_points = [path for pattern in ("module*", "activate.*") for path in manifest.folder.glob(pattern)]
    write_checksums(manifest.folder, checksums_of(filter(Path.is_file, [*horovod, *entry_points])))


def damage(manifest: Manifest) -> str | None:
    """What has become of the build's files; None if nothing."""
    if checksums := read_checksums(manifest.folder):
        return describe_damage(checksums)
    lost = [path for path in manifest.audit.extensions.values() if not path.is_file() or not path.stat().st_size]
    return f"{lost[0]} is missing or empty" if lost else None


def how_to_replace(manifest: Manifest) -> str:
    return f"`hvdkit install --like {manifest.build}` makes a new build, and `hvdkit default` switches to it"
