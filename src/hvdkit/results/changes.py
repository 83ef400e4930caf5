"""What a run has changed, for the first lines of a nightly summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from hvdkit.results.nodes import NodeStatus, suspects_among
from hvdkit.results.runs import Run
from hvdkit.results.store import Results
from hvdkit.results.verdict import verdict_after

_PROBLEMS = {"fail": "now fails", "undecided": "is now undecided"}


@dataclass(frozen=True)
class Change:
    subject: str  # a module on a partition, or a node
    text: str
    is_worse: bool


def changes_in_run(results: Results, run: Run) -> Iterator[Change]:
    """Against the last run and where it left the module, with this build or else with the one checked last."""
    subject = f"{run.module} on {run.partition}"
    newest_first = results.paths(run.module, run.partition)
    from_this_run = dropwhile(lambda path: run.started not in (r.started for r in results.read([path])), newest_first)
    earlier = list(from_this_run)[1:]
    previous = next(results.read(earlier, run.build), None) or next(results.read(earlier), None)
    if previous is None:
        yield Change(subject, f"first run, of {run.build}", is_worse=False)
    elif previous.build != run.build:
        yield Change(subject, f"first run of {run.build}, after {previous.build}", is_worse=False)
    stood = verdict_after(results.read(earlier, previous.build)).checks if previous else []
    so_far = {latest.check.name: latest.check.verdict for latest in stood}
    last_time = {check.name: check.verdict for check in previous.checks if check.verdict != "skip"} if previous else {}
    not_cleared = {latest.check.name for latest in run.earlier_problems}
    for check in run.checks:
        was = last_time.get(check.name) or so_far.get(check.name)
        if check.verdict in _PROBLEMS and check.verdict != was:
            yield Change(subject, f"{check.name} {_PROBLEMS[check.verdict]}", is_worse=True)
        had_a_problem = was in _PROBLEMS or so_far.get(check.name) in _PROBLEMS
        if check.verdict == "pass" and had_a_problem and check.name not in not_cleared:
            yield Change(subject, f"{check.name} passes again", is_worse=False)
    if previous and run.state == "pass":
        # These are reported only while they fail.
        for name in {check.name for check in previous.checks if check.result == "fail"} - {c.name for c in run.checks}:
            if name.partition(":")[0] in ("files", "job", "verify"):
                yield Change(subject, f"{name} no longer fails", is_worse=False)


def changes_in_nodes(before: list[NodeStatus], after: list[NodeStatus]) -> Iterator[Change]:
    were, are = ({status.node: status.fault for status in suspects_among(each)} for each in (before, after))
    yield from (Change(node, f"now suspect: {fault}", is_worse=True) for node, fault in are.items() if node not in were)
    yield from (Change(node, "healthy again", is_worse=False) for node in were if node not in are)
