"""The version of each file format that hvdkit stores, and how a file of an earlier version is brought up to date."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hvdkit.errors import InputError
from hvdkit.record import Record

Stored = TypeVar("Stored", bound=Record)
Migration = Callable[[dict[str, Any]], dict[str, Any]]


class NewerFormatError(InputError):
    """The file may be sound, but only a later hvdkit can read it."""


@dataclass(frozen=True)
class StoredFormat:
    version: int
    migrations: Mapping[int, Migration] = field(default_factory=dict)  # each turns that version into the next

    def read(self, model: type[Stored], path: Path) -> Stored:
        """From a JSON file of any version."""
        return model.model_validate(self.up_to_date(json.loads(path.read_bytes()), path))

    def up_to_date(self, content: Any, path: Path) -> Any:
        """A file's content in today's version. Content with no usable version is left for its model to refuse."""
        stated = str(content.get("format", 1)).strip() if isinstance(content, dict) else ""
        if not stated.isdecimal():
            return content
        if int(stated) > self.version:
            raise NewerFormatError(
                f"{path} has format {stated}, which needs a newer hvdkit (this one reads up to format {self.version})."
            )
        for version in range(max(int(stated), 1), self.version):
            content = self.migrations[version](content) | {"format": version + 1}
        return content
