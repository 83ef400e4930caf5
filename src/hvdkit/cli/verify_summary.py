"""What `hvdkit verify` prints, as text and as JSON."""

import textwrap
from pathlib import Path

from hvdkit.cli.output import show, show_table
from hvdkit.results.nodes import NodeStatus, checks_by_result, commands_to_avoid, folded, suspects_among
from hvdkit.results.runs import Check, Run, worst_state
from hvdkit.results.verdict import describe, rerun_command
from hvdkit.verify.all_modules import NightlyRun
from hvdkit.verify.node_pairs import CheckedNodes
from hvdkit.verify.run import Verified

_WORDS = {"pass": "PASSED", "fail": "FAILED", "undecided": "UNDECIDED", "unverified": "FAILED"}


def module_as_json(verified: Verified, scheduler: str) -> dict[str, object]:
    runs = verified.runs
    return {
        "passed": verified.passed,
        "verdict": verified.state,
        "module": verified.module,
        "build": verified.build,
        "logs": verified.logs,
        "undecided": list(dict.fromkeys(check.name for run in runs for check in run.checks if check.undecided)),
        "earlier_problems": [
            {"name": latest.check.name, "result": latest.check.verdict, "partition": run.partition}
            | {"nodes": latest.nodes, "time": latest.time.isoformat(timespec="seconds")}
            for run in runs
            for latest in run.earlier_problems
        ],
        **suspects_as_json(verified.suspects, scheduler),
        "nodes": [node.model_dump(mode="json") for node in verified.nodes],
        **({"error": verified.error} if verified.error else {}),
        **{
            key: [item.model_dump() | {"partition": run.partition} for run in runs for item in getattr(run, key)]
            for key in ("checks", "series", "sweeps")
        },
    }


def night_as_json(night: NightlyRun, scheduler: str) -> dict[str, object]:
    return {
        "passed": all(each.passed for each in night.modules),
        "verdict": worst_state(each.state for each in night.modules),
        "logs": night.logs,
        "changes": [vars(change) for change in night.changes],
        **suspects_as_json(night.suspects, scheduler),
        "modules": [module_as_json(each, scheduler) for each in night.modules],
    }


def nodes_as_json(checked: CheckedNodes, logs: Path, scheduler: str) -> dict[str, object]:
    return {
        "passed": checked.state == "pass",
        "verdict": checked.state,
        "logs": logs,
        "rounds": checked.rounds,
        "common_failure": checked.common_failure,
        **suspects_as_json(suspects_among(checked.nodes), scheduler),
        "nodes": [node.model_dump(mode="json") for node in checked.nodes],
    }


def suspects_as_json(suspects: list[NodeStatus], scheduler: str) -> dict[str, object]:
    commands = commands_to_avoid((suspect.node for suspect in suspects), scheduler) if suspects else {}
    return {"suspects": [suspect.model_dump(mode="json") for suspect in suspects], "commands": commands}


def show_module(verified: Verified, scheduler: str, places: str = "") -> None:
    """The passed checks come first, so that skips and failures stay on the screen."""
    for run in verified.runs:
        show(f"\n{run.build} on {run.partition}")
        show_table([("pass", check.name, check.reason) for check in _with_verdict(run, "pass")], "  ")
        skipped = _with_verdict(run, "skip")
        for reason in dict.fromkeys(check.reason for check in skipped):
            kinds = dict.fromkeys(check.kind for check in skipped if check.reason == reason)
            show(f"  SKIP  {', '.join(kinds)}\n          {reason}")
        _show_problems(run, places)
        show(f"{_WORDS[run.state]}: {_counts(run)}.")
    _show_node_checks(verified.nodes)
    _show_suspects(verified.suspects, scheduler)
    show(f"Logs: {verified.logs}")


def show_night(night: NightlyRun, scheduler: str, places: str = "") -> None:
    show("Changes since the last run:" + ("" if night.changes else " none."))
    for change in night.changes:
        show(f"  {change.subject}: {change.text}")
    rows, states = [], []
    for verified in night.modules:
        if verified.error:
            show(f"\n{verified.build} could not be checked\n{textwrap.indent(verified.error, '  ')}")
            rows.append(("FAILED", verified.module, "", "not checked"))
        for run in verified.runs:
            rows.append((_WORDS[run.state], run.module, run.partition, _counts(run)))
            if run.state != "pass" or run.earlier_problems:
                show(f"\n{run.build} on {run.partition}")
                _show_problems(run, places)
        states.append(verified.state)
    _show_suspects(night.suspects, scheduler)
    show()
    show_table(rows, "  ")
    faulty = f", but {folded(each.node for each in night.suspects)} must be looked at" if night.suspects else ""
    show(f"{_WORDS[worst_state(states)]}: {states.count('pass')} of {len(states)} modules passed{faulty}.")
    show(f"Logs: {night.logs}")


def show_nodes(checked: CheckedNodes, logs: Path, scheduler: str) -> None:
    _show_node_checks(checked.nodes)
    healthy, undecided = ([node for node in checked.nodes if node.state == state] for state in ("healthy", "undecided"))
    if bandwidths := [node.bandwidth / 1e6 for node in healthy if node.bandwidth]:
        spread = f"{min(bandwidths):,.0f} to {max(bandwidths):,.0f} MB/s"
        show(f"\n  healthy  {folded(node.node for node in healthy)}: {spread}")
    if len(checked.nodes) == 2:
        show("  With only two nodes there is no other link to compare theirs with.")
    if checked.common_failure:
        show(f"  Every pair failed, so the module or the whole network is at fault: {checked.common_failure}")
    else:
        for reason in dict.fromkeys(node.reason for node in undecided):
            show(f"  UNDECIDED  {folded(node.node for node in undecided if node.reason == reason)}: {reason}")
    _show_suspects(suspects := suspects_among(checked.nodes), scheduler)
    counts = f"{len(healthy)} healthy, {len(suspects)} suspect, {len(undecided)} undecided"
    show(f"{_WORDS[checked.state]}: {counts}. Rounds of pairs: {checked.rounds}.\nLogs: {logs}")


def _show_node_checks(nodes: list[NodeStatus]) -> None:
    """The failed ones follow, under their nodes."""
    if rows := [row for row in checks_by_result(nodes) if row[0] != "fail"]:
        show("\nThe nodes' hardware")
        show_table([("pass" if result == "pass" else "SKIP", *rest) for result, *rest in rows], "  ")


def _show_suspects(suspects: list[NodeStatus], scheduler: str) -> None:
    if not suspects:
        return
    show()
    for suspect in suspects:
        for fault, reason in suspect.faults.items():
            show(f"  SUSPECT  {suspect.node}  {fault}: {reason}")
    purposes = {"drain": "To take out of service", "exclude": "To keep a job away"}
    for name, command in commands_to_avoid((suspect.node for suspect in suspects), scheduler).items():
        show(f"  {purposes[name]}: {command}")


def _show_problems(run: Run, places: str) -> None:
    for latest in run.earlier_problems:
        show(f"  EARLIER  {describe(run.partition, latest)}, and this run doesn't clear that")
        workloads = f"\n          with {'; '.join(latest.workloads)}" if latest.workloads else ""
        show(f"          to check it again: {rerun_command(run.build, run.partition, latest)}{places}{workloads}")
    for check in (*_with_verdict(run, "undecided"), *_with_verdict(run, "fail")):
        show(f"  {check.verdict.upper()}  {check.name}")
        for label, text in (("", check.reason), ("cause: ", check.cause), ("fix: ", check.fix), ("see ", check.log)):
            if text:
                show(textwrap.indent(f"{label}{text}", " " * 10))


def _counts(run: Run) -> str:
    passed, failed, undecided, skipped = (
        len(_with_verdict(run, each)) for each in ("pass", "fail", "undecided", "skip")
    )
    return f"{passed} passed, {failed} failed, {f'{undecided} undecided, ' if undecided else ''}{skipped} skipped"


def _with_verdict(run: Run, verdict: str) -> list[Check]:
    return [check for check in run.checks if check.verdict == verdict]
