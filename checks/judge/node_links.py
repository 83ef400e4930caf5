"""Claims about a node's links: between its GPUs, and to the network."""

import re
from contextlib import suppress
from typing import Any

from .claims import Broken, Failed, Skipped, short_list
from .launch import Launch, Report
from .nccl_log import connections, nccl_choices, rdma_ports
from .network import size_name, tcp_fallback, went_through_tcp
from .node import Node, SharedFault, new_errors, of_the_same_model, reading

# Without a stated bandwidth, only a gross shortfall is a fault: a PCIe slot alone can halve a port's rate.
SHARE_OF_THE_PORTS = 1 / 3
THROUGH_THE_HOST = 250e6  # bytes a second; all that is asked where processors copy the data, whatever the ports' rate


def errors(node: Node) -> str:
    ended = next((report for report in node.reports if "after" in report), node.reports[0])
    before, after = ended["before"]["ports"], reading(ended, "after", "ports")
    for name in before:
        if fault := new_errors(ended, "ports", name, "errors") if name in after else "went down":
            raise Failed(f"the port {name} {fault}")
    watched = ["ports"] if any(port["errors"] for port in before.values()) else []
    if node.launch.options["device"] == "gpu":
        node.require_of_each_gpu(
            lambda each: new_errors(each, "pcie_errors"), lambda each: new_errors(each, "nvlink_errors")
        )
        watched.append("GPUs' links")
    if not watched:
        raise Skipped("no network port has error counters")
    return f"no harmful errors on the {' or '.join(watched)}"


def nvlink(node: Node) -> str:
    node.require_of_each_gpu(lambda report: _missing_nvlinks(report, node.launch))
    if not (linked := _ranks_joined_by_nvlink(node)):
        raise Skipped("NVLink joins none of the ranks' GPUs")
    _skip_if_set(node, "NCCL_P2P_DISABLE", "1")
    _skip_if_set(node, "NCCL_P2P_LEVEL", "LOC|0")
    between = [each for each in connections(node.nccl_texts) if each.ranks in linked]
    if not between:
        raise Skipped("NCCL's log shows no connection between GPUs that NVLink joins")
    if detour := next((each for each in between if not each.transport.startswith("P2P")), None):
        first, second = detour.ranks
        raise Failed(f"NCCL connects ranks {first} and {second} through {detour.transport}, though NVLink joins them")
    return "NCCL connects the GPUs directly wherever NVLink joins them"


def _missing_nvlinks(report: Report, launch: Launch) -> str | None:
    """Behind NVSwitch, all GPUs have as many. Bridges and meshes may be uneven, so those need a node that isn't."""
    up = len(reading(report, "before", "nvlinks"))
    by_host: dict[str, list[int]] = {}
    switched = False
    for each in of_the_same_model(report, launch):
        with suppress(Skipped):
            count = len(reading(each, "before", "nvlinks"))
            by_host.setdefault(each["host"], []).append(count)
            switched |= each["host"] == report["host"] and reading(each, "before", "has_nvswitch")
    most = max(by_host[report["host"]])
    should_be_even = switched or (up > 0 and any(min(counts) >= most for counts in by_host.values()))  # 0: no bridge
    return f"has {up} NVLinks up, where another has {most}" if up < most and should_be_even else None


def _ranks_joined_by_nvlink(node: Node) -> set[tuple[int, int]]:
    gpus = {report["rank"]: report["gpu"] for report in node.reports if "gpu" in report}
    return {(one, other) for one in gpus for other in gpus if gpus[other]["bus"] in gpus[one]["nvlink_peers"]}


def gpudirect(node: Node) -> str:
    _skip_on_one_node(node.launch)
    choices = nccl_choices(node.launch.nccl_log)
    if not choices or any(choice.uses_sockets for choice in choices):
        raise Skipped("NCCL used no network with RDMA")
    if not all(reading(report, "gpu", "rdma") for report in node.reports):
        raise Skipped("these GPUs have no GPUDirect RDMA")
    if _uses_gpudirect(node):
        return "NCCL's network traffic goes straight to the GPUs' memory"
    _skip_if_set(node, "NCCL_NET_GDR_LEVEL", "LOC|0")
    offers = set(re.findall(r"GPU Direct RDMA (\w+) for HCA", "\n".join(node.nccl_texts)))
    if offers == {"Disabled"}:
        raise Failed(
            "no port offers GPUDirect RDMA: load nvidia-peermem, use a driver with DMA-BUF, "
            "or set NCCL_NET_GDR_LEVEL=LOC if the cards have none"
        )
    if not any(each.transport.startswith("NET") for each in connections(node.nccl_texts)):
        raise Skipped("NCCL's log shows no connection over the network")
    if "/GDRDMA" in node.launch.nccl_log:
        raise Failed("NCCL uses GPUDirect RDMA on the job's other nodes, but not on this one")
    raise Skipped("NCCL finds the ports too far from the GPUs for GPUDirect RDMA; NCCL_NET_GDR_LEVEL moves that limit")


def _uses_gpudirect(node: Node) -> bool:
    return any("/GDRDMA" in each.transport for each in connections(node.nccl_texts))


def _skip_if_set(node: Node, variable: str, values: str) -> None:
    """The log also shows what nccl.conf sets, but only once NCCL has had a use for it."""
    in_environment = f"{variable} set by environment to {node.reports[0]['nccl_variables'].get(variable)}"
    for text in (in_environment, *node.nccl_texts):
        if found := re.match(rf"{variable} set by environment to ({values})\b", text):
            raise Skipped(f"{variable}={found[1]} turns it off")


def _skip_on_one_node(launch: Launch) -> None:
    if launch.nodes < 2:
        raise Skipped("a job on one node uses no network")


def bandwidth(node: Node) -> str:
    launch = node.launch
    _skip_on_one_node(launch)
    try:
        largest, reached = launch.exchanges[-1], launch.best_bandwidth
    except Broken as why:
        raise Skipped("the run ended before it was measured") from why
    if tcp_fallback(launch, largest):
        raise Skipped("the data went through TCP, which says nothing of the fast network")
    if least := launch.options.get("bandwidth"):
        against = f"the partition states {rate_name(least)}"
    else:
        least, against = _expected_of_the_ports(node, largest)
    found = f"{rate_name(reached)} at up to {size_name(largest[0]['bytes'])}, where {against}"
    if reached < least:
        raise SharedFault(f"{short_list(launch.hosts)} together reach only {found}")
    return found


def _expected_of_the_ports(node: Node, timings: list[dict[str, Any]]) -> tuple[float, str]:
    before, after = node.reports[0]["before"]["ports"], reading(node.reports[0], "after", "ports")
    if went_through_tcp(timings) and not _uses_gpudirect(node):
        received = {
            name: after[name].get("received", 0) - before[name].get("received", 0) for name in after.keys() & before
        }
        rates = [after[name]["rate"] for name, count in received.items() if count >= timings[0]["bytes"]]
    else:
        allowed = after.keys() & rdma_ports(node.nccl_texts) or after.keys()  # NCCL_IB_HCA keeps some for storage
        rates = [after[name]["rate"] for name in allowed if after[name]["rdma"]]
    if not any(rates):
        raise Skipped("no network port states its rate, and the partition no `bandwidth`")
    # Slower ports usually serve storage, and a rank fills one port at most.
    total = max(rates) * min(rates.count(max(rates)), len(node.reports))
    ranks = len(node.reports)
    is_direct = _uses_gpudirect(node) and len(_ranks_joined_by_nvlink(node)) == ranks * (ranks - 1)
    least = total * SHARE_OF_THE_PORTS if is_direct else min(total * SHARE_OF_THE_PORTS, THROUGH_THE_HOST)
    return least, f"ports of {rate_name(total)} should give {rate_name(least)} at least"


def rate_name(rate: float) -> str:
    return f"{rate / 1e9:.3g} GB/s" if rate >= 1e9 else f"{rate / 1e6:.3g} MB/s"
