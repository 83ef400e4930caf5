"""Changes an extended environment wholly or not at all, and refuses any folder that holds something else."""

import contextlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from hvdkit.errors import InputError
from hvdkit.files import nearest_existing, write_atomically
from hvdkit.probe.virtual_environment import PINS_NAME, RECORD_NAME, ExtendedEnvironment

log = logging.getLogger(__name__)

# Where venv, pip and hvdkit write. The user's own files beside these are left alone.
_CHANGED_FOLDERS = ("bin", "conda", "etc", "include", "lib", "lib64", "man", "share")
_CHANGED = (*_CHANGED_FOLDERS, "pip.conf", "pyvenv.cfg", ".gitignore", RECORD_NAME, PINS_NAME)
_SNAPSHOT = ".before-extend"


def check_folder(folder: Path) -> None:
    if re.search(r"[:\x00-\x1f]", str(folder)):
        raise InputError(f"{str(folder)!r} can't be on PATH, because it holds a colon or a control character.")
    if os.path.lexists(folder) and not (folder / RECORD_NAME).is_file() and (not folder.is_dir() or os.listdir(folder)):
        raise InputError(f"{folder} exists, and `hvdkit extend` didn't make it. Name a new folder.")
    if not os.access(nearest_existing(folder), os.W_OK):
        raise InputError(f"You can't write to {nearest_existing(folder)}. Name a folder of your own.")


@contextlib.contextmanager
def changing(folder: Path, record: ExtendedEnvironment) -> Iterator[None]:
    """If the block fails, the folder is as it was. After a kill, the next run brings it back first."""
    is_new = not (folder / RECORD_NAME).exists()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    if is_new:
        write_atomically(folder / RECORD_NAME, record.as_json_file())
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"Another `hvdkit extend` is changing {folder}.") from error
    try:
        if (folder / _SNAPSHOT).exists():
            log.info(f"Undoing what a killed run left in {folder}")
            _restore(folder)
        _take_snapshot(folder)
        yield
        _drop_snapshot(folder)
    except BaseException:
        if (folder / _SNAPSHOT).exists():
            _restore(folder)
        if is_new:
            for path in (folder / RECORD_NAME, folder / ".lock"):
                _remove(path)
            with contextlib.suppress(OSError):  # something else has been put there meanwhile
                for path in made:
                    path.rmdir()
        raise
    finally:
        lock.release()


def clear(folder: Path) -> None:
    """Inside `changing`: takes out the packages and all that leads to the build."""
    for name in ("bin", "conda", "lib", "lib64", "pyvenv.cfg"):
        _remove(folder / name)


def _take_snapshot(folder: Path) -> None:
    """Hard links are enough, because pip and hvdkit replace files and never write into them."""
    draft = folder / f"{_SNAPSHOT}.draft"
    _remove(draft)
    draft.mkdir()
    try:
        for name in _CHANGED:
            _mirror(folder / name, draft / name)
        draft.rename(folder / _SNAPSHOT)
    finally:
        _remove(draft)


def _restore(folder: Path) -> None:
    """The snapshot stays whole until the end, so this can itself be interrupted and repeated."""
    for name in _CHANGED:
        _mirror(folder / _SNAPSHOT / name, folder / name)
    _drop_snapshot(folder)


def _drop_snapshot(folder: Path) -> None:
    draft = folder / f"{_SNAPSHOT}.draft"
    _remove(draft)
    _remove((folder / _SNAPSHOT).rename(draft))


def _mirror(source: Path, target: Path) -> None:
    """Make `target` like `source`. What is alike already stays in place, because running jobs may be importing it."""
    if _is_real_folder(source):
        if not _is_real_folder(target):
            _remove(target)
            target.mkdir()
            shutil.copymode(source, target)
        for name in {*os.listdir(source), *os.listdir(target)}:
            _mirror(source / name, target / name)
    elif _signature(source) != _signature(target):
        _remove(target)
        if os.path.lexists(source):
            _link_or_copy(source, target)


def _signature(path: Path) -> tuple[int, int, int] | None:
    """What stays the same in a link to a file, and in a copy of it."""
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    return status.st_mode, status.st_size, status.st_mtime_ns


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # BeeGFS and AFS allow no hard links between folders
        shutil.copy2(source, target, follow_symlinks=False)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(path: Path) -> None:
    if _is_real_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
