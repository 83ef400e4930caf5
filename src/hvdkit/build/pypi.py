"""Installs Python packages with uv."""

import re
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from hvdkit.build.sources import Sources
from hvdkit.journal import Journal
from hvdkit.process import Words


def install_wheels(
    packages: Words, python: Path, sources: Sources, journal: Journal, *options: str | Path, indexes: Sequence[str] = ()
) -> list[str]:
    """Returns the exact requirements that were installed."""
    if not packages:
        return []
    command: Words = [find_uv_bin(), "pip", "install", "--python", python, *sources.index_options([*indexes]), *options]
    output = journal.run([*command, "--", *packages], sources.installer_env())
    return [direct or pinned for direct, pinned in re.findall(r"(?m)^ \+ (?:(\S+ @ \S+)|(\S+))", output)]
