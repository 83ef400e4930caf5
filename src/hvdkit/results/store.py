"""The folder of results. They are kept by module and partition, so that history outlives rebuilds.

<module>/<partition>/<time>-<build>.json    one run; never changed
nodes/<partition>/<time>.json               what is known of each node
reframe/                                    ReFrame's own performance logs and reports
logs/<time>/                                a run's job scripts and their output; can be deleted
"""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import quote

import filelock
import platformdirs

from hvdkit.errors import InputError
from hvdkit.files import lock_at, make_folder, nearest_existing, write_atomically
from hvdkit.formats import Stored
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.record import Record
from hvdkit.results.runs import FORMAT, Run
from hvdkit.site.model import Site
from hvdkit.site.values import absolute

log = logging.getLogger(__name__)

_STAMP = "%Y%m%dT%H%M%S.%f"


class Results:
    """They are read from all of `folders`, and written to the first that this user can write to."""

    def __init__(self, site: Site, prefix: Prefix, folder: Path | None = None, of: Iterable[Manifest] = ()) -> None:
        named = folder or os.environ.get("HVDKIT_RESULTS") or site.verify.results
        # Each prefix has a folder of its own there, since two may hold modules of one name.
        own = platformdirs.user_state_path("hvdkit") / "results" / prefix.path.relative_to(prefix.path.anchor)
        self.folders = [absolute(named)] if named else [prefix.path / "results", own]
        if not named and site.file is None:  # as `verify` does, fall back on what the builds were made with
            declared = (manifest.site.get("verify", {}).get("results") for manifest in of)
            self.folders += map(Path, dict.fromkeys(filter(None, declared)))
        self.max_age = timedelta(days=site.verify.max_age)
        self._published = prefix.path / "results"
        self._unreadable: set[Path] = set()

    def writable(self) -> Path:
        for folder in self.folders:
            existing = nearest_existing(folder)
            if existing.is_dir() and os.access(existing, os.W_OK | os.X_OK):
                return folder
        raise InputError(f"Results can't be written to {self.folders[0]}. Choose a folder with --results.")

    def locked(self) -> filelock.BaseFileLock:
        """For writing a file that follows from the newest one. Other processes and hosts write here too."""
        return lock_at(self.folder("") / ".lock")

    def folder(self, name: str) -> Path:
        """Made if need be. In the prefix, every user's `hvdkit list` reads it, and every admin writes to it."""
        path = self.writable() / name
        if path.is_relative_to(self._published):
            make_folder(path)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def save(self, run: Run, time: datetime | None = None) -> Path:
        """`time` gives the file its place among the others. By default it is the run's start."""
        name = f"{stamp(time or run.started)}-{results_name(run.build)}.json"
        return self.write(f"{results_name(run.module)}/{folder_name(run.partition)}/{name}", run)

    def write(self, name: str, record: Record) -> Path:
        path = self.folder(os.path.dirname(name)) / os.path.basename(name)
        write_atomically(path, record.model_dump_json() + "\n")
        return path

    def files(self, pattern: str) -> dict[tuple[str, str], list[Path]]:
        """By the names of their two folders, newest first. Their own names tell the order, so none is read."""
        found: dict[tuple[str, str], list[Path]] = {}
        for folder in filter(os.path.isdir, self.folders):
            for path in folder.glob(pattern):
                found.setdefault((path.parts[-3], path.parts[-2]), []).append(path)
        return {key: sorted(paths, key=lambda path: path.name, reverse=True) for key, paths in sorted(found.items())}

    def histories(self, module: str | None = None) -> dict[tuple[str, str], list[Path]]:
        """The files of each module and partition."""
        return self.files(f"{results_name(module) if module else '[0-9]*'}/*/[0-9]*.json")

    def paths(self, module: str, partition: str) -> list[Path]:
        return self.histories(module).get((results_name(module), folder_name(partition)), [])

    def history(self, module: str, partition: str) -> list[Run]:
        """All runs, newest first. Unlike a listing, a verdict must not leave out what a newer hvdkit stored."""
        return list(self.read_records(self.paths(module, partition), Run, refuse_newer=True))

    def read(self, paths: Iterable[Path], build: str | None = None) -> Iterator[Run]:
        """The runs in these files, or those of one build. A file is read only when its run is asked for."""
        return self.read_records(
            (path for path in paths if not build or path.stem.endswith(f"-{results_name(build)}")), Run
        )

    def read_records(self, paths: Iterable[Path], model: type[Stored], refuse_newer: bool = False) -> Iterator[Stored]:
        """A file that can't be read gets one warning, and hides no other."""
        for path in paths:
            try:
                yield FORMAT.read(model, path)
            except InputError as error:
                if refuse_newer:
                    raise
                self._leave_out(path, f"{error} It is left out.")
            except OSError as error:
                self._leave_out(path, f"{path} can't be read, and is left out: {error.strerror}")
            except (ValueError, RecursionError):
                self._leave_out(path, f"{path} is damaged, and is left out.")

    def _leave_out(self, path: Path, warning: str) -> None:
        if path not in self._unreadable:
            self._unreadable.add(path)
            log.warning(warning)


def stamp(time: datetime) -> str:
    return time.strftime(_STAMP)


def time_after(newest_first: Iterable[Path], time: datetime) -> datetime:
    """`time`, or what it takes for a file's name to follow these, which may come from a host with another clock."""
    for path in newest_first:
        with contextlib.suppress(ValueError):
            newest = datetime.strptime(path.stem.partition("-")[0], _STAMP).replace(tzinfo=timezone.utc)
            return max(time, newest + timedelta(microseconds=1))
    return time


def folder_name(partition: str) -> str:
    return quote(partition, safe="").replace(".", "%2E")


def results_name(name: str) -> str:
    """As part of a file's name. EasyBuild's Horovod/X and hvdkit's horovod/X are different modules."""
    software, _, version = name.rpartition("/")
    return version if software in ("", "horovod") else f"{version}@{software}"
