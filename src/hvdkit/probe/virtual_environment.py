"""Tells which build a virtual environment lies on top of. `hvdkit extend` leaves a record of that in those it makes."""

import json
import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from pydantic import ValidationError

from hvdkit.errors import InputError
from hvdkit.formats import StoredFormat
from hvdkit.record import Record

FORMAT = StoredFormat(1)
RECORD_NAME = "hvdkit.json"
PINS_NAME = "as-built.txt"  # pip's constraints
# Horovod, what it was compiled against, and what was compiled against those.
STAYS_AS_BUILT = re.compile(
    r"horovod|tensorflow(-[cg]pu)?|tf-nightly|(tf-)?keras|torch(vision|audio)?|triton|numpy|mpi4py|nvidia-.*"
)


class ExtendedEnvironment(Record):
    format: int = FORMAT.version
    build: str  # horovod/0.28.1-pytorch-openmpi-20260131.4f2a
    build_folder: Path
    made_as: Path | None = None  # its own folder, which its scripts name
    requested: list[list[str]] = []  # the arguments of each `hvdkit extend` so far, with which it can be made again

    @property
    def build_is_gone(self) -> bool:
        return not (self.build_folder / "manifest.json").is_file()

    def how_to_remake(self, folder: Path) -> str:
        return f"Make it again on today's build, with its packages:\n  hvdkit extend {shlex.quote(str(folder))} --move"


def is_python_script(path: Path) -> bool:
    """Whether a program names the Python beside it: in its first line or, if that path is long, in its second."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    python = os.fsencode(path.parent / "python")
    with path.open("rb") as file:
        return bool(re.match(rb"#!(/bin/sh\n'{3}exec' )?[\"']?" + re.escape(python), file.read(len(python) + 30)))


def hidden_packages(folder: Path, in_build: Collection[str]) -> list[str]:
    """Those that must stay as built, of which the environment has a copy of its own."""
    installed = folder.glob("lib/python3*/site-packages/*.dist-info")
    names = (path.name.partition("-")[0].lower().replace("_", "-") for path in installed)
    return sorted(name for name in names if name in in_build and STAYS_AS_BUILT.fullmatch(name))


def read_extended(folder: Path) -> ExtendedEnvironment | None:
    """None for a folder that `hvdkit extend` didn't make."""
    path = folder / RECORD_NAME
    if not path.is_file():
        return None
    try:
        return FORMAT.read(ExtendedEnvironment, path)
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError) as error:
        raise InputError(f"{path} is damaged. Make the environment again, in a new folder.") from error


def build_of(environment: Path) -> Path | None:
    """The build that this environment is, or on top of which `hvdkit extend` made it."""
    if extended := read_extended(environment):
        return extended.build_folder
    folder = environment.resolve().parent
    return folder if folder.parent.name == "builds" and (folder / "activate.sh").exists() else None


def build_under(folder: Path) -> Path | None:
    """The build's folder, also for an environment made with a module's `python -m venv --system-site-packages`."""
    if extended := read_extended(folder):
        return extended.build_folder
    configuration = folder / "pyvenv.cfg"
    lines = configuration.read_text(encoding="utf-8", errors="replace").splitlines() if configuration.is_file() else []
    settings = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    build = Path(settings.get("home", "")).parent.parent  # from BUILD/env/bin
    sees_the_build = settings.get("include-system-site-packages", "").lower() == "true"
    return build if sees_the_build and (build / "manifest.json").is_file() else None
