"""Computes throughput and scaling efficiency from the benchmark's launches, and judges the efficiency."""

import re
from dataclasses import dataclass
from statistics import quantiles
from typing import Any

from .causes import causes, slow_nodes, step_seconds
from .claims import Broken, Failed, Skipped, Undecided, counted
from .launch import Launch, rank_and_host

# An efficiency whose spread includes the threshold is too noisy to judge, unless the spread is at most this wide.
NARROW_SPREAD = 0.1
NO_CAUSE = (
    "neither the network nor a slow node{binding}; Horovod's background thread may be competing with the "
    "computation for CPU time, which run-time settings can fix (`hvdkit tune` tries them)"
)


@dataclass(frozen=True)
class Throughput:
    launch: Launch
    samples: list[float]  # images per second, summed over all ranks

    @classmethod
    def of(cls, launch: Launch) -> "Throughput":
        images = len(launch.completed()) * launch.options["batch"]
        return cls(launch, [images / seconds for seconds in step_seconds(launch)])


def quartiles(samples: list[float]) -> list[float]:
    return quantiles(samples, n=4, method="inclusive") if len(samples) > 1 else samples * 3


def points(runs: list[Throughput]) -> list[dict[str, Any]]:
    """One point for each node count, with its efficiency relative to the smallest node count."""
    samples: dict[tuple[int, int], list[float]] = {}
    for run in runs:
        samples.setdefault((run.launch.nodes, run.launch.ranks), []).extend(run.samples)
    base_nodes, _ = smallest = min(samples)
    base_low, base, base_high = quartiles(samples[smallest])
    found = []
    for (nodes, ranks), measured in sorted(samples.items()):
        low, middle, high = (value * base_nodes / nodes for value in quartiles(measured))
        spread = {"efficiency": middle / base, "low": low / base_high, "high": high / base_low}
        found.append({"nodes": nodes, "ranks": ranks, "samples": measured, **spread})
    return found


def throughput(measured: list[dict[str, Any]]) -> str:
    return "; ".join(
        f"{quartiles(point['samples'])[1]:.4g} images/s on {counted(point['nodes'], 'node')}" for point in measured
    )


def efficiency(measured: list[dict[str, Any]], threshold: float, diagnostic_launch: Launch) -> str:
    """`diagnostic_launch` is the synthetic benchmark's largest launch, whose measurements can explain a low result."""
    if len(measured) < 2:
        raise Skipped("efficiency needs two node counts, such as 1,2")

    def describe(point: dict[str, Any]) -> str:
        return f"{point['efficiency']:.0%} ({point['low']:.0%} to {point['high']:.0%}) on {point['nodes']} nodes"

    def too_noisy(point: dict[str, Any]) -> bool:
        return bool(point["low"] < threshold <= point["high"] and point["high"] - point["low"] > NARROW_SPREAD)

    poor = [point for point in measured[1:] if point["efficiency"] < threshold and not too_noisy(point)]
    if poor:
        worst = min(poor, key=lambda point: float(point["efficiency"]))
        binding = (
            ", nor the binding"
            if diagnostic_launch.options["cores_per_rank"]
            else " (set cores_per_rank to judge the binding)"
        )
        why = "; ".join(causes(diagnostic_launch)) or NO_CAUSE.format(binding=binding)
        raise Failed(f"efficiency is {describe(worst)}, below the {threshold:.0%} required. Likely cause: {why}")
    # A slow node in the smallest run lowers the baseline, which makes the efficiency look better than it is.
    if slow := slow_nodes(diagnostic_launch, threshold):
        apparent = describe(measured[-1])
        raise Failed(f"efficiency seems to be {apparent}, but the smallest run was also held back by {slow}")
    if noisy := [point for point in measured[1:] if too_noisy(point)]:
        raise Undecided(
            f"too noisy to judge against {threshold:.0%}: {describe(noisy[0])}; use more steps or idle nodes"
        )
    return "; ".join(map(describe, measured[1:]))


def printed_by_tf_cnn(launch: Launch) -> Throughput:
    totals = []
    for report in launch.completed():
        batches = re.search(r"Batch size:\s+(\d+) global\s+([\d.]+) per device", report["printed"])
        total = re.search(r"total images/sec: ([\d.]+)", report["printed"])
        if not batches or not total or not float(total[1]):
            raise Broken(
                f"{rank_and_host(report)} printed no batch size or no total; is this an unchanged tf_cnn_benchmarks?"
            )
        if int(batches[1]) != launch.ranks * float(batches[2]):
            raise Broken(
                f"the global batch is {batches[1]}, not {launch.ranks} ranks times {batches[2]}: "
                "the ranks didn't train together"
            )
        totals.append(float(total[1]))  # each rank prints the total of all ranks
    return Throughput(launch, [min(totals)])
