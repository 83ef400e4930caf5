"""Prints findings; and the error that ended a command, with its cause and fix where the failure is a known one."""

import dataclasses
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from typer import Exit

from hvdkit.cli.output import say, show, show_json
from hvdkit.diagnose.finding import Finding, has_fault
from hvdkit.errors import HvdkitError, StepError

if TYPE_CHECKING:
    from hvdkit.diagnose.explain import Quote

_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}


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


def quoted(heading: str, error: "Quote") -> str:
    return "\n".join([heading, f"  at {_place(error)}", *(f"  | {line}" for line in error.message.splitlines())])


def _lines(finding: Finding) -> Iterator[str]:
    heading = f"{'consequence' if finding.follows else finding.severity} [{finding.kind}]: {finding.cause}"
    yield textwrap.fill(heading, 100, subsequent_indent="  ", **_WHOLE_WORDS)
    if finding.line is not None:
        yield f"  at {_place(finding)}" + f", {finding.count} times" * (finding.count > 1)
    yield from (f"  | {line}" for line in finding.evidence.splitlines())
    if finding.seen:
        yield textwrap.fill(finding.seen, 100, initial_indent="  Seen: ", subsequent_indent=" " * 8, **_WHOLE_WORDS)
    if finding.fix and not finding.follows:
        # Never wrapped, so that a command can be copied.
        yield "  Fix: " + "\n       ".join(finding.fix.splitlines())


def _place(found: "Finding | Quote") -> str:
    place = f"{found.file}:{found.line}" if found.file else f"line {found.line}"
    if found.ranks:
        place += f", {'rank' if found.ranks.isdigit() else 'ranks'} {found.ranks}"
    return place + f"{'' if found.ranks else ','} on {found.nodes}" * bool(found.nodes)


def describe_error(error: HvdkitError | OSError) -> dict[str, object]:
    """Tell the user, and return the same for JSON."""
    from hvdkit.diagnose.explain import excerpt, root_cause

    message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    say(f"error: {message}")
    if not isinstance(error, StepError):
        return {"error": message}
    for line in excerpt(error.output):
        say(f"  | {line}")
    findings = root_cause(f"==> {message}\n{error.output}")
    for finding in findings:
        say(f"\n{as_text(finding)}\n")
    if error.log:
        say(f"Full log: {error.log}")
    return {"error": message, "log": error.log, "findings": as_data(findings)}


def fail(error: HvdkitError | OSError, as_json: bool) -> int:
    described = describe_error(error)
    if as_json:
        show_json(described)
    return error.exit_code if isinstance(error, HvdkitError) else 1


Item = TypeVar("Item")


def for_each(
    items: Mapping[str, Item], work: Callable[[Item], dict[str, object]], json: bool, key: str, kind: str
) -> None:
    """One failure doesn't stop the others. The JSON lists the results under `key`, and names a failure under `kind`."""
    results, failures = [], []
    for name, item in items.items():
        try:
            results.append(work(item))
        except (HvdkitError, OSError) as error:
            failures.append({kind: name, **describe_error(error)})
    if json:
        show_json({**(results[0] if results else {}), key: results, "failed": failures})
    if failures:
        say(f"{len(failures)} of {len(items)} failed: {', '.join(str(failure[kind]) for failure in failures)}")
        raise Exit(1)
