"""The verdict on scaling."""

from dataclasses import dataclass
from statistics import quantiles
from typing import Any

from .causes import causes, slow_nodes, step_seconds
from .claims import Failed, Skipped, counted
from .launch import Launch

CLEAR_ENOUGH = 0.1  # a spread this narrow is judged by its median even where it spans the threshold
NO_CAUSE = (
    "neither the network nor a slow node{binding}; Horovod's own thread may be competing with the "
    "computation, which its run-time settings can mend (`hvdkit tune` tries them)"
)


@dataclass(frozen=True)
class Throughput:
    launch: Launch
    samples: list[float]  # images a second, over all ranks

    @classmethod
    def of(cls, launch: Launch) -> "Throughput":
        images = len(launch.completed()) * launch.options["batch"]
        return cls(launch, [images / seconds for seconds in step_seconds(launch)])


def quartiles(samples: list[float]) -> list[float]:
    return quantiles(samples, n=4, method="inclusive") if len(samples) > 1 else samples * 3


def points(runs: list[Throughput]) -> list[dict[str, Any]]:
    """One for each node count, with its efficiency against the smallest."""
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


def efficiency(measured: list[dict[str, Any]], threshold: float, probe: Launch) -> str:
    """`probe` is the synthetic benchmark's launch on the most nodes, which holds the evidence for causes."""
    if len(measured) < 2:
        raise Skipped("efficiency needs two node counts, such as 1,2")

    def stated(point: dict[str, Any]) -> str:
        return f"{point['efficiency']:.0%} ({point['low']:.0%} to {point['high']:.0%}) on {point['nodes']} nodes"

    def unclear(point: dict[str, Any]) -> bool:
        return bool(point["low"] < threshold <= point["high"] and point["high"] - point["low"] > CLEAR_ENOUGH)

    poor = [point for point in measured[1:] if point["efficiency"] < threshold and not unclear(point)]
    if poor:
        worst = min(poor, key=lambda point: float(point["efficiency"]))
        binding = (
            ", nor the binding" if probe.options["cores_per_rank"] else " (set cores_per_rank to judge the binding)"
        )
        why = "; ".join(causes(probe)) or NO_CAUSE.format(binding=binding)
        raise Failed(f"efficiency is {stated(worst)}, below the {threshold:.0%} required. Likely cause: {why}")
    # A slow node in the smallest run lowers the base, which makes efficiency look good.
    if slow := slow_nodes(probe, threshold):
        raise Failed(f"efficiency seems to be {stated(measured[-1])}, but the base run suffers too, from {slow}")
    if noisy := [point for point in measured[1:] if unclear(point)]:
        raise Skipped(f"too noisy to judge against {threshold:.0%}: {stated(noisy[0])}; use more repeats or idle nodes")
    return "; ".join(map(stated, measured[1:]))
