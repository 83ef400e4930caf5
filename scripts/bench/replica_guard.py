"""A rank of the replica guard's benchmark. Exits 1 if the guard takes 1% of a run or more.

Two runs differ by more than the guard costs, so this times the checks inside one. It runs 100 steps, where their share
is largest: two checks, and one more in each further 100.
"""

import json
import sys
import time
from typing import Any
from unittest import mock

import horovod.torch as hvd
import torch
from horovod.torch._optim import guard

STEPS = 100
TARGET_PERCENT = 1
# Layers and their width. A small batch is the hard case, since a check's cost depends only on the parameters.
MODELS = {"0.5 million parameters": (8, 256), "8 million parameters": (8, 1024)}
BATCH = 32


def percent_in_checks(layers: int, width: int) -> float:
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(layers)))
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), 0.01), model.named_parameters())
    rows = torch.randn(BATCH, width) + hvd.rank()
    compare_weights, checks = guard.Guard.compare_weights, []

    def timed(*arguments: Any) -> None:
        start = time.perf_counter()
        compare_weights(*arguments)
        checks.append(time.perf_counter() - start)

    hvd.barrier()
    start = time.perf_counter()
    with mock.patch.object(guard.Guard, "compare_weights", timed):
        for _ in range(STEPS):
            optimizer.zero_grad()
            model(rows).square().mean().backward()
            optimizer.step()
    if len(checks) != 2:
        sys.exit(f"The guard looked {len(checks)} times, not twice. Is HOROVOD_CHECK_REPLICAS set?")
    return round(100 * sum(checks) / (time.perf_counter() - start), 2)


if __name__ == "__main__":
    torch.set_num_threads(1)
    hvd.init()
    percents = {name: percent_in_checks(*size) for name, size in MODELS.items()}
    if hvd.rank() == 0:
        print(json.dumps({"steps": STEPS, "percent_in_checks": percents, "target": TARGET_PERCENT}))
        sys.exit(max(percents.values()) >= TARGET_PERCENT)
