"""Turns the known failures that a scan found in logs into findings, with the root cause first."""

import io
import re
from dataclasses import dataclass, replace

from hvdkit.diagnose.advice import advice_for
from hvdkit.diagnose.finding import Finding, rank_ranges
from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.scan import Occurrences, Scan
from hvdkit.diagnose.table import Row, any_of
from hvdkit.journal import redact
from hvdkit.text import whole_words

_ROLE_ORDER = ["cause", "symptom", "suspect", "crash", "aftermath", "harmless"]
_EVIDENCE_WIDTH = 400
_MAX_DETAILS = 6
_ERROR = re.compile(r"(?i)\berror\b|\bfatal\b|undefined (symbol|reference)|\w+(Error|Exception):|×|No space left")
_NOT_AN_ERROR = re.compile(r"-Werror|No module named 'mxnet'|^\[\d+/\d+\]|cuInit|^E0000")
_LINE_WIDTH = 300


@dataclass(frozen=True)
class Quote:
    file: str | None
    line: int
    text: str


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    first_error: Quote | None  # The first error that the table doesn't know; None if a finding names the cause.


def explain_text(text: str) -> list[Finding]:
    scan = Scan()
    scan.read(io.BytesIO(text.encode(errors="ignore")))
    return explain(scan).findings


def root_cause(output: str) -> list[Finding]:
    """At most one finding for the output of a failed command.

    It has no line number, since the user has no such file. "A rank died" is left out, since the user knows that.
    """
    faults = [found for found in explain_text(output) if found.severity == "error" and not found.follows]
    return [replace(found, line=None) for found in faults[:1] if found.kind != "rank-died"]


def explain(scan: Scan) -> Explanation:
    results = scan.results()
    findings: list[Finding] = []
    ranked = _root_cause_first(results)
    for row in ranked:
        follows = bool(findings) and row.role in ("symptom", "crash", "aftermath")
        if not (follows and any(finding.kind == row.kind for finding in findings)):
            findings.append(_finding(row, results[row], follows))
    unknown = next((row for row in results if row.role == "unknown"), None)
    if unknown is None or (ranked and ranked[0].role in ("cause", "symptom")):
        return Explanation(findings, None)
    occurrences = results[unknown]
    return Explanation(findings, Quote(occurrences.file, occurrences.place[1], _evidence(unknown, occurrences)))


def _root_cause_first(results: dict[Row, Occurrences]) -> list[Row]:
    crash = next((occurrences.place for row, occurrences in results.items() if row.role == "crash"), None)
    outranked = {other for row in results for other in row.outranks}

    def sort_key(row: Row) -> tuple[int, bool]:
        # A symptom that appears after a rank has crashed is a consequence of the crash.
        after_crash = row.role == "symptom" and crash is not None and results[row].place > crash
        return _ROLE_ORDER.index("aftermath" if after_crash else row.role), row.id in outranked

    return sorted((row for row in results if row.role in _ROLE_ORDER), key=sort_key)


def _finding(row: Row, occurrences: Occurrences, follows: bool) -> Finding:
    details = [_printable(whole_words(_readable(line), 0, _EVIDENCE_WIDTH)) for line in occurrences.details]
    if len(details) > _MAX_DETAILS:
        details[_MAX_DETAILS:] = [f"... and {len(details) - _MAX_DETAILS} more lines"]
    advice = advice_for(row, [occurrences.text, *occurrences.details])
    return Finding(
        kind=row.kind,
        severity=row.severity,
        evidence="\n".join([_evidence(row, occurrences), *details]),
        cause=advice.cause,
        fix=advice.fix,
        file=occurrences.file,
        line=occurrences.place[1],
        count=occurrences.count,
        ranks=rank_ranges(occurrences.ranks),
        follows=follows,
    )


def _evidence(row: Row, occurrences: Occurrences) -> str:
    """The first line that matched; of a long line, the part around the match."""
    line = _readable(occurrences.text)
    if len(line) > _EVIDENCE_WIDTH:
        match_byte = Pattern(any_of(row.match)).find(line.encode()) or 0
        match_start = len(line.encode()[:match_byte].decode(errors="ignore"))
        start = max(0, match_start - _EVIDENCE_WIDTH // 4)
        line = whole_words(line, start, start + _EVIDENCE_WIDTH)
    return _printable(line)


def _readable(line: bytes) -> str:
    return redact(line.decode(errors="ignore")).strip()


def _printable(line: str) -> str:
    return "".join(filter(str.isprintable, line.expandtabs(1)))


def excerpt(output: str, length: int = 12) -> list[str]:
    """`length` lines from just before the first error, since later errors mostly follow from it; else the last ones."""
    lines = [whole_words(line.rstrip(), 0, _LINE_WIDTH) for line in output.splitlines() if line.strip()]
    for number, line in enumerate(lines):
        if _ERROR.search(line) and not _NOT_AN_ERROR.search(line):
            start = max(0, number - 2)
            return lines[start : start + length]
    return lines[-length:]
