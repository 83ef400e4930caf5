"""Sums through shared memory, in a job and in a process set. Each rank prints one line of JSON."""

import json
import os
from pathlib import Path

import horovod.torch as hvd
import torch

PIECE = 1 << 17  # float32s
LENGTHS = [0, 1, 2, 5, 4099, PIECE - 1, PIECE + 1, 20 * PIECE + 3, 7]  # the ring has 8 pieces


def values_of(rank, length, dtype):
    return (torch.arange(length) % 251 * (rank + 1) * 24).to(dtype)


def wrong_sums(process_set):
    wrong, ranks = [], process_set.ranks
    for dtype, op in [(torch.float32, hvd.Sum), (torch.float64, hvd.Average), (torch.int64, hvd.Sum)]:
        options = {"op": op, "process_set": process_set, "prescale_factor": 0.5 if op == hvd.Average else 1.0}
        inputs = [values_of(hvd.rank(), length, dtype) for length in LENGTHS]
        together = [hvd.allreduce_async(each, **options) for each in inputs]
        results = [hvd.synchronize(handle) for handle in together]
        for length, own, result in zip(LENGTHS, inputs, results, strict=True):
            want = sum(values_of(rank, length, dtype) for rank in ranks)
            want = want / (2 * len(ranks)) if op == hvd.Average else want
            if not (torch.allclose(result, want) and torch.allclose(hvd.allreduce_(own, **options), want)):
                wrong.append(f"{length} of {dtype} on {ranks}")
    return wrong


def rings():
    return Path("/proc/self/maps").read_text().count("memfd:horovod-")


def values():
    others = hvd.ProcessSet(range(1, int(os.environ["RANKS"])))
    hvd.init(process_sets=[others])
    wrong = wrong_sums(hvd.global_process_set) + (wrong_sums(others) if others.included() else [])
    hvd.barrier()
    return {"rank": hvd.rank(), "wrong": wrong, "rings": rings()}


if __name__ == "__main__":
    print(json.dumps(values()) + "\n", end="", flush=True)
