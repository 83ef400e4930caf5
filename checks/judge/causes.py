"""Why training is slower than it should be, from the benchmark's measurements at one node count."""

from collections import defaultdict
from statistics import median, median_low

from .claims import some
from .correctness import confined
from .launch import Launch
from .network import fell_back, point, size_name

NOTICEABLE = 0.85  # a node below this share of the others' speed is worth naming


def step_seconds(launch: Launch) -> list[float]:
    """One figure for each repeat: the slowest rank's."""
    return [max(repeat) for repeat in zip(*(report["together"] for report in launch.having("together")), strict=True)]


def slow_nodes(launch: Launch, share: float) -> str | None:
    """Names the nodes that compute at less than this share of the usual speed, in every repeat."""
    by_host = defaultdict(list)
    for report in launch.having("alone"):
        by_host[report["host"]].append(report["alone"])
    usual = median_low(max(map(median, ranks)) for ranks in by_host.values())
    speeds = {host: usual / max(map(min, ranks)) for host, ranks in by_host.items()}
    slow = sorted((speed, host) for host, speed in speeds.items() if speed < share)
    if not slow:
        return None
    names = some(f"{host} ({speed:.0%})" for speed, host in slow)
    return f"a slow node: with no communication at all, {names} falls short of the other nodes' speed"


def slow_network(launch: Launch) -> str | None:
    reports = launch.having("exchange")
    measured = point([report["exchange"] for report in reports])
    gradients = 4 * reports[0]["parameters"]
    exchange = median(measured["seconds"]) * gradients / measured["bytes"]
    step = median(step_seconds(launch))
    waiting = step - max(median(report["alone"]) for report in reports)
    if launch.nodes < 2 or min(exchange, waiting) < (1 - NOTICEABLE) * step or exchange < waiting / 2:
        return None
    return (
        f"the network: summing {size_name(gradients)} of gradients takes {exchange:.3g} s of a {step:.3g} s step, "
        f"at a bus bandwidth of {measured['bus_bandwidth'] / 1e6:.3g} MB/s"
    )


def causes(launch: Launch) -> list[str]:
    exchanges = [report["exchange"] for report in launch.having("exchange")]
    found = (confined(launch), slow_nodes(launch, NOTICEABLE), fell_back(launch, exchanges), slow_network(launch))
    return [cause for cause in found if cause]
