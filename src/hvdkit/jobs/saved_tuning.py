"""What `hvdkit tune --apply` keeps, by module and partition so that it outlives rebuilds.

tuning/<module>/<partition>.json    for `hvdkit job` and `verify`
tuning/<module>/<partition>.tcl     the same, for the module file to read inside a Slurm job
tuning/<module>/event-loop/...      both, for the builds whose background loop is event-driven

What speeds up fixed cycles can slow the event loop, so each kind of build has its own tuning.
"""

import json
import logging
import os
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
from hvdkit.publish.render import EVENT_LOOP_TUNING, render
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
    event_loop: bool = False  # of the build that was tuned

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
        """With `event_loop`, a partition that has only a tuning for fixed cycles gets that one, to warn about."""
        folders = [*self.folders, *(folder / EVENT_LOOP_TUNING for folder in self.folders if event_loop)]
        paths = [path for folder in filter(os.path.isdir, folders) for path in sorted(folder.glob("*.json"))]
        return {tuning.partition: tuning for path in paths if (tuning := _read(path))}

    def save(self, tuning: Tuning) -> Path:
        record, for_module = self._files(tuning.partition, tuning.event_loop)
        make_folder(record.parent)
        write_atomically(record, tuning.model_dump_json(indent=1) + "\n")
        write_atomically(for_module, render(_FOR_MODULE_FILES, tuning=tuning))
        return record

    def forget(self, partition: str) -> bool:
        """Whether there was anything to forget."""
        present = [path for event_loop in (False, True) for path in self._files(partition, event_loop) if path.exists()]
        for path in present:
            path.unlink()
        return bool(present)

    def _files(self, partition: str, event_loop: bool) -> list[Path]:
        folder = self.writable / EVENT_LOOP_TUNING if event_loop else self.writable
        return [folder / f"{quote(partition, safe='')}.{kind}" for kind in ("json", "tcl")]


def _read(path: Path) -> Tuning | None:
    try:
        return Tuning.model_validate(FORMAT.up_to_date(json.loads(path.read_bytes()), path))
    except (OSError, ValueError, RecursionError):
        log.warning(f"{path} is damaged, and is left out. `hvdkit tune --apply` replaces it.")
        return None
