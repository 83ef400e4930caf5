"""Reads a job's output one attempt at a time, and only up to the moment at which the scheduler stopped the ranks.

What ranks print while they are being stopped looks like a failure of their own, but says nothing about the cause.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO, cast

from hvdkit.diagnose.explain import Explanation, Quote, explain
from hvdkit.diagnose.facts import Facts
from hvdkit.diagnose.scan import Scan
from hvdkit.site.schedulers.job_record import Attempt, JobRecord, State

_BLOCK_BYTES = 1 << 20
_JOB_ENDS = re.compile(rb"\*\*\* JOB \S+ ON \S+ CANCELLED AT|=>> PBS: job killed")
_CANCELLED_AT = re.compile(rb"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT ([\dT:-]+)")
_SAME_MOMENT = timedelta(seconds=2)  # each node writes its own line, by its own clock
_FROM_THE_SCHEDULER = re.compile(
    rb"(\[[\dT:.-]+\] )?(srun|slurmstepd[\w.-]*|error): |=>> PBS: "
    rb"| *\d+: (slurmstepd|\[[\dT:.-]+\] (error: |slurmstepd)|error: \*\*\* )"  # a rank's own `error:` has a label too
)
_RANK_ENDED = re.compile(
    rb"srun: error: (?P<node>\S+): tasks? (?P<ranks>[\d,-]+): (?P<how>[A-Z][\w ]+)"
    rb"|rank (?P<mpi_rank>\d+) with PID \d+ on node (?P<mpi_node>\S+) exited on\s+signal \d+ \((?P<mpi_how>[\w ]+)"
)
_NODE_FAILED = re.compile(rb"srun: error: Node failure on (\S+)")
_CLUES = (b"CANCELLED AT", b"PBS: job killed", b"srun: ", b"with PID")  # far quicker to look for than a pattern
_FROM_A_HINT_TO_THE_LINES_END = re.compile(
    rb"(?:CANCELLED AT|PBS: |srun: |with PID|slurmstepd|error: )[^\r\n]*(?:\r*\n|\r+)?"
)
_REQUEUE_REASONS: dict[str, State] = {
    "NODE FAILURE": "node-failure",
    "PREEMPTION": "preempted",
    "JOB REQUEUE": "requeued",
}


@dataclass(frozen=True)
class RankEnd:
    """The launcher's word on the first rank that ended."""

    ranks: str
    node: str
    how: str
    line: str


@dataclass
class Part:
    """What one attempt wrote to one file, before the scheduler stopped it."""

    path: Path
    start: int = 0
    lines_before: int = 0
    end: int | None = None
    last_words: str = ""  # the scheduler's line that ends it
    first_rank_end: RankEnd | None = None
    failed_nodes: str = ""  # as srun names them

    def is_of_another_job(self, job: JobRecord) -> bool:
        """Jobs that follow each other may append to one file."""
        named = re.search(r"\*\*\* JOB (\S+)", self.last_words)
        return named is not None and named[1] not in (job.id, job.id_in_job)

    @property
    def requeued_for(self) -> State | None:
        return next((state for text, state in _REQUEUE_REASONS.items() if f"DUE TO {text}" in self.last_words), None)


@dataclass
class Output:
    last: list[Part] = field(default_factory=list)  # one for each file
    earlier: list[Part] = field(default_factory=list)  # the oldest first; Slurm keeps them with --open-mode=append
    unreadable: dict[Path, OSError] = field(default_factory=dict)


def read_output(paths: list[Path], job: JobRecord) -> Output:
    output, last_state = Output(), job.last.state
    for path in paths:
        try:
            if path.is_char_device() or path.is_fifo():  # such as /dev/null
                continue
            *ended, rest = _parts(path)
        except OSError as error:
            output.unreadable[path] = error
            continue
        ended = [part for part in ended if not part.is_of_another_job(job)]
        if not job.restarts:
            output.last.append(ended[0] if ended else rest)
        elif last_state == "pending":
            output.earlier += ended
        elif ended and _is_the_last_attempt(ended[-1], last_state, has_more=rest.start < path.stat().st_size):
            output.earlier += ended[:-1]
            output.last.append(ended[-1])
        else:
            output.earlier += ended
            output.last.append(rest)
    return output


def _is_the_last_attempt(stopped: Part, last_state: State, has_more: bool) -> bool:
    """The attempt after a requeue may have printed nothing."""
    return not stopped.requeued_for or (stopped.requeued_for == last_state and not has_more)


def with_nodes_from(parts: list[Part], attempt: Attempt) -> Attempt:
    """Without accounting, only the output remembers a failed node that is back in service."""
    named = next((part.failed_nodes for part in parts if part.failed_nodes), "")
    return replace(attempt, failed_nodes=attempt.failed_nodes or named)


def explain_parts(parts: list[Part], facts: Facts | None = None) -> Explanation:
    scan = Scan()
    for part in parts:
        with part.path.open("rb") as file:
            scan.read(cast(BinaryIO, _Slice(file, part.start, part.end)), str(part.path))
    found = explain(scan, facts)
    offsets = {str(part.path): part.lines_before for part in parts}
    findings = [replace(each, line=(each.line or 0) + offsets[str(each.file)]) for each in found.findings]

    def in_the_file(quote: Quote) -> Quote:
        return replace(quote, line=quote.line + offsets[str(quote.file)])

    first, others = found.first_error and in_the_file(found.first_error), list(map(in_the_file, found.other_errors))
    return replace(found, findings=findings, first_error=first, other_errors=others)


def _parts(path: Path) -> list[Part]:
    """One for each time that the scheduler stopped the job, and then one for the rest of the file."""
    parts = [Part(path)]
    run_start = run_end = 0  # of the latest run of lines that are all the scheduler's
    # Ranks may print between the lines that cancel their step and their job, so the first of those ends the part.
    stop_time, stop_offset = datetime.min, 0
    for offset, number, line in _lines_near_clues(path):
        part = parts[-1]
        if _FROM_THE_SCHEDULER.match(line):
            run_start, run_end = run_start if offset == run_end else offset, offset + len(line)
            is_about_the_last_attempt = len(parts) > 1 and offset == part.start and not _JOB_ENDS.search(line)
            if failed := _NODE_FAILED.search(line):
                (parts[-2] if is_about_the_last_attempt else part).failed_nodes = failed[1].decode(errors="replace")
            if is_about_the_last_attempt:
                part.start, part.lines_before = run_end, number
                continue
        time, ends_job = _time_of_cancelling(line), _JOB_ENDS.search(line)
        if (time or ends_job) and not (time and abs(time - stop_time) <= _SAME_MOMENT):
            stop_time, stop_offset = time or datetime.min, run_start if run_end > offset else offset
        if ends_job:
            part.end = max(part.start, stop_offset)
            stop_time = datetime.min
            part.last_words = line.decode(errors="replace").strip()
            parts.append(Part(path, offset + len(line), number))
        elif not part.first_rank_end and (ended := _RANK_ENDED.search(line)):
            values = (ended[key] or ended[f"mpi_{key.rstrip('s')}"] for key in ("ranks", "node", "how"))
            part.first_rank_end = RankEnd(*(text.decode(errors="replace").strip() for text in (*values, line)))
    return parts


def _time_of_cancelling(line: bytes) -> datetime | None:
    if cancelled := _CANCELLED_AT.search(line):
        with suppress(ValueError):
            return datetime.fromisoformat(cancelled[1].decode()).replace(tzinfo=None)
    return None


def _lines_near_clues(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """The offset, number and text of each line that may be from a scheduler or a launcher."""
    offset = newlines = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            if any(clue in block for clue in _CLUES):
                number, counted = newlines, 0
                for start, end in _spans_of_hinted_lines(block):
                    number, counted = number + block.count(b"\n", counted, end), end
                    yield offset + start, number, block[start:end]
            offset, newlines = offset + len(block), newlines + block.count(b"\n")


def _spans_of_hinted_lines(block: bytes) -> Iterator[tuple[int, int]]:
    """A progress bar's lone CR ends a line too."""
    end = 0
    for found in _FROM_A_HINT_TO_THE_LINES_END.finditer(block):
        last_break = max(block.rfind(character, end, found.start()) for character in (b"\n", b"\r"))
        start, end = max(end, last_break + 1), found.end()
        yield start, end


class _Slice:
    """A part of an open file, as far as a scan needs one."""

    def __init__(self, file: BinaryIO, start: int, end: int | None) -> None:
        self._file, self._end = file, end
        file.seek(start)

    def read(self, size: int) -> bytes:
        return self._file.read(size if self._end is None else min(size, self._end - self._file.tell()))
