"""Turns what an ordinary run's jobs saw of their nodes' hardware into the nodes' own records."""

from datetime import datetime, timezone

from hvdkit.results.nodes import FAULT_BY_CHECK, NodeCheck, NodeStatus, combined, node_statuses, record_nodes
from hvdkit.results.runs import Check
from hvdkit.results.store import Results
from hvdkit.verify.cases import Case


def examined_nodes(partition: str, cases: list[Case]) -> list[NodeStatus]:
    by_node: dict[str, list[NodeCheck]] = {}
    for case in cases:
        for node, checks in case.node_checks.items():
            by_node.setdefault(node, []).extend(checks)
    now = datetime.now(timezone.utc)
    return [
        NodeStatus(node=node, partition=partition, time=now, state="healthy").with_checks(combined(checks))
        for node, checks in by_node.items()
    ]


def required_in_vain(partition: str, cases: list[Case], required: list[str]) -> list[Check]:
    """For each required check of nodes that didn't judge all of them. It never counts against the module."""
    nodes, found = examined_nodes(partition, cases), []
    for name in filter(required.__contains__, FAULT_BY_CHECK):
        own = {status.node: check for status in nodes for check in status.checks if check.name == name}
        skips = [f"was skipped on {node}: {check.reason}" for node, check in own.items() if check.result == "skip"]
        if why := next(iter(skips), None) if own else "didn't run":
            found.append(Check.that_tested_nothing(f"verify:{name}", f"required, but it {why}"))
    return found


def record_examined(results: Results, examined: list[NodeStatus], started: datetime) -> list[NodeStatus]:
    """Returns them with what pairs have shown since `started`. Only a check that passes clears its old fault."""
    if not examined:
        return []
    known = {status.node: status for status in node_statuses(results, examined[0].partition)}
    of_this_run, to_store = [], []
    for status in examined:
        earlier = known.get(status.node)
        if earlier and earlier.time >= started:
            status = _afresh(status).with_checks(combined([*status.checks, *earlier.checks]))
        of_this_run.append(status)
        if earlier:
            decided = {check.name for check in status.checks if check.result != "skip"}
            standing = [check for check in earlier.checks if check.result == "fail" and check.name not in decided]
            found_in_pairs = earlier.state == "suspect" and earlier.fault not in FAULT_BY_CHECK.values()
            base = earlier if found_in_pairs else _afresh(earlier).model_copy(update={"time": status.time})
            status = base.with_checks(combined([*status.checks, *standing]))
        to_store.append(status)
    record_nodes(results, [status for status in to_store if any(check.result != "skip" for check in status.checks)])
    return of_this_run


def _afresh(status: NodeStatus) -> NodeStatus:
    return status.model_copy(update={"state": "healthy", "fault": None, "reason": ""})
