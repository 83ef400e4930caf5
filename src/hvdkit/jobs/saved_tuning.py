"""What `hvdkit tune --apply` keeps, by module and partition so that it outlives rebuilds.

tuning/<module>/<partition>.json    for `hvdkit job` and `verify`
tuning/<module>/<partition>.tcl     the same, for the module file to read inside a Slurm job
"""

import logging
import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import platformdirs
from pydantic import Field

from hvdkit.files import make_folder, nearest_existing, write_atomically
from hvdkit.formats import StoredFormat
from hvdkit.jobs.job import Layout
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import render
from hvdkit.record import Record
from hvdkit.settings import Setting, default

log = logging.getLogger(__name__)

FORMAT = StoredFormat(1)
_FOR_MODULE_FILES = Path(__file__).parent / "templates" / "tuning.tcl.j2"

_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_PlainValue = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.,:-]+$")]


class Tuning(Record):
    format: int = FORMAT.version
    module: str
    partition: str
    queue: str | None
    layout: Layout
    settings: dict[_VariableName, _PlainValue]
    speedup: float  # over Horovod's own defaults
    workload: str
    nodes: int
    measured: datetime
    event_loop: bool = False  # of the build that was tuned; what speeds up fixed cycles can slow the event loop

    def as_settings(self) -> list[Setting]:
        why = f"`hvdkit tune` measured {self.speedup:.2f} times the speed of the defaults on {self.measured:%Y-%m-%d}"
        return [default(name, value, why) for name, value in self.settings.items()]


class Tunings:
    """The tunings of one module. A user who can't write to the prefix keeps their own, which win over the prefix's."""

    def __init__(self, prefix: Prefix, module: str) -> None:
        name = module.removeprefix("horovod/")
        own = platformdirs.user_state_path("hvdkit") / "tuning" / prefix.path.relative_to(prefix.path.anchor) / name
        self.shared = prefix.path / "tuning" / name
        self.folders = [self.shared, own]
        self.writable = self.shared if os.access(nearest_existing(self.shared), os.W_OK) else own

    def by_partition(self, event_loop: bool = False) -> dict[str, Tuning]:
        """Those that were measured with this kind of background loop."""
        paths = [path for folder in filter(os.path.isdir, self.folders) for path in sorted(folder.rglob("*.json"))]
        return {each.partition: each for each in map(_read, paths) if each and each.event_loop == event_loop}

    def save(self, tuning: Tuning) -> Path:
        make_folder(self.writable)
        record, for_module = (self.writable / f"{quote(tuning.partition, safe='')}.{kind}" for kind in ("json", "tcl"))
        write_atomically(record, tuning.as_json_file())
        write_atomically(for_module, render(_FOR_MODULE_FILES, tuning=tuning))
        self.forget(tuning.partition, keep=(record, for_module))
        return record

    def forget(self, partition: str, keep: Collection[Path] = ()) -> bool:
        """Whether there was anything to forget. A file that was migrated has `@` and a mark after its name."""
        name = quote(partition, safe="")
        present = [path for path in self.writable.rglob("*.*") if path.stem.partition("@")[0] == name]
        for path in set(present) - set(keep):
            path.unlink()
        return bool(present)


def _read(path: Path) -> Tuning | None:
    try:
        return FORMAT.read(Tuning, path)
    except (OSError, ValueError, RecursionError):
        log.warning(f"{path} is damaged, and is left out. `hvdkit tune --apply` replaces it.")
        return None
