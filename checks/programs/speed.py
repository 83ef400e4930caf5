"""A trial's speed. The search inside the job and the judge outside it must agree on this."""

from __future__ import annotations

from statistics import median
from typing import Any

WORTHWHILE = 1.03  # a smaller gain is within the noise, and doesn't pay for one more variable


def images_a_second(reports: list[dict[str, Any]], batch: int) -> float:
    """Connected ranks go at the pace of the slowest; unconnected ones add up."""
    if all("alone" in report for report in reports):
        return float(sum(batch / median(report["alone"]) for report in reports))
    steps = [max(repeat) for repeat in zip(*(report["together"] for report in reports))]
    return float(len(reports) * batch / median(steps))
