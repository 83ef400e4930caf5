"""How the commands that change a prefix take turns."""

import contextlib
import logging
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from hvdkit.files import lock_at, write_atomically
from hvdkit.journal import redact
from hvdkit.publish.lifecycle import now, who

log = logging.getLogger(__name__)


class Turn:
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
