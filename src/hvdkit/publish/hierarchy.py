"""Publishes a prefix's modules in the folders that the site's MPI modules add to MODULEPATH.

There a module's name leaves out the MPI, so that `module swap` finds the same name among the next MPI's modules.
`hierarchy/<build>` in the prefix is a link to the folder in which that build belongs.
"""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from hvdkit.files import make_folder
from hvdkit.publish.build_folders import Build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.module_folder import ModuleFolder

log = logging.getLogger(__name__)


def name_in_hierarchy(manifest: Manifest) -> str:
    plan = manifest.plan
    return "horovod/" + "-".join([plan.horovod, plan.environment.name, *([] if plan.gpu == "none" else [plan.gpu])])


class Hierarchy:
    def __init__(self, prefix: Path) -> None:
        self._builds = (prefix / "builds").resolve()
        self._records = prefix / "hierarchy"

    def folder_of(self, manifest: Build) -> Path | None:
        record = self._records / manifest.folder.name
        return record.readlink() if record.is_symlink() else None

    def folders(self) -> set[Path]:
        return {record.readlink() for record in self._records.glob("[0-9]*")}

    def assign(self, manifest: Build, modulepath: Path | None) -> None:
        record = self._records / manifest.folder.name
        record.unlink(missing_ok=True)
        if modulepath:
            make_folder(self._records)
            record.symlink_to(modulepath)

    def update(
        self,
        modulepath: Path,
        preferred_last: Iterable[Manifest],
        default_name: str | None,
        unreadable: Collection[str],
        retired: Collection[str],
    ) -> None:
        """Makes one folder right. Of several builds with one name, the last of `preferred_last` gets it.

        The builds whose folders are named in `unreadable` keep the names that they have.
        """
        folder = ModuleFolder(modulepath)
        wanted = {name_in_hierarchy(each): each for each in preferred_last if self.folder_of(each) == modulepath}
        ours = [name for name in folder.names() if self._is_ours(folder, name)]
        for name in [name for name in wanted if folder.is_taken(name) and name not in ours]:
            log.warning(f"{modulepath / name} is not from this prefix, so it is left as it is.")
            del wanted[name]
        kept = [name for name in ours if (modulepath / name).resolve().parent.name in unreadable]
        wanted = {name: manifest for name, manifest in wanted.items() if name not in kept}
        if wanted:
            make_folder(folder.path)
        for name, manifest in wanted.items():
            folder.link(name, manifest.folder)
        staying, present = [*wanted, *kept], folder.default()
        another_prefix_chose = present and folder.is_taken(present) and not self._is_ours(folder, present)
        if not (folder.has_the_sites_own_default() or another_prefix_chose):
            default = next((name for name in (default_name, present, *staying) if name in staying), None)
            folder.write_rc_files(default, hidden=[name for name, each in wanted.items() if each.build in retired])
        for name in set(ours) - set(staying):
            folder.unlink(name)

    def _is_ours(self, folder: ModuleFolder, name: str) -> bool:
        build = folder.build_behind(name)
        return build is not None and build.parent == self._builds
