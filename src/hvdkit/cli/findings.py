"""Prints findings, for every command that has them."""

import dataclasses
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from hvdkit.cli.output import show, show_json
from hvdkit.diagnose.finding import Finding, has_fault


def report(
    findings: Sequence[Finding], as_json: bool, if_none: str = "", extra: Mapping[str, object] | None = None
) -> int:
    """Print the findings, in their order, and return the exit code. `extra` holds further keys for the JSON."""
    if as_json:
        show_json({"findings": as_data(findings), **(extra or {})})
    elif findings or if_none:
        show("\n\n".join(map(as_text, findings)) or if_none)
    return int(has_fault(findings))


def as_data(findings: Sequence[Finding]) -> list[dict[str, object]]:
    return [dataclasses.asdict(finding) for finding in findings]


def as_text(finding: Finding) -> str:
    return "\n".join(_lines(finding))


def _lines(finding: Finding) -> Iterator[str]:
    heading = f"{'consequence' if finding.follows else finding.severity} [{finding.kind}]: {finding.cause}"
    yield textwrap.fill(heading, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    if place := _place(finding):
        yield f"  at {place}"
    yield from (f"  | {line}" for line in finding.evidence.splitlines())
    if finding.fix and not finding.follows:
        # Never wrapped, so that a command can be copied.
        yield "  Fix: " + "\n       ".join(finding.fix.splitlines())


def _place(finding: Finding) -> str:
    if finding.line is None:
        return ""
    parts = [f"{finding.file}:{finding.line}" if finding.file else f"line {finding.line}"]
    if finding.ranks:
        parts.append(f"{'rank' if finding.ranks.isdigit() else 'ranks'} {finding.ranks}")
    if finding.count > 1:
        parts.append(f"{finding.count} times")
    return ", ".join(parts)
