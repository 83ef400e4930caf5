"""Atomic file operations, whose results other processes never see half written; and permissions for all users."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

import filelock


@contextlib.contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """A failed write doesn't name its file, and the user must know which disk is full."""
    try:
        yield
    except OSError as error:
        if error.filename or not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_atomically(path: Path, text: str, mode: int = 0o644) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with errors_naming(path), draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` when the block succeeds.

    Its name is fixed, under a lock, so that the next attempt overwrites whatever a killed process left behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    with lock_at(path.with_name(".lock")):
        try:
            with errors_naming(path):
                yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def link_atomically(link: Path, target: Path) -> None:
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(os.path.relpath(target.resolve(), link.parent.resolve()))
    draft.replace(link)


def nearest_existing(path: Path) -> Path:
    """The path, or else the folder above it whose permissions decide whether it can be made."""
    return next(filter(os.path.exists, (path, *path.parents)))


def lock_at(path: Path) -> filelock.BaseFileLock:
    """Whoever can write to its folder can take it. The kernel drops the lock of a process that dies."""
    folder = path.parent.stat()
    with contextlib.suppress(PermissionError):  # it is another admin's, or this user isn't in the folder's group
        path.touch()
        if is_shared := folder.st_mode & stat.S_IWGRP:
            os.chown(path, -1, folder.st_gid)
        path.chmod(0o664 if is_shared else 0o644)
    return filelock.FileLock(path)


@contextlib.contextmanager
def readable_by_all() -> Iterator[None]:
    """What this process and its children make in the block, whatever the user's umask."""
    umask = os.umask(0o022)
    os.umask(umask & 0o022)
    try:
        yield
    finally:
        os.umask(umask)


def make_folder(path: Path) -> None:
    """`mkdir -p` for what is published: whatever the umask, each new folder is as open as `open_to_all` makes it."""
    for folder in reversed([each for each in (path, *path.parents) if not os.path.lexists(each)]):
        folder.mkdir(exist_ok=True)
        _open(folder, folder.parent.stat())


def open_to_all(folder: Path) -> None:
    """`chmod -R a+rX`; and if a group of admins shares the folder above, they can change and delete this one too.

    Files copied from a cache keep the permissions that they had there, whatever the umask.
    """
    above = folder.parent.stat()
    for parent, _, files in os.walk(folder):
        for path in (parent, *(os.path.join(parent, name) for name in files)):
            _open(path, above)


def _open(path: str | Path, above: os.stat_result) -> None:
    status = os.lstat(path)
    wanted = status.st_mode | (0o555 if status.st_mode & stat.S_IXUSR else 0o444)
    if stat.S_ISDIR(status.st_mode) and above.st_mode & (stat.S_IWGRP | stat.S_ISVTX) == stat.S_IWGRP:
        with contextlib.suppress(PermissionError):  # this user isn't in that group
            os.chown(path, -1, above.st_gid)
            wanted |= stat.S_IWGRP | stat.S_ISGID
    if wanted != status.st_mode:
        os.chmod(path, wanted)


def size_on_disk(path: Path) -> int:
    """The bytes that deleting it frees: a file with another hard link stays."""
    files = [path, *(Path(parent, name) for parent, _, names in os.walk(path) for name in names)]
    return sum(status.st_blocks * 512 for status in map(os.lstat, files) if status.st_nlink == 1)
