"""Times allreduce, checking the values of every result."""

from __future__ import annotations

import time
from typing import Any

from . import host
from .evidence import Evidence
from .framework import Framework

SLOW_SECONDS = 0.5  # the sweep stops at a message that takes this long: larger ones would only add minutes
# History follows the best time of this size. Five repeats would all fit into one burst of other jobs' traffic.
FOLLOWED_SIZE, FOLLOWED_REPEATS = 1 << 20, 100
QUICK_SECONDS = 0.03  # a link on which the size before took longer is spared those repeats
FILLING_SECONDS = 0.1  # a message that takes this long has filled the link
LARGEST_MESSAGE = {"cpu": 16 << 20, "gpu": 1 << 30}
MEMORY_PER_BYTE = 10  # timing a message holds about six tensors of its size, too many for a small GPU or a MIG slice


def time_allreduce(framework: Framework, evidence: Evidence, size: int, repeats: int) -> dict[str, Any]:
    hvd = framework.hvd
    ramp = framework.ramp(size // 4)
    # Small whole numbers, so that the sum is exact in any order.
    mine = ramp + hvd.rank() % 8
    expected = ramp * hvd.size() + sum(rank % 8 for rank in range(hvd.size()))
    seconds, right = [], True
    before = host.tcp_bytes_received()
    for _ in range(1 + repeats):
        evidence.stage(f"timing an allreduce of {size} bytes")
        sum_over_ranks(framework, 0)  # start together
        start = time.perf_counter()
        result = hvd.allreduce(mine, op=hvd.Sum, name=f"sweep{size}")
        framework.values(result[:1])  # waits for the GPU
        seconds.append(time.perf_counter() - start)
        right &= framework.equal(result, expected)
    over_tcp = (host.tcp_bytes_received() - before) / len(seconds)
    return {"bytes": size, "seconds": seconds[1:], "right": right, "tcp_bytes": over_tcp}


def sweep(framework: Framework, evidence: Evidence) -> list[dict[str, Any]]:
    points, size, seconds = [], 1024, 0.0
    while size <= 1024 * evidence.options["sweep_kib"]:
        repeats = FOLLOWED_REPEATS if size == FOLLOWED_SIZE and seconds < QUICK_SECONDS else 5
        points.append(time_allreduce(framework, evidence, size, repeats))
        if (seconds := _agreed_seconds(framework, points[-1])) > SLOW_SECONDS:
            break
        size *= 4
    return points


def fill_the_link(framework: Framework, evidence: Evidence) -> list[dict[str, Any]]:
    """Only a large message fills a fast link, but on a busy one only some of many small ones pass undisturbed."""
    exchanges, size = [time_allreduce(framework, evidence, FOLLOWED_SIZE, repeats=5)], 16 << 20
    if _agreed_seconds(framework, exchanges[-1]) < FILLING_SECONDS:
        exchanges.append(time_allreduce(framework, evidence, FOLLOWED_SIZE, repeats=200))
    largest = LARGEST_MESSAGE[evidence.options["device"]]
    memories = [gpu["memory"] for gpu in host.gpu_devices()] if evidence.options["device"] == "gpu" else []
    while size <= largest and _agreed_seconds(framework, exchanges[-1]) < FILLING_SECONDS:
        if sum_over_ranks(framework, float(any(memory < size * MEMORY_PER_BYTE for memory in memories))):
            break
        exchanges.append(time_allreduce(framework, evidence, size, repeats=10))
        size *= 4
    return exchanges


def _agreed_seconds(framework: Framework, timing: dict[str, Any]) -> float:
    """The same on all ranks, which must decide alike."""
    return sum_over_ranks(framework, min(timing["seconds"])) / int(framework.hvd.size())


def sum_over_ranks(framework: Framework, value: float) -> float:
    """Also serves as a barrier, since it waits for all ranks."""
    hvd = framework.hvd
    return float(framework.values(hvd.allreduce(framework.tensor([value]), op=hvd.Sum, name="total"))[0])
