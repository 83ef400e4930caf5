"""Reads the table of known failures. failures/README.md describes its columns."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hvdkit.diagnose.finding import Severity
from hvdkit.resources import read_table

FOLDER = Path(__file__).parent / "failures"

Role = Literal[
    "cause", "symptom", "suspect", "crash", "aftermath", "harmless", "noise", "exception", "error", "logged", "verdict"
]
QUOTED: tuple[Role, ...] = ("exception", "error", "logged", "verdict")  # forms of error with no cause of their own
LONE_RANKS = "lone-ranks"  # the row whose lines lone_ranks.py judges


@dataclass(frozen=True, eq=False)
class Mark:
    """A kind of line that is not a failure itself, but changes what other lines mean, such as a traceback's start."""

    id: str
    match: str
    until: str = ""
    reach: int = 0
    any_rank: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    id: str
    match: str
    example: str = ""
    role: Role = "cause"
    kind: str = ""
    severity: Severity = "error"
    cause: str = ""
    fix: str = ""
    after: str = ""
    not_after: list[str] = field(default_factory=list)
    if_seen: list[str] = field(default_factory=list)
    unless_seen: list[str] = field(default_factory=list)
    outranks: list[str] = field(default_factory=list)
    details: str = ""
    look: str = ""

    def holds(self, seen: Collection[str]) -> bool:
        """Whether `if_seen` and `unless_seen` are met, given the ids of all rows and marks found in the logs."""
        wanted = not self.if_seen or any(name in seen for name in self.if_seen)
        return wanted and not any(name in seen for name in self.unless_seen)


@dataclass(frozen=True)
class Value:
    """A name or a number that advice can take from the log, such as a host or a port."""

    match: str
    otherwise: str


@dataclass(frozen=True)
class Table:
    kinds: dict[str, str]
    marks: list[Mark]
    rows: list[Row]
    values: dict[str, Value]


def any_of(lines: str) -> str:
    """One pattern that matches any of a cell's patterns, which the table lists one per line."""
    return "|".join(lines.splitlines())


@functools.cache
def known_failures() -> Table:
    cells = {name: row for path in sorted(FOLDER.glob("[0-9]*.yml")) for name, row in read_table(path).items()}
    rows = [_row(name, row, cells.get(row.pop("like", ""), {})) for name, row in cells.items()]
    marks = [Mark(id=name, **mark) for name, mark in read_table(FOLDER / "marks.yml").items()]
    values = {name: Value(**value) for name, value in read_table(FOLDER / "values.yml").items()}
    return Table(read_table(FOLDER / "kinds.yml"), marks, rows, values)


def _row(name: str, cells: dict[str, Any], like: dict[str, Any]) -> Row:
    taken: dict[str, Any] = {column: like[column] for column in ("kind", "cause", "fix", "look") if column in like}
    if cells.get("role") == "harmless":
        taken |= {"kind": "harmless", "severity": "note"}
    return Row(id=name, **taken | cells)
