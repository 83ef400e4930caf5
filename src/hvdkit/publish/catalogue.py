"""What a prefix holds, and which build each name leads to. prefix.py changes it.

builds/<build>/    one build, which never changes; complete once it has a manifest.json
modules/horovod/   links for each build, and for each short name; switching is one rename for each module system
hierarchy/         for each build that is also published under its MPI's module, a link to that folder
archives/          a build as one file, once `hvdkit job --stage` has needed it
tool/              the hvdkit that modules put on PATH
was-live/          an empty file for each build that a short name has pointed at, as old as its last day there
usage/             who has loaded which build, and the environments on top of each
unfinished/        an empty file for each build that is being installed
logs/              the logs of failed installs, until one of that module succeeds

lifecycle.py has the rest.
"""

import logging
import re
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.publish.build_folders import Build, BuildFolders, UnreadableBuild, readable
from hvdkit.publish.hierarchy import Hierarchy
from hvdkit.publish.lifecycle import Lifecycle
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.module_folder import ModuleFolder
from hvdkit.publish.usage import Usage
from hvdkit.site.values import suggestion

log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.builds = path / "builds"
        self.logs = path / "logs"
        self.modulepath = path / "modules"
        self.hierarchy = Hierarchy(path)
        self.usage = Usage(path)
        self.lifecycle = Lifecycle(path)
        self._names = ModuleFolder(self.modulepath)
        self._folders = BuildFolders(path)
        self._warned_of: set[str] = set()

    def all_builds(self) -> list[Build]:
        """Oldest first; then those whose manifest can't be read, with one warning for each."""
        builds = [self._folders.read(folder) for folder in self._folders.published()]
        unreadable = [build for build in builds if isinstance(build, UnreadableBuild)]
        for build in unreadable:
            if build.build not in self._warned_of:
                self._warned_of.add(build.build)
                log.warning(build.problem)
        return [*sorted(readable(builds), key=lambda manifest: manifest.created), *unreadable]

    def manifests(self) -> list[Manifest]:
        """Every build that can be read, oldest first."""
        return readable(self.all_builds())

    def identify(self, name: str | None = None) -> Build:
        """The build that a name loads, as `module load` would see it; with no name, the newest that is still wanted."""
        if name is None:
            if manifests := self.manifests():
                return max(reversed(manifests), key=lambda each: not self._was_set_aside(each))
            raise InputError(f"Nothing is installed in {self.path}. Run `hvdkit install`, or pass --prefix.")
        version = _version_in(self.default() or "" if name == "horovod" else name)
        if re.fullmatch(r"\d[\w.+-]*", version):
            published = {folder.name: folder for folder in self._folders.published()}
            behind_the_link = (self.modulepath / "horovod" / version).resolve().parent.name
            if folder := published.get(behind_the_link) or published.get(version):
                return self._folders.read(folder)
        names = {known for build in self.all_builds() for known in (build.module, build.build)}
        raise InputError(f"{self.path} has no module '{name}'; {suggestion(f'horovod/{version}', names)}")

    def find(self, name: str | None = None) -> Manifest:
        """As `identify`, for work that needs the manifest."""
        if isinstance(build := self.identify(name), UnreadableBuild):
            raise InputError(build.problem)
        return build

    def why_it_was_taken(self, build: Build) -> str:
        """For the build that `identify` gives when it has no name."""
        is_newest = build.build == self.manifests()[-1].build
        return f"the newest build in {self.path}" + ("" if is_newest else " that isn't retired or rolled back")

    def names_a_build(self, name: str) -> bool:
        """As opposed to a module, which stands for all of its builds."""
        return _version_in(name) == self.identify(name).folder.name

    def builds_of(self, module: str) -> list[Build]:
        return [build for build in self.all_builds() if build.module == module]

    def live_build(self, module: str) -> Build | None:
        return next(filter(self.is_live, self.builds_of(module)), None)

    def current_builds(self) -> list[Build]:
        """The live build of each module that isn't retired."""
        return [build for build in self.all_builds() if self.is_live(build) and not self.is_retired(build)]

    def waiting_build(self, module: str) -> Manifest | None:
        """The module's newest build, if that is still to be switched to."""
        builds = readable(self.builds_of(module))
        kept = [build for build in builds if not (self.is_retired(build) or self.lifecycle.of(build.build).trial)]
        live = self.live_build(module)
        is_behind = kept and isinstance(live, Manifest) and kept[-1].created < live.created
        return kept[-1] if kept and not (is_behind or self.was_live(kept[-1])) else None

    def waiting_builds(self) -> dict[str, Manifest]:
        """By module."""
        return {live.module: new for live in self.current_builds() if (new := self.waiting_build(live.module))}

    def successor(self, build: Build) -> Build | None:
        """What its users should move to: its module's live build, or else the most alike of those that would do."""
        current = [other for other in self.current_builds() if other.build != build.build]
        own = next((other for other in current if other.module == build.module), None)
        if own or not isinstance(build, Manifest):
            return own
        old = build.plan
        fit = [
            new
            for new in readable(current)
            if old.environment.frameworks.keys() <= new.plan.environment.frameworks.keys()
            and (old.gpu == "none") == (new.plan.gpu == "none")
        ]
        return max(fit, key=lambda new: (new.plan.mpi.name == old.mpi.name, new.module == self.default()), default=None)

    def is_retired(self, build: Build) -> bool:
        return self.lifecycle.of(build.build).retired is not None

    def is_live(self, manifest: Build) -> bool:
        """Whether the short name loads this build."""
        return (self.modulepath / manifest.module).resolve().parent.name == manifest.folder.name

    def has_a_short_name(self, build: Build) -> bool:
        """Its module's, or one in a hierarchy."""
        names = ((folder, name) for folder in self._module_folders() for name in folder.names() if name != build.build)
        return any((folder.modulepath / name).resolve().parent.name == build.folder.name for folder, name in names)

    def was_live(self, manifest: Build) -> bool:
        """Whether users have had this build, so that going back to it needs no new `verify`."""
        return self._live_mark(manifest).exists() or self.is_live(manifest)

    def last_live(self, build: Build) -> datetime | None:
        mark = self._live_mark(build)
        return datetime.fromtimestamp(mark.stat().st_mtime, timezone.utc) if mark.exists() else None

    def previous(self, module: str) -> Manifest:
        """The build that a short name loaded before its present one, leaving out those that were rolled back."""
        earlier = [old for old in readable(self.builds_of(module)) if self.was_live(old) and not self.is_live(old)]
        if earlier := [old for old in earlier if not self.lifecycle.of(old.build).rolled_back]:
            return max(earlier, key=lambda old: self._live_mark(old).stat().st_mtime_ns)
        raise InputError(f"{module} has no earlier build to go back to. `hvdkit list` shows its builds.")

    def archive(self, manifest: Build) -> Path:
        return self.path / "archives" / f"{manifest.folder.name}.tar"

    def name_of(self, manifest: Manifest) -> str:
        """The shortest name that loads this build."""
        return manifest.module if self.is_live(manifest) else manifest.build

    def default(self) -> str | None:
        """The module that a bare `module load horovod` gives."""
        return self._names.default()

    def _was_set_aside(self, build: Build) -> bool:
        return self.is_retired(build) or self.lifecycle.of(build.build).rolled_back

    def _live_mark(self, manifest: Build) -> Path:
        return self.path / "was-live" / manifest.folder.name

    def _module_folders(self) -> list[ModuleFolder]:
        return [self._names, *map(ModuleFolder, self.hierarchy.folders())]


def _version_in(name: str) -> str:
    """From a name as `module`, `hvdkit list` or `ls` shows it, or from the path of its file or folder."""
    path = Path(name)
    return path.name.removesuffix(".lua") if path.parent.name in ("", "horovod", "builds") else name
