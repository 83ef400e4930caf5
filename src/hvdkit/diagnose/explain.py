"""From logs to findings, root cause first."""

import io
import re
from dataclasses import dataclass, replace

from hvdkit.diagnose.finding import Finding
from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.scan import Scan, Tally
from hvdkit.diagnose.table import Row, any_of
from hvdkit.journal import redact

_ORDER = ["cause", "symptom", "suspect", "crash", "aftermath", "harmless"]
_WIDTH = 400
_RANGES = 8


@dataclass(frozen=True)
class Quote:
    file: str | None
    line: int
    text: str


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    first_error: Quote | None  # The first error that the table doesn't know, unless the findings have a cause.


def explain_text(text: str) -> list[Finding]:
    scan = Scan()
    scan.read(io.BytesIO(text.encode(errors="ignore")))
    return explain(scan).findings


def root_cause(output: str) -> list[Finding]:
    """One finding or none, for output that the user has no file of, and knows to have failed."""
    faults = [found for found in explain_text(output) if found.severity == "error" and not found.follows]
    return [replace(found, line=None) for found in faults[:1] if found.kind != "rank-died"]


def explain(scan: Scan) -> Explanation:
    results = scan.results()
    findings: list[Finding] = []
    ranked = _ranked(results)
    for row in ranked:
        follows = bool(findings) and row.role in ("symptom", "crash", "aftermath")
        if not (follows and any(finding.kind == row.kind for finding in findings)):
            findings.append(_finding(row, results[row], follows))
    unknown = next((row for row in results if row.role == "unknown"), None)
    if unknown is None or (ranked and ranked[0].role in ("cause", "symptom")):
        return Explanation(findings, None)
    tally = results[unknown]
    return Explanation(findings, Quote(tally.file, tally.place[1], _evidence(unknown, tally)))


def _ranked(results: dict[Row, Tally]) -> list[Row]:
    crash = next((tally.place for row, tally in results.items() if row.role == "crash"), None)
    killed = any(row.id == "killed" for row in results)

    def weight(row: Row) -> tuple[int, bool]:
        # Once a rank has crashed, the others' vague complaints are about that.
        too_late = row.role == "symptom" and crash is not None and results[row].place > crash
        # Launchers report a kill only after the survivors have complained, and it says more than they do.
        return _ORDER.index("aftermath" if too_late else row.role), row.id == "shut-down" and killed

    return sorted((row for row in results if row.role in _ORDER), key=weight)


def _finding(row: Row, tally: Tally, follows: bool) -> Finding:
    name = (Pattern(any_of(row.match)).group(tally.text) or b"NAME")[:100].decode(errors="ignore")
    return Finding(
        kind=row.kind,
        severity=row.severity,
        evidence=_evidence(row, tally),
        cause=row.cause.replace("<name>", name),
        fix=row.fix.replace("<name>", name).rstrip(),
        file=tally.file,
        line=tally.place[1],
        count=tally.count,
        ranks=_ranges(tally.ranks),
        follows=follows,
    )


def _evidence(row: Row, tally: Tally) -> str:
    text = redact(tally.text.decode(errors="ignore")).strip().encode()
    if len(text) > _WIDTH:
        start = max(0, (Pattern(any_of(row.match)).find(text) or 0) - _WIDTH // 4)
        end = start + _WIDTH
        text = b"..." * (start > 0) + text[start:end] + b"..." * (end < len(text))
    return "".join(filter(str.isprintable, text.decode(errors="ignore").expandtabs(1)))


def _ranges(ranks: int) -> str:
    runs = [(run.start(), run.end() - 1) for run in re.finditer("1+", f"{ranks:b}"[::-1])]
    shown = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in runs[:_RANGES])
    return shown if len(runs) <= _RANGES else f"{shown},... ({ranks.bit_count()} in all)"
