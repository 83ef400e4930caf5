"""The folders of an install: names that some tool would garble, the site's hierarchy, and scratch space."""

import contextlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from hvdkit.errors import InputError
from hvdkit.files import nearest_existing
from hvdkit.plan.plan import Plan
from hvdkit.plan.target import Target
from hvdkit.publish.module_folder import NOT_FOR_TCL_FILES
from hvdkit.publish.quoting import UNSAFE_IN_CSH_MODULES
from hvdkit.site.folders import Folders
from hvdkit.site.modules import is_lmod, module_command

log = logging.getLogger(__name__)
_IN_USE = "in-use.lock"


def check_folders(folders: Folders, plan: Plan) -> None:
    tcl_only = module_command() and not is_lmod()
    for option, path, refused, because in (
        ("--prefix", folders.prefix, r"[:;\x00-\x1f]", "search paths can't hold"),
        ("--prefix", folders.prefix, UNSAFE_IN_CSH_MODULES, "module systems garble under csh"),
        ("--prefix", folders.prefix if tcl_only else "", NOT_FOR_TCL_FILES, "hvdkit takes only under Lmod"),
        ("--prefix", folders.prefix, r"\$", "Environment Modules expands in MODULEPATH"),
        ("--prefix", "" if plan.environment.users_own else folders.prefix, r"""['"\\]""", "breaks conda's Python"),
        ("--prefix", folders.prefix if plan.mpi.packaged else "", r"[^\w/.+@-]", "a packaged MPI's scripts can't take"),
        ("--build-dir", folders.build, r"[^\w/.+@-]", "Horovod's CMake files can't take"),
    ):
        for text in (str(path), os.path.realpath(path)) if path else ():
            if found := re.search(refused, text):
                raise InputError(f"{text!r} holds {found[0]!r}, which {because}. Choose another with {option}.")
    for setting in plan.run_env:
        if setting.how == "prepend" and (found := UNSAFE_IN_CSH_MODULES.search(setting.value)):
            raise InputError(f"{setting.value!r} holds {found[0]!r}, which a module can't add to {setting.name}.")


def hierarchy_folder(target: Target, folders: Folders) -> Path | None:
    """A build in someone's own prefix, or in the `compile` check's, must not reach the site's users."""
    folder, site = target.entry.modulepath, target.site
    if folder is None or os.environ.get("HVDKIT_HIERARCHY") == "off":
        return None
    on_modulepath = [Path(entry) for entry in target.modules.env.get("MODULEPATH", "").split(":") if entry]
    if target.entry.modules and folder.resolve() not in map(Path.resolve, on_modulepath):
        opened = [str(path) for module in target.modules.each for path in module.opens]
        raise InputError(
            f"{site.file}: mpi.{target.mpi.name}.modulepath is {folder}, but loading {' '.join(target.entry.modules)} "
            f"doesn't put that on MODULEPATH. These modules add: {', '.join(opened) or 'nothing'}"
        )
    if site.prefix and site.prefix.resolve() != folders.prefix.resolve():
        log.info(f"Not publishing in {folder}, because the site's prefix is {site.prefix}.")
        return None
    existing = nearest_existing(folder / "horovod")
    if not os.access(existing, os.W_OK):
        log.warning(f"Not publishing in {folder}, because you can't write to {existing}.")
        return None
    return folder


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    name = f"hvdkit-{os.getuid()}-"
    for lock in parent.glob(f"{name}*/{_IN_USE}"):
        with contextlib.suppress(OSError), filelock.FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=name, dir=parent, ignore_cleanup_errors=True) as folder,
        filelock.FileLock(Path(folder, _IN_USE)),
    ):
        yield Path(folder).resolve()
