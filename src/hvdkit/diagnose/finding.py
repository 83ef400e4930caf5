"""What `doctor` and `explain` report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ClusterShell.RangeSet import RangeSet

Severity = Literal["error", "warning", "note"]
_MAX_RANGES = 8


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    evidence: str  # A quotation from the log, or what a probe saw. This and the fix may have several lines.
    cause: str
    fix: str
    # Where the evidence first appears, for findings from a log.
    file: str | None = None
    line: int | None = None
    count: int = 1
    ranks: str = ""  # The ranks that reported it, such as "0-3,7".
    follows: bool = False  # Probably a consequence of the first finding.
    nodes: str = ""  # Where those ranks ran, if the log says.
    seen: str = ""  # What a look at the job, the build or the cluster showed.


def has_fault(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))


def rank_ranges(ranks: Iterable[int]) -> str:
    """Such as "0-3,7"."""
    folded = RangeSet.fromlist(map(str, ranks))
    runs = str(folded).split(",")
    return ",".join(runs) if len(runs) <= _MAX_RANGES else f"{','.join(runs[:_MAX_RANGES])},... ({len(folded)} in all)"
