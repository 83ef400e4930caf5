"""From the ranks' samples to ratios with their spread, and to a table."""

from statistics import median, quantiles
from typing import Any

from workloads import MEMORY, WAITING

# Each is the first contender's time over the second's, taken in each round.
RATIOS = {
    "over_peer": ("horovod", "peer"),
    "over_mpi": ("horovod", "mpi"),
    "of_unconnected": ("unconnected", "horovod"),
}
ADDED = "added_over_tuned"  # what Horovod adds to an unconnected step, over what tuned DDP or TensorFlow's peer adds


def with_spread(values: list[float]) -> dict[str, float]:
    low, middle, high = quantiles(values, n=4, method="inclusive")
    return {"median": middle, "lower_quartile": low, "upper_quartile": high}


def summarise(workload: str, samples: dict[str, list[float]]) -> dict[str, Any]:
    if workload == WAITING:
        return {"share_of_a_core": {name: median(shares) for name, shares in samples.items()}, "samples": samples}
    if workload == MEMORY:
        return {"mebibytes": {name: peak for name, (peak,) in samples.items()}}
    ratios = {
        name: with_spread([top / bottom for top, bottom in zip(samples[first], samples[second], strict=True)])
        for name, (first, second) in RATIOS.items()
        if first in samples and second in samples
    }
    if "unconnected" in samples:
        rounds = zip(samples["horovod"], samples.get("tuned") or samples["peer"], samples["unconnected"], strict=True)
        ratios[ADDED] = with_spread([(ours - alone) / (theirs - alone) for ours, theirs, alone in rounds])
    return {"milliseconds": {name: 1000 * median(each) for name, each in samples.items()}, **ratios, "samples": samples}


def table(results: list[dict[str, Any]]) -> str:
    lines = []
    for result in results:
        cells = [f"{name} {share:.1%} of a core" for name, share in result.get("share_of_a_core", {}).items()]
        cells += [f"{name} {peak:.0f} MiB" for name, peak in result.get("mebibytes", {}).items()]
        cells += [f"{name} {time:.3g} ms" for name, time in result.get("milliseconds", {}).items()]
        cells += [
            "{} {median:.2f} ({lower_quartile:.2f} to {upper_quartile:.2f})".format(name, **result[name])
            for name in [*RATIOS, ADDED]
            if name in result
        ]
        lines.append("{build:9}{place:6}{framework:11}{workload:12} ".format(**result) + ", ".join(cells))
    return "\n".join(lines)
