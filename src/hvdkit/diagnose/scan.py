"""One pass over logs, counting the lines that rows of the table match."""

import functools
import re
from collections import OrderedDict, deque
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from hvdkit.diagnose.log_text import BLOCK, node_named, ranks_concerned, read_blocks, split_label
from hvdkit.diagnose.patterns import Pattern, PatternSet
from hvdkit.diagnose.table import LONE_RANKS, QUOTED, Mark, Row, any_of, known_failures

_MAX_LINES_BETWEEN = 12  # other ranks may write between two lines of the message
_MAX_LINES = 20_000
_MAX_LINE_BYTES = 500

_cached_pattern = functools.cache(Pattern)
_MAX_OPEN_MARKS = 50_000
_LAUNCHED_MARK = "launched"  # any line with a rank's label counts as this mark
_SETTING_MARK = "setting"  # the lines of this mark are kept

# A message's lines are looked for among this many of the log's, since other ranks write in between.
_LINES_AROUND = 1000
_LINES_KEPT = 150
_MAX_TEXTS = 6  # of a row whose lines are told apart
_MAX_SETTINGS = 200
_WHAT_VARIES = re.compile(rb"\d+")


class DetailReader:
    """Reads a list that is printed again and again. What it finds replaces the content of `details`."""

    def __init__(self, pattern: str, writer: bytes, number: int, details: list[bytes]) -> None:
        self._pattern = _cached_pattern(pattern)
        self._writer = writer
        self._last_number = number
        self._details = details
        self._found_any = False

    def read(self, line: bytes, number: int) -> bool:
        """Returns whether the message may go on after this line."""
        # In a log without labels, a line such as "3: [tensor]" only looks as if it had one.
        writer, _, text = split_label(line) if self._writer else (b"", None, line)
        if writer == self._writer and self._pattern.find(text) is not None:
            if not self._found_any:
                self._details.clear()
            self._details.append(text[:_MAX_LINE_BYTES])
            self._last_number, self._found_any = number, True
        return number - self._last_number < _MAX_LINES_BETWEEN and len(self._details) < _MAX_LINES

    def took(self, number: int) -> bool:
        """Whether the line with this number was one of the details."""
        return self._found_any and self._last_number == number


@dataclass
class Occurrences:
    """The lines that one row matches: the first of them, how many there are, and from which ranks."""

    row: Row
    place: tuple[int, int]  # the number of the log, and of the line in it
    file: str | None
    text: bytes
    writer: bytes
    node: str
    open_marks: set[str]
    before: list[bytes]  # the same writer's lines around the first
    after: list[bytes] = field(default_factory=list)
    count: int = 0
    ranks: set[int] = field(default_factory=set)
    details: list[bytes] = field(default_factory=list)


class Scan:
    def __init__(self) -> None:
        self.seen: set[str] = set()  # the ids of the rows and marks found so far
        self.nodes: dict[int, str] = {}  # by rank, where a launcher has said it
        self.settings: dict[bytes, None] = {}  # lines that show how the job was set up
        self._logs = 0
        # For each open mark and the rank that printed it, the last line number to which it applies.
        self._open: OrderedDict[tuple[str, bytes], int] = OrderedDict()
        # Some rows apply only if another line is, or isn't, anywhere in the logs, which is known only at the end. So
        # a line is counted under all the rows that may turn out to apply, and `results` picks the first that does.
        self._occurrences: dict[tuple[Row, ...], dict[bytes, Occurrences]] = {}
        self._details: DetailReader | None = None
        self._recent: deque[bytes] = deque(maxlen=_LINES_AROUND)
        self._lines_read = 0
        self._unfinished: deque[tuple[int, Occurrences]] = deque()  # each with the count of lines at which it ends

    def read(self, file: BinaryIO, name: str | None = None) -> None:
        patterns, _ = _compiled()
        self._logs += 1
        self._details = None
        for state in (self._open, self._recent, self._unfinished):
            state.clear()
        for first, block in read_blocks(file):
            if not (self._details or self._unfinished or patterns.matching(block.replace(b"\r", b"\n"))):
                self._recent.extend(block[-_MAX_LINE_BYTES:].splitlines())
                continue
            for number, numbered in enumerate(block.removesuffix(b"\n").split(b"\n"), first):
                for line in numbered.split(b"\r"):
                    if self._details and not self._details.read(line, number):
                        self._details = None
                    if self._unfinished:
                        self._continue_messages(line)
                    if matches := patterns.matching(line):
                        self._record_line(matches, line, number, name)
                    self._recent.append(line[:_MAX_LINE_BYTES])

    def results(self) -> list[Occurrences]:
        """Of the rows that apply, in the order in which they first appear in the logs."""
        merged: dict[tuple[Row, bytes], Occurrences] = {}
        found = [(rows, *entry) for rows, by_text in self._occurrences.items() for entry in by_text.items()]
        for rows, text, occurrences in sorted(found, key=lambda entry: entry[2].place):
            if row := next((row for row in rows if row.holds(self.seen)), None):
                key = row, text if _is_told_apart(row) else b""
                total = merged.setdefault(key, replace(occurrences, row=row, count=0, ranks=set()))
                total.count += occurrences.count
                total.ranks |= occurrences.ranks
        return list(merged.values())

    def _record_line(self, matches: list[int], line: bytes, number: int, name: str | None) -> None:
        writer, rank, text = split_label(line)
        if writer:
            self.seen.add(_LAUNCHED_MARK)
        _, meanings = _compiled()
        rows: list[Row] = []
        claimed = False
        for entry, opens in (meanings[index] for index in matches):
            if isinstance(entry, Mark):
                self._set_mark(entry, writer, number if opens else None)
                if entry.id == _SETTING_MARK and len(self.settings) < _MAX_SETTINGS:
                    self.settings[text[:_MAX_LINE_BYTES]] = None
            elif not claimed and self._marks_allow(entry, writer, number):
                rows.append(entry)
                claimed = not (entry.if_seen or entry.unless_seen)
        if not rows:
            return
        self.seen.update(row.id for row in rows)
        ranks = list(ranks_concerned(rank, text))
        if ranks and rank is None and (node := node_named(line)):
            self.nodes |= dict.fromkeys(ranks, node)
        by_text = self._occurrences.setdefault(tuple(rows), {})
        key = _WHAT_VARIES.sub(b"", text[:_MAX_LINE_BYTES]) if any(map(_is_told_apart, rows)) else b""
        if key not in by_text and len(by_text) < _MAX_TEXTS:
            by_text[key] = self._first_occurrence(rows[0], line, number, name)
        elif key not in by_text and not _is_told_apart(rows[0]):
            key = next(iter(by_text))
        if occurrences := by_text.get(key):
            occurrences.count += 1
            occurrences.ranks.update(ranks)
            if rows[0].details:
                self._read_details(rows[0].details, occurrences, writer, number)

    def _first_occurrence(self, row: Row, line: bytes, number: int, name: str | None) -> Occurrences:
        writer, _, text = split_label(line)
        marks = {mark.id for mark in known_failures().marks if self._is_open(mark.id, writer, number)}
        before = [own for wrote, _, own in map(split_label, self._recent) if wrote == writer][-_LINES_KEPT:]
        found = Occurrences(row, (self._logs, number), name, text, writer, node_named(line), marks, before)
        if len(line) < BLOCK // 2:  # or it may be only a piece of a line
            self._unfinished.append((self._lines_read + _LINES_AROUND, found))
        return found

    def _continue_messages(self, line: bytes) -> None:
        self._lines_read += 1
        writer, _, text = split_label(line)
        for _, found in self._unfinished:
            if found.writer == writer and len(found.after) < _LINES_KEPT:
                found.after.append(text[:_MAX_LINE_BYTES])
        while self._unfinished and self._unfinished[0][0] <= self._lines_read:
            self._unfinished.popleft()

    def _read_details(self, pattern: str, occurrences: Occurrences, writer: bytes, number: int) -> None:
        if not (self._details and self._details.took(number)):
            self._details = DetailReader(pattern, writer, number, occurrences.details)

    def _set_mark(self, mark: Mark, writer: bytes, number: int | None) -> None:
        key = mark.id, b"*" if mark.any_rank else writer
        self._open.pop(key, None)
        if number is not None:
            self.seen.add(mark.id)
            self._open[key] = number + mark.reach
            if len(self._open) > _MAX_OPEN_MARKS:
                self._open.popitem(last=False)

    def _marks_allow(self, row: Row, writer: bytes, number: int) -> bool:
        if row.not_after and any(self._is_open(mark, writer, number) for mark in row.not_after):
            return False
        return not row.after or self._is_open(row.after, writer, number)

    def _is_open(self, mark: str, writer: bytes, number: int) -> bool:
        return number <= (self._open.get((mark, writer)) or self._open.get((mark, b"*"), 0))


def _is_told_apart(row: Row) -> bool:
    """A row that matches any error says nothing about whether two of its lines are the same message."""
    return row.role in QUOTED or row.id == LONE_RANKS


@functools.cache
def _compiled() -> tuple[PatternSet, list[tuple[Row | Mark, bool]]]:
    """All patterns, and for each its row or mark and whether it opens (True) or closes (False) that mark.

    Rows come first, so that a line is judged by the marks of earlier lines only. Closing comes before opening, so that
    one line can close a mark and open it again.
    """
    table = known_failures()
    entries: list[tuple[str, Row | Mark, bool]] = [(row.match, row, True) for row in table.rows]
    entries += [(mark.until, mark, False) for mark in table.marks if mark.until]
    entries += [(mark.match, mark, True) for mark in table.marks]
    return PatternSet([any_of(lines) for lines, _, _ in entries]), [(entry, opens) for _, entry, opens in entries]
