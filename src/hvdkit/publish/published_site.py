"""The site file that a module's users get. No install changes it, so that an admin can try another one safely."""

import contextlib
import re
import shlex
from pathlib import Path

from hvdkit.publish.render import TOOL_PROGRAMS


def published_site(prefix: Path, of_the_first_install: Path | None) -> Path | None:
    """The prefix's own `site.toml`, else the one that the modules' hvdkit has named since the first install."""
    if (prefix / "site.toml").exists():
        return prefix / "site.toml"
    with contextlib.suppress(FileNotFoundError):
        named = re.search(r"(?ms)^site=(.*?)\n\[", (prefix / TOOL_PROGRAMS / "hvdkit").read_text("utf-8"))
        return Path(shlex.split(named[1])[0]) if named else None
    return of_the_first_install
