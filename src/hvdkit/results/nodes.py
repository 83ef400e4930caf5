"""What is known of each node. It is kept apart from the modules' results, since a node's fault is no module's.

Each file holds every node of a partition that was ever tested, so only the newest need be read.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Annotated, Literal

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet
from pydantic import AwareDatetime, Field

from hvdkit.record import Record
from hvdkit.results.runs import FORMAT
from hvdkit.results.store import Results, folder_name, stamp, time_after
from hvdkit.site.schedulers.find import scheduler_named

Fault = Literal[
    "dead", "failing", "slow link", "slow processor", "wrong bits", "GPU memory", "link errors", "throttled GPU",
    "narrow PCIe link", "far socket", "no NVLink", "no GPUDirect", "low bandwidth",
]  # fmt: skip

# The checks of checks/judge/nodes.py, the gravest first.
FAULT_BY_CHECK: dict[str, Fault] = {
    "gpu-bits": "wrong bits",
    "gpu-memory": "GPU memory",
    "link-errors": "link errors",
    "gpu-clocks": "throttled GPU",
    "gpu-pcie": "narrow PCIe link",
    "gpu-socket": "far socket",
    "nvlink": "no NVLink",
    "gpudirect": "no GPUDirect",
    "bandwidth": "low bandwidth",
}


class NodeCheck(Record):
    name: str
    result: Literal["pass", "fail", "skip"]
    reason: str
    shared: bool = False  # it failed, but another node of its job may be the cause


def combined(checks: Iterable[NodeCheck]) -> list[NodeCheck]:
    """One of each name. A node's own failure outweighs any pass, and a pass any failure that it only shared in."""

    def weight(check: NodeCheck) -> int:
        return 1 if check.shared else {"skip": 0, "pass": 2, "fail": 3}[check.result]

    weightiest = {check.name: check for check in sorted(checks, key=weight)}
    return [weightiest[name] for name in FAULT_BY_CHECK if name in weightiest]


class NodeStatus(Record):
    node: Annotated[str, Field(pattern=r"^[\w.-]+$")]  # it goes into commands for the admin to paste
    partition: str
    time: AwareDatetime
    state: Literal["healthy", "suspect", "undecided"]
    fault: Fault | None = None
    reason: str = ""
    bandwidth: float | None = None  # the best bus bandwidth of its pairs, in bytes a second
    speed: float | None = None  # images a second on its slowest rank, with no communication
    checks: list[NodeCheck] = []

    @property
    def faults(self) -> dict[Fault, str]:
        """Each with its reason. The first is `fault`."""
        own = {self.fault: self.reason} if self.fault else {}
        return own | {FAULT_BY_CHECK[check.name]: check.reason for check in self.checks if check.result == "fail"}

    def with_checks(self, checks: list[NodeCheck]) -> "NodeStatus":
        """A failed one makes it a suspect."""
        status = self.model_copy(update={"checks": checks})
        if not status.faults:
            return status
        fault, reason = next(iter(status.faults.items()))
        return status.model_copy(update={"state": "suspect", "fault": fault, "reason": reason})


class _StoredNodes(Record):
    format: int = FORMAT.version
    nodes: list[NodeStatus]


def node_statuses(results: Results, partition: str | None = None) -> list[NodeStatus]:
    """The latest finding for each node, of one partition or of all."""
    pattern = f"nodes/{folder_name(partition) if partition else '*'}/[0-9]*.json"
    newest = (next(results.read_records(paths, _StoredNodes), None) for paths in results.files(pattern).values())
    return [status for stored in newest if stored for status in stored.nodes]


def record_nodes(results: Results, found: list[NodeStatus]) -> None:
    """All are of one partition. A test that decided nothing leaves the earlier finding in place."""
    if not found:
        return
    partition = found[0].partition
    folder = f"nodes/{folder_name(partition)}"
    with results.locked():
        known = {status.node: status for status in node_statuses(results, partition)}
        known |= {status.node: status for status in found if status.state != "undecided" or status.node not in known}
        stored = _StoredNodes(nodes=[known[node] for node in sorted(known, key=_natural_order)])
        earlier = next(iter(results.files(f"{folder}/[0-9]*.json").values()), [])
        results.write(f"{folder}/{stamp(time_after(earlier, datetime.now(timezone.utc)))}.json", stored)


def _natural_order(node: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), node)


def suspects_among(statuses: Iterable[NodeStatus]) -> list[NodeStatus]:
    return [status for status in statuses if status.state == "suspect"]


def checks_by_result(statuses: Iterable[NodeStatus]) -> list[tuple[str, str, str, str]]:
    """Rows of a result, a check, the nodes that have it, and the first one's reason. Skips are grouped by reason."""
    groups: dict[tuple[str, str, str], dict[str, str]] = {}
    for status in statuses:
        for check in status.checks:
            key = check.result, check.name, check.reason if check.result == "skip" else ""
            groups.setdefault(key, {})[status.node] = check.reason
    rows = [(result, name, folded(nodes), next(iter(nodes.values()))) for (result, name, _), nodes in groups.items()]
    return sorted(rows, key=lambda row: row[0])


def folded(nodes: Iterable[str]) -> str:
    """As in `node[1-3,7]`."""
    return str(NodeSet.fromlist(list(nodes), resolver=RESOLVER_NOGROUP))


def commands_to_avoid(nodes: Iterable[str], scheduler: str) -> dict[str, str]:
    """By what they do: how to take these nodes out of service, and how to keep one job off them."""
    names = list(nodes)
    values = {"host_list": folded(names), "names": " ".join(names)}
    return {name: command.format_map(values) for name, command in scheduler_named(scheduler).avoiding_nodes.items()}
