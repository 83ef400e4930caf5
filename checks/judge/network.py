"""Claims about the allreduce sweep, and about which network carried its data."""

from statistics import median
from typing import Any

from .claims import Failed, Skipped, short_list
from .fabrics import is_fast, promised_fabric
from .launch import Launch, rank_and_host


def size_name(size: float) -> str:
    return f"{size / 2**20:.3g} MiB" if size >= 2**20 else f"{size / 2**10:.3g} KiB"


def point(timings: list[dict[str, Any]]) -> dict[str, Any]:
    """One message size, from every rank's timing of it. A collective takes as long as its slowest rank."""
    seconds = [max(repeat) for repeat in zip(*(timing["seconds"] for timing in timings), strict=True)]
    size, ranks = timings[0]["bytes"], len(timings)
    # Bus bandwidth, as nccl-tests defines it: comparable with a link's speed whatever the number of ranks.
    return {"bytes": size, "seconds": seconds, "bus_bandwidth": size * 2 * (ranks - 1) / ranks / median(seconds)}


def sweep_points(launch: Launch) -> list[dict[str, Any]]:
    sweeps = [report["sweep"] for report in launch.reports_with("sweep")]
    return [point(list(timings)) for timings in zip(*sweeps, strict=False)]


def measurements(launch: Launch) -> dict[str, Any]:
    setting = {name: launch.options[name] for name in ("framework", "device", "nodes", "ranks")}
    return setting | {"messages": sweep_points(launch)}


def allreduce_sweep(launch: Launch) -> str:
    for report in launch.reports_with("sweep"):
        if wrong := [size_name(timing["bytes"]) for timing in report["sweep"] if not timing["right"]]:
            raise Failed(f"allreduce gave {rank_and_host(report)} wrong values at {short_list(wrong)}")
    points = sweep_points(launch)
    best = max(points, key=lambda found: float(found["bus_bandwidth"]))
    return (
        f"right values up to {size_name(points[-1]['bytes'])}; latency {median(points[0]['seconds']) * 1e3:.2f} ms; "
        f"bus bandwidth {best['bus_bandwidth'] / 1e9:.3g} GB/s at {size_name(best['bytes'])}"
    )


def largest_timings(launch: Launch) -> list[dict[str, Any]]:
    return [report["sweep"][-1] for report in launch.reports_with("sweep")]


def went_through_tcp(timings: list[dict[str, Any]]) -> bool:
    return bool(sum(timing["tcp_bytes"] for timing in timings) >= timings[0]["bytes"] / 2)


def tcp_fallback(launch: Launch, timings: list[dict[str, Any]], library: str = "MPI") -> str | None:
    """A description of the fault, if TCP sockets carried the data although the site declares a faster network."""
    network, size = launch.options["network"], timings[0]["bytes"]
    received = sum(timing["tcp_bytes"] for timing in timings)
    if launch.nodes < 2 or not is_fast(network) or not went_through_tcp(timings):
        return None
    return (
        f"{library} fell back to TCP where the site expects {network}: "
        f"an allreduce of {size_name(size)} put {size_name(received)} through TCP sockets"
    )


def transport(launch: Launch) -> str:
    network = launch.options["network"]
    if launch.nodes < 2:
        raise Skipped("a job on one node uses no network")
    if not promised_fabric(network).bypasses_tcp:
        return f"the site expects only {network}, so TCP is no fault"
    if fault := tcp_fallback(launch, largest_timings(launch)):
        raise Failed(fault)
    return f"the data bypassed TCP, as {network} should"
