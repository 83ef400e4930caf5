"""Who has used which build, and when. Each record in the prefix's `usage/` is an empty folder, or a link:

    <build>,<day>,<user>,<job id>                 the last part is empty outside a job, or says what hvdkit did
    environments/<build>,<uid>,<digest>,<host>    leads to a virtual environment that lies on top of the build

Module files write the first kind too. A `mkdir` needs no lock, and can't be led to overwrite a file in a folder that
all users share. Who made a record, and when, is taken from the file system and not from its name.
"""

import contextlib
import os
import socket
import stat
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import psutil

from hvdkit.errors import InputError
from hvdkit.files import make_folder, nearest_existing
from hvdkit.probe.virtual_environment import build_under
from hvdkit.process import user_name
from hvdkit.publish.lifecycle import now
from hvdkit.record import digest

JOB_SCRIPT, VERIFY = "script", "verify"
KEPT_FOR = timedelta(days=90)
_SHARED_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs")
_ALL_MAY_ADD = stat.S_IWOTH | stat.S_IXOTH


@dataclass(frozen=True)
class Use:
    record: Path
    build: str
    user: str
    time: datetime
    purpose: str  # the last part of the record's name

    @property
    def job(self) -> str | None:
        return self.purpose if self.purpose[:1].isdecimal() else None


@dataclass(frozen=True)
class EnvironmentOnTop:
    """Someone's virtual environment on top of a build."""

    build: str
    user: str
    folder: Path
    seen: bool  # False where this user can't look at it, so that it may be gone


class Usage:
    def __init__(self, prefix: Path) -> None:
        self.path = prefix / "usage"
        self._environments = self.path / "environments"

    def open_to_users(self) -> None:
        """All can add a record, but only the admins can list the uses. A link that an admin put here stays."""
        if not self.path.is_symlink():
            make_folder(self.path)
            is_shared = self.path.stat().st_mode & stat.S_IWGRP and self.path.parent.stat().st_mode & stat.S_IWGRP
            with contextlib.suppress(PermissionError):  # it is another admin's
                self.path.chmod(0o3773 if is_shared else 0o1733)

    def create(self) -> None:
        if not os.path.lexists(self.path):
            self.open_to_users()
        with contextlib.suppress(OSError):
            self._environments.mkdir()
            self._environments.chmod(0o1777)

    def is_open_to_users(self) -> bool:
        return os.path.isdir(self._environments) and self.path.stat().st_mode & _ALL_MAY_ADD == _ALL_MAY_ADD

    def note(self, build: str, purpose: str) -> None:
        with contextlib.suppress(OSError):
            (self.path / f"{build.removeprefix('horovod/')},{date.today()},{os.getuid()},{purpose}").mkdir()

    def note_environment(self, build: str, folder: Path) -> bool:
        """Whether it is on record now."""
        name = f"{build.removeprefix('horovod/')},{os.getuid()},{digest(folder)[:12]}"
        with contextlib.suppress(OSError):
            if not any(self._environments.glob(f"{name},*")):
                (self._environments / f"{name},{socket.gethostname()}").symlink_to(folder)
            return True
        return False

    def uses(self) -> list[Use]:
        """Oldest first."""
        found = []
        for record in self.path.glob("*,*,*,*") if os.path.isdir(self.path) else ():
            with contextlib.suppress(OSError, ValueError, OverflowError):  # another hvdkit may be clearing it
                status, (build, *_, purpose) = record.lstat(), record.name.split(",")
                time = min(datetime.fromtimestamp(status.st_mtime, timezone.utc), now())
                found.append(Use(record, f"horovod/{build}", user_name(status.st_uid), time, purpose))
        return sorted(found, key=lambda use: use.time)

    def last_uses(self) -> dict[str, Use]:
        """By build."""
        return {use.build: use for use in self.uses() if use.purpose != VERIFY}

    def environments(self) -> list[EnvironmentOnTop]:
        """Their owner's hvdkit forgets those that are gone or have moved, because the admin may be unable to look."""
        found = []
        for record in sorted(self._environments.glob("*,*,*")) if os.path.isdir(self._environments) else ():
            with contextlib.suppress(OSError):  # it is no link, or is being cleared
                (name, *_, host), folder, owner = record.name.split(","), record.readlink(), record.lstat().st_uid
                on_top = _lies_on(folder, name, host)
                if on_top is not False:
                    found.append(EnvironmentOnTop(f"horovod/{name}", user_name(owner), folder, seen=bool(on_top)))
                elif owner == os.getuid():
                    record.unlink()
        return found

    def forget(self, build: str) -> None:
        _delete([use for use in self.uses() if use.build == build])
        for record in self._environments.glob(f"{build.removeprefix('horovod/')},*"):
            with contextlib.suppress(OSError):
                record.unlink()

    def forget_old_uses(self) -> None:
        """Each build keeps its last one."""
        last = {use.record for use in self.last_uses().values()}
        _delete([use for use in self.uses() if use.time < now() - KEPT_FOR and use.record not in last])


def _lies_on(folder: Path, build_name: str, made_on: str) -> bool | None:
    """None where that can't be known: it is closed to this user, or on a disk that this host doesn't have."""
    try:
        os.listdir(folder)
        under = build_under(folder)
    except FileNotFoundError:
        return False if _would_be_seen(folder, made_on) else None
    except (OSError, InputError):
        return None
    return under is not None and under.name == build_name


def _would_be_seen(folder: Path, made_on: str) -> bool:
    if made_on == socket.gethostname():
        return os.path.isdir(folder.parent) or folder.is_relative_to(Path.home())
    above = nearest_existing(folder).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if above.is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype.startswith(_SHARED_FILE_SYSTEMS)


def _delete(uses: list[Use]) -> None:
    for use in uses:
        with contextlib.suppress(OSError):
            use.record.rmdir()
