"""The checks that accept a node. Each gives a verdict on every host, and none on the module."""

from collections.abc import Callable
from typing import Any

from . import node_gpus, node_links
from .claims import Failed, Skipped
from .launch import Launch
from .nccl_log import texts_by_host
from .node import Node, SharedFault

CHECKS: dict[str, Callable[[Node], str]] = {
    "gpu-bits": node_gpus.same_bits,
    "gpu-memory": node_gpus.memory,
    "gpu-clocks": node_gpus.clocks,
    "gpu-pcie": node_gpus.pcie_width,
    "gpu-socket": node_gpus.socket,
    "link-errors": node_links.errors,
    "nvlink": node_links.nvlink,
    "gpudirect": node_links.gpudirect,
    "bandwidth": node_links.bandwidth,
}
_WITHOUT_GPUS = ("link-errors", "bandwidth")
NCCL_SUBSYSTEMS = "INIT,NET,ENV"  # those whose lines these checks read


def node_verdicts(launch: Launch) -> list[dict[str, Any]]:
    """None for a host whose ranks ended before they could look at it."""
    by_host: dict[str, list[dict[str, Any]]] = {}
    for report in launch.reports:
        if "before" in report:
            by_host.setdefault(report["host"], []).append(report)
    logs = texts_by_host(launch.nccl_log)
    names = CHECKS if launch.options.get("device") == "gpu" else _WITHOUT_GPUS
    # NCCL cuts a host's name at the first dot.
    nodes = [Node(launch, reports, logs.get(host.partition(".")[0], [])) for host, reports in by_host.items()]
    return [_verdict(name, node) for node in nodes for name in names]


def _verdict(name: str, node: Node) -> dict[str, Any]:
    shared = False
    try:
        result, reason = "pass", CHECKS[name](node)
    except Skipped as why:
        result, reason = "skip", str(why)
    except Failed as why:
        result, reason, shared = "fail", str(why), isinstance(why, SharedFault)
    return {"node": node.names, "name": name, "result": result, "reason": reason, "shared": shared}
