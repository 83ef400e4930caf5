"""One pass over logs, counting the lines that rows of the table match."""

import functools
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from hvdkit.diagnose.log_text import ranks_concerned, read_blocks, split_label
from hvdkit.diagnose.patterns import Pattern, PatternSet
from hvdkit.diagnose.table import Mark, Row, any_of, known_failures

_MAX_LINES_BETWEEN = 12  # other ranks may write between two lines of the message
_MAX_LINES = 20_000
_MAX_LINE_BYTES = 500

_cached_pattern = functools.cache(Pattern)
_MAX_OPEN_MARKS = 50_000
_LAUNCHED_MARK = "launched"  # any line with a rank's label counts as this mark


class DetailReader:
    """Reads on from the first line of a message of several. What it finds replaces the content of `details`."""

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

    place: tuple[int, int]  # the number of the log, and of the line in it
    file: str | None
    text: bytes
    count: int = 0
    ranks: set[int] = field(default_factory=set)
    details: list[bytes] = field(default_factory=list)  # further lines of a message that has several


class Scan:
    def __init__(self) -> None:
        self._logs = 0
        self._seen: set[str] = set()  # the ids of the rows and marks found so far
        # For each open mark and the rank that printed it, the last line number to which it applies.
        self._open: OrderedDict[tuple[str, bytes], int] = OrderedDict()
        # Some rows apply only if another line is, or isn't, anywhere in the logs, which is known only at the end. So
        # a line is counted under all the rows that may turn out to apply, and `results` picks the first that does.
        self._occurrences: dict[tuple[Row, ...], Occurrences] = {}
        self._details: DetailReader | None = None  # while a message of several lines is being read

    def read(self, file: BinaryIO, name: str | None = None) -> None:
        patterns, _ = _compiled()
        self._logs += 1
        self._open.clear()
        self._details = None
        for first, block in read_blocks(file):
            if not self._details and not patterns.matching(block.replace(b"\r", b"\n")):
                continue
            for number, numbered in enumerate(block.split(b"\n"), first):
                for line in numbered.split(b"\r"):
                    if self._details and not self._details.read(line, number):
                        self._details = None
                    if matches := patterns.matching(line):
                        self._record_line(matches, line, number, name)

    def results(self) -> dict[Row, Occurrences]:
        """The rows that apply, in the order in which they first appear in the logs."""
        merged: dict[Row, Occurrences] = {}
        for rows, occurrences in sorted(self._occurrences.items(), key=lambda item: item[1].place):
            if row := next((row for row in rows if row.holds(self._seen)), None):
                total = merged.setdefault(row, replace(occurrences, count=0, ranks=set()))
                total.count += occurrences.count
                total.ranks |= occurrences.ranks
        return merged

    def _record_line(self, matches: list[int], line: bytes, number: int, name: str | None) -> None:
        writer, rank, text = split_label(line)
        if writer:
            self._seen.add(_LAUNCHED_MARK)
        _, meanings = _compiled()
        rows: list[Row] = []
        claimed = False
        for entry, opens in (meanings[index] for index in matches):
            if isinstance(entry, Mark):
                self._set_mark(entry, writer, number if opens else None)
            elif not claimed and self._marks_allow(entry, writer, number):
                rows.append(entry)
                claimed = not (entry.if_seen or entry.unless_seen)
        if not rows:
            return
        self._seen.update(row.id for row in rows)
        occurrences = self._occurrences.get(key := tuple(rows))
        if occurrences is None:
            occurrences = self._occurrences[key] = Occurrences((self._logs, number), name, text)
        occurrences.count += 1
        if rows[0].details and (occurrences.count == 1 or rows[0].repeats):
            self._read_details(rows[0].details, occurrences, writer, number)
        occurrences.ranks.update(ranks_concerned(rank, text))

    def _read_details(self, pattern: str, occurrences: Occurrences, writer: bytes, number: int) -> None:
        if not (self._details and self._details.took(number)):
            self._details = DetailReader(pattern, writer, number, occurrences.details)

    def _set_mark(self, mark: Mark, writer: bytes, number: int | None) -> None:
        key = mark.id, b"*" if mark.any_rank else writer
        self._open.pop(key, None)
        if number is not None:
            self._seen.add(mark.id)
            self._open[key] = number + mark.reach
            if len(self._open) > _MAX_OPEN_MARKS:
                self._open.popitem(last=False)

    def _marks_allow(self, row: Row, writer: bytes, number: int) -> bool:
        if row.not_after and self._is_open(row.not_after, writer, number):
            return False
        return not row.after or self._is_open(row.after, writer, number)

    def _is_open(self, mark: str, writer: bytes, number: int) -> bool:
        return number <= (self._open.get((mark, writer)) or self._open.get((mark, b"*"), 0))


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
