"""Reads a log of any size in bounded memory, removes colours and stray bytes, and rejoins interleaved lines."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import webencodings

from hvdkit.diagnose.patterns import Pattern

# The number of a line, and the text of whole lines from there on. A bare CR ends a line, but isn't counted as a new
# one, so that the numbers agree with grep's.
Block = tuple[int, bytes]

BLOCK = 1 << 15
_OVERLAP_BYTES = 1 << 11  # a line longer than BLOCK is split into pieces that overlap by this many bytes
_MAX_LINES_TO_WAIT = 200  # for the rest of a rank's interrupted line

_ESCAPE = re.compile(rb"(?:\x1b|#033|\^\[)\[[0-9;?]{0,40}[A-Za-z]")
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 32), 127])
_TYPOGRAPHY = {"\u2018": "'", "\u2019": "'", "\u00a0": " ", "\ufeff": "", "\u200b": ""}

# Open MPI and horovodrun put a tag before each write, wherever in a line that falls. So does Hydra, if asked.
_TAG = r"\[(?:[\w@.-]{1,80},)?(?:mpirank:)?(\d{1,5})(?:,[a-z][\w.-]{0,80})?\] ?<std(out|err|diag)>:"
_RAY = r"\((?:[\w.:]{1,80} )?pid=(\d{1,9})(?:,[^()\n]{0,80})?\) "
_HYDRA = r"\[(\d{1,5})\] "
_INTERLEAVED_LINE = Pattern(
    rf"<std(?:out|err)>:.*<std(?:out|err)>:|^{_HYDRA}.*\S\[\d+\] |^\([\w.: ]*pid=.*\([\w.: ]*pid="
)
_LABEL_STYLES = [
    re.compile(pattern.encode()) for pattern in (_TAG, rf"{_HYDRA}(?!NCCL|[A-Z]{{4}} |\S{{1,80}}:\d+ NCCL)", _RAY)
]
_TIME = re.compile(rb"\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}")  # a timestamp, which may come before a tag
_TIME_WIDTH = 24
# srun and Flux write "3: ". Cray's PALS puts the host first, which must hold a digit, so that "Epoch 3: " is no label.
_NUMBER = r"(?: {0,4}|[a-z][a-z_.-]{0,40}\d[\w.-]{0,80} )(\d{1,5}): "
_LABEL = re.compile(rf".{{0,80}}?{_TAG}|{_NUMBER}|\[(?:rank)?(\d{{1,5}})\](?::| )|.{{0,40}}?{_RAY}".encode())
_REPORTED_BY_LAUNCHER = re.compile(
    rb"srun: error: \S+: tasks? (\d[\d,-]{0,200}):|process rank (\d+) with PID|: rank (\d+) (?:died|exited)"
    rb"|Process name: +\[\[\d+,\d+\],(\d+)\]"
)
_FROM_SLURM = re.compile(rb"slurmstepd|\*\*\* (?:STEP|JOB) ")
# From the labels of PALS, Open MPI 5 and Ray, the start of Open MPI's and NCCL's lines, and the launchers' reports.
_NODE = re.compile(
    rb"^([a-z][a-z_.-]{0,40}\d[\w.-]{0,80}) \d+: |,([a-z][\w.-]{0,80})\] ?<std|pid=\d+, ip=([\d.]+)"
    rb"|\[([a-z][\w.-]{0,80}):\d+\]|\b([a-z][\w.-]{0,80}):\d+:\d+ \[\d+\]"
    rb"|srun: error: ([\w.-]+): tasks? |with PID \d+ on node ([\w.-]+)"
)
_RANK_RANGE = re.compile(rb"\b(\d{1,5})(?:-(\d{1,5}))?\b")


def read_blocks(file: BinaryIO) -> Iterator[Block]:
    return _with_interleaved_lines_rejoined((number, _cleaned(text)) for number, text in _split_into_blocks(file))


def split_label(line: bytes) -> tuple[bytes, int | None, bytes]:
    """Who wrote the line (empty if it doesn't say), that writer's rank, and the line without its label."""
    label = _LABEL.match(line)
    if not label:
        return b"", None, line
    tagged, _, by_srun, bracketed, pid = label.groups()
    rank = tagged or by_srun or bracketed
    return rank or b"pid" + pid, int(rank) if rank else None, line[label.end() :]


def ranks_concerned(rank: int | None, text: bytes) -> Iterator[int]:
    """The rank that wrote the line, or those that a launcher reports on in it."""
    if rank is not None:
        if not _FROM_SLURM.search(text, 0, 60):  # srun gives Slurm's own messages the label of the node's first rank
            yield rank
    elif reported := _REPORTED_BY_LAUNCHER.search(text):
        for first, last in _RANK_RANGE.findall(b"".join(reported.groups(b""))):
            yield from range(int(first), int(last or first) + 1)


def node_named(line: bytes) -> str:
    """The node on which the line was written, or on which the ranks ran that a launcher reports on in it."""
    named = _NODE.search(line, 0, 200)
    return b"".join(named.groups(b"")).decode() if named else ""


def _split_into_blocks(file: BinaryIO) -> Iterator[Block]:
    number, rest = 1, b""
    decoded, _ = webencodings.iter_decode(iter(lambda: file.read(BLOCK), b""), "utf-8", errors="ignore")
    for chunk in map(_as_plain_utf8, decoded):
        text = rest + chunk
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
        if end:
            yield number, text[:end]
            number, rest = number + text.count(b"\n"), text[end:]
        elif len(text) > BLOCK:
            yield number, text
            rest = text[-_OVERLAP_BYTES:]
        else:
            rest = text
    if rest:
        yield number, rest


def _as_plain_utf8(text: str) -> bytes:
    for fancy, plain in _TYPOGRAPHY.items():
        text = text.replace(fancy, plain)
    return text.encode()


def _cleaned(text: bytes) -> bytes:
    """The text without colour codes and control characters."""
    if b"\x1b" in text or b"#033" in text or b"^[" in text:
        text = _ESCAPE.sub(b"", text)
    return text.translate(None, _CONTROLS).replace(b"\r\n", b"\n")


def _with_interleaved_lines_rejoined(blocks: Iterable[Block]) -> Iterator[Block]:
    unfinished: dict[tuple[bytes, ...], Block] = {}
    for number, text in blocks:
        at = 0
        while at < len(text):
            interleaved = at if unfinished else _INTERLEAVED_LINE.find(text, at)
            end = len(text) if interleaved is None else text.rfind(b"\n", at, interleaved) + 1
            if end > at:
                yield number, text[at:end]
            else:
                end = text.find(b"\n", at) + 1 or len(text)
                yield from _split_by_writer(number, text[at:end], unfinished)
            number, at = number + text.count(b"\n", at, end), end
    yield from unfinished.values()


def _split_by_writer(number: int, line: bytes, unfinished: dict[tuple[bytes, ...], Block]) -> Iterator[Block]:
    """Splits a line into which several ranks wrote, and adds each piece to its writer's unfinished line.

    Only the last piece ends with the newline, so only that writer's line is complete.
    """
    open_mpi, hydra, ray = _LABEL_STYLES
    pattern = open_mpi if b"<std" in line else hydra if line.startswith(b"[") else ray
    labels = list(pattern.finditer(line))
    ends = [*(_start_of(label) for label in labels), len(line)]
    if ends[0]:
        yield number, line[: ends[0]]
    for label, end in zip(labels, ends[1:], strict=True):
        start, text = unfinished.pop(label.groups(), (number, label[0]))
        text += line[label.end() : end]
        if label is not labels[-1] and len(text) < _OVERLAP_BYTES and not text.endswith(b"\r"):
            unfinished[label.groups()] = start, text
        else:
            yield start, text
    while unfinished:
        writer, (start, _) = next(iter(unfinished.items()))
        if number - start < _MAX_LINES_TO_WAIT and len(unfinished) < _MAX_LINES_TO_WAIT:
            break
        yield unfinished.pop(writer)


def _start_of(label: re.Match[bytes]) -> int:
    time = _TIME.fullmatch(label.string, max(0, label.start() - _TIME_WIDTH), label.start())
    return (time or label).start()
