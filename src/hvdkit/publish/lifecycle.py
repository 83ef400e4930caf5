"""Where each build is in its life, and who changed what. Change these only with the prefix locked.

lifecycle.json    a `Life` for each build
retired/          for each retired build, the notice that its module files show
history.log       one line for each install, switch, retirement and deletion
"""

import getpass
import logging
import os
import socket
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime

from hvdkit.files import make_folder, write_atomically
from hvdkit.formats import StoredFormat
from hvdkit.record import Record

log = logging.getLogger(__name__)

FORMAT = StoredFormat(1)


class Life(Record):
    recorded_since: AwareDatetime | None = None  # from when its module files note each use; None if they don't
    retired: AwareDatetime | None = None
    kept_until: AwareDatetime | None = None  # the date in its notice
    due: AwareDatetime | None = None  # when `remove --unused` first found that its time was up
    trial: bool = False  # made with another site file than the users', so `default --all` leaves it out
    rolled_back: bool = False  # `default --previous` left it, and so never goes back to it


class _Lives(Record):
    format: int = FORMAT.version
    builds: dict[str, Life] = {}


def now() -> datetime:
    return datetime.now(timezone.utc)


def who() -> str:
    """As in `ada@login1`. Behind a shared account, sudo knows the person."""
    person = os.environ.get("SUDO_USER")
    return f"{getpass.getuser()}{f'({person})' if person else ''}@{socket.gethostname()}"


class Lifecycle:
    def __init__(self, prefix: Path) -> None:
        self.path = prefix / "lifecycle.json"
        self.notices = prefix / "retired"
        self.history = prefix / "history.log"
        self._has_warned = False

    def lives(self) -> dict[str, Life]:
        """By build. A damaged file counts as empty, which only keeps builds for longer."""
        try:
            return FORMAT.read(_Lives, self.path).builds
        except FileNotFoundError:
            return {}
        except ValueError:
            if not self._has_warned:
                log.warning(f"{self.path} is damaged, so no build counts as retired.")
            self._has_warned = True
            return {}

    def of(self, build: str) -> Life:
        return self.lives().get(build, Life())

    def change(self, build: str, **values: Any) -> None:
        lives = self.lives()
        changed = lives.get(build, Life()).model_copy(update=values)
        if changed != lives.get(build):
            self._save(lives | {build: changed})

    def forget(self, build: str) -> None:
        self._save({name: life for name, life in self.lives().items() if name != build})

    def post_notices(self, successors: dict[str, str | None]) -> None:
        """For exactly these builds."""
        for notice in self.notices.glob("[0-9]*"):
            if f"horovod/{notice.name}" not in successors:
                notice.unlink()
        for build, successor in successors.items():
            life = self.of(build)
            assert life.retired and life.kept_until
            text = (
                f"warning: {build} was retired on {life.retired.astimezone():%Y-%m-%d}, and may be deleted from "
                f"{life.kept_until.astimezone():%Y-%m-%d}. "
                + (f"Its successor is {successor}." if successor else "It has no successor; ask your admin.")
            )
            make_folder(self.notices)
            write_atomically(self.notices / build.removeprefix("horovod/"), text + "\n")

    def note(self, what: str) -> None:
        """The file is replaced and not appended to, so that it needs no more rights than the rest of the prefix."""
        earlier = self.history.read_text("utf-8", errors="replace") if self.history.exists() else ""
        line = f"{now().astimezone().isoformat(timespec='seconds')} {who()} {what}\n"
        write_atomically(self.history, earlier + line)

    def _save(self, lives: dict[str, Life]) -> None:
        write_atomically(self.path, _Lives(builds=lives).as_json_file())
