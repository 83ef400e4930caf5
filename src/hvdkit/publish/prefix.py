"""Every change to the folder that hvdkit publishes into. catalogue.py has its layout."""

import contextlib
import logging
import os
import shlex
import sys
from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

import filelock

from hvdkit.errors import InputError
from hvdkit.files import lock_at, make_folder, nearest_existing, open_to_all, readable_by_all, write_atomically
from hvdkit.journal import redact
from hvdkit.publish.build_folders import Build, UnreadableBuild, readable, record_checksums
from hvdkit.publish.catalogue import Catalogue
from hvdkit.publish.hierarchy import name_in_hierarchy
from hvdkit.publish.lifecycle import now, who
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.migration import migrate
from hvdkit.publish.own_environment import copy_into_environment

log = logging.getLogger(__name__)


class LockWithHolder:
    """A lock that says who holds it. Its holder may take it again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._holder = path.with_name(f"{path.name}.holder")
        self._is_ours = False

    @contextlib.contextmanager
    def taken(self, wait: bool = True) -> Iterator[None]:
        """Without `wait`, raises filelock.Timeout if someone else has it."""
        if self._is_ours:
            yield
            return
        lock = lock_at(self._path)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if not wait:
                raise
            log.info(f"Waiting for another hvdkit that is changing {self._path.parent}", extra={"step": True})
            with contextlib.suppress(OSError):
                log.info(f"    {self._holder.read_text('utf-8', errors='replace')}")
            lock.acquire()
        try:
            self._is_ours = True
            command = redact(shlex.join(["hvdkit", *sys.argv[1:]])).encode(errors="replace").decode()
            since = f"{now().astimezone():%Y-%m-%d %H:%M}"
            with contextlib.suppress(OSError):  # on a full disk, `remove` must still get its turn
                write_atomically(self._holder, f"{who()}, process {os.getpid()}, since {since}: {command}")
            yield
        finally:
            self._is_ours = False
            self._holder.unlink(missing_ok=True)
            lock.release()


class Prefix(Catalogue):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Two locks, so that a switch never waits for a compile.
        self._installs, self._changes = LockWithHolder(path / ".lock"), LockWithHolder(path / ".names-lock")

    @contextlib.contextmanager
    def installing(self) -> Iterator[None]:
        """One install at a time. Its unfinished folder is safe for as long as it holds this."""
        self._create()
        with readable_by_all(), self._installs.taken():
            self.tidy()
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the prefix for changing its names and records, which takes a moment."""
        self._create()
        with self._changes.taken():
            migrate(self.path, self._folders, self._module_folders())
            self.usage.create()
            yield

    def tidy(self) -> None:
        """Migrates it and clears what killed runs left, unless an install is running. For admins; others can't."""
        if os.access(self.builds, os.W_OK):
            with self.locked():
                self.usage.forget_old_uses()
            with contextlib.suppress(filelock.Timeout), self._installs.taken(wait=False):
                self._folders.clear_leftovers(self.linked_builds())

    def new_folder(self, module: str) -> Path:
        return self._folders.create(module)

    def publish(self, manifest: Manifest, in_hierarchy: Path | None = None, trial: bool = False) -> None:
        record_checksums(manifest)
        open_to_all(manifest.folder)
        with self.locked():
            self.lifecycle.change(manifest.build, recorded_since=manifest.created, trial=trial)
            write_atomically(manifest.folder / "manifest.json", manifest.as_json_file())
            self._folders.mark_finished(manifest.folder)
            self.lifecycle.note(f"installed {manifest.build}")
            self.link(manifest, in_hierarchy)
        for old in self.logs.glob(f"{manifest.module.removeprefix('horovod/')}-{'[0-9]' * 8}.????.log"):
            old.unlink(missing_ok=True)

    def link(self, manifest: Manifest, in_hierarchy: Path | None = None) -> None:
        """Give a build its own name, and the short one if that is free. Safe to repeat after an interruption."""
        # The default comes first: without one, module systems pick the name that sorts last, which is a long one.
        self._write_default(self.default() or manifest.module)
        if not (self.modulepath / manifest.module).exists():
            self.switch(manifest)
        self._names.link(manifest.build, manifest.folder)
        earlier_folders = self.hierarchy.folders()
        if in_hierarchy:
            self.hierarchy.assign(manifest, in_hierarchy)
            self._bring_earlier_builds_along(manifest, in_hierarchy)
        self._update_names(earlier_folders)

    def switch(self, manifest: Manifest, rolling_back: bool = False) -> None:
        copy_into_environment(manifest)
        leaving = self.live_build(manifest.module)
        is_a_change = not self.is_live(manifest)
        make_folder(self._live_mark(manifest).parent)
        if leaving:
            write_atomically(self._live_mark(leaving), "")
        self._names.link(manifest.module, manifest.folder)
        write_atomically(self._live_mark(manifest), "")
        if is_a_change:
            self.lifecycle.change(manifest.build, rolled_back=False, due=None)
            if leaving and rolling_back:
                self.lifecycle.change(leaving.build, rolled_back=True)
            what = f"{'rolled back' if rolling_back else 'switched'} {manifest.module} to {manifest.build}"
            self.lifecycle.note(what + (f" from {leaving.build}" if leaving else ""))
        self.bring_back(manifest)

    def set_default(self, module: str) -> None:
        if module != self.default():
            self.lifecycle.note(f"made {module} the default")
        self._write_default(module)
        self._update_names()

    def retire(self, build: Build, period: timedelta) -> None:
        """It still loads, with a notice; a live one takes its module out of `module avail`."""
        if not self.is_retired(build):
            self.lifecycle.change(build.build, retired=now(), kept_until=now() + period)
            self.lifecycle.note(f"retired {build.build}")
        self._update_names()

    def bring_back(self, build: Build) -> None:
        if self.is_retired(build):
            self.lifecycle.change(build.build, retired=None, kept_until=None, due=None)
            self.lifecycle.note(f"brought back {build.build}")
        self._update_names()

    def take_away(self, build: Build) -> Path:
        """Only for removal.py, which knows when that is safe. Returns the folder, which the caller deletes.

        Names go first, and then the files: at no moment does a name lead to half a build.
        """
        if self.is_live(build):
            if self.default() == build.module:
                others = [other for other in self.manifests() if self.is_live(other) and other.build != build.build]
                others.sort(key=self.is_retired)
                self._write_default(others[0].module if others else None)
            self._names.unlink(build.module)
        elif live_folder := self._names.build_behind(build.module):
            self._names.link(build.module, live_folder)  # an interrupted switch may have left Lmod's link on `build`
        self._names.unlink(build.build)
        self._update_hierarchy(leave_out=build)
        self.hierarchy.assign(build, None)
        self._live_mark(build).unlink(missing_ok=True)
        self.archive(build).unlink(missing_ok=True)
        folder = self._folders.take_away(self.builds / build.folder.name)
        self.usage.forget(build.build)
        return folder

    def forget(self, build: Build, why: str) -> None:
        """After its files are gone, because a full disk has no room for these records before."""
        self.lifecycle.forget(build.build)
        self.lifecycle.note(f"deleted {build.build} ({why})")
        self._update_names()

    def linked_builds(self) -> set[Path]:
        return {build for folder in self._module_folders() for build in folder.linked_builds()}

    def _create(self) -> None:
        if not os.access(closest := nearest_existing(self.builds), os.W_OK):
            raise InputError(f"You can't write to {closest}. For a prefix of your own, add --prefix ~/horovod")
        if self.path.is_dir() and not any(self.path.iterdir()) and not self.path.stat().st_mode & 0o077:
            self.path.chmod(self.path.stat().st_mode | 0o055)  # it was just made for hvdkit, under a strict umask
        with readable_by_all():
            self.path.mkdir(parents=True, exist_ok=True)
        for folder in (self.builds, self.logs, self._names.path):
            make_folder(folder)

    def _bring_earlier_builds_along(self, new: Manifest, in_hierarchy: Path) -> None:
        """Those made before the site had `modulepath`, so that going back to one reaches the hierarchy's users too."""
        for old in readable(self.builds_of(new.module)):
            if old.plan.mpi.library == new.plan.mpi.library and not self.hierarchy.folder_of(old):
                self.hierarchy.assign(old, in_hierarchy)

    def _update_names(self, also: Collection[Path] = ()) -> None:
        """Makes all that module systems show agree with the records."""
        retired = [build for build in self.all_builds() if self.is_retired(build)]
        self.lifecycle.post_notices({old.build: new.build if (new := self.successor(old)) else None for old in retired})
        self._write_default(self.default())
        self._update_hierarchy(also)

    def _write_default(self, module: str | None) -> None:
        dated = [f"horovod/{folder.name}" for folder in self._folders.published()]
        retired = [build.module for build in self.all_builds() if self.is_live(build) and self.is_retired(build)]
        self._names.write_rc_files(module, hidden=[*dated, *retired])

    def _update_hierarchy(self, also: Collection[Path] = (), leave_out: Build | None = None) -> None:
        """Each MPI's folder gets the live build; or, once a module has moved on to a newer MPI, its last live one."""
        if not (folders := {*self.hierarchy.folders(), *also}):
            return
        staying = [each for each in self.all_builds() if each.build != (leave_out and leave_out.build)]
        builds = [each for each in staying if isinstance(each, Manifest) and self.was_live(each)]
        unreadable = [each for each in staying if isinstance(each, UnreadableBuild)]
        replaced = {each.module for each in builds if self.is_live(each)}
        untouched = [each.folder.name for each in unreadable if each.module not in replaced]
        builds.sort(key=lambda each: (self.is_live(each), self.last_live(each) or now()))
        default = next((name_in_hierarchy(each) for each in builds if each.module == self.default()), None)
        retired = [each.build for each in builds if self.is_retired(each)]
        for folder in sorted(folders):
            self.hierarchy.update(folder, builds, default, untouched, retired)
