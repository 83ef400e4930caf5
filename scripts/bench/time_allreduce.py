"""A rank of the compile-time benchmark: writes the milliseconds of each kind of allreduce to the file named."""

import json
import statistics
import sys
import time
from pathlib import Path

import horovod.torch as hvd
import torch

# The large size times the arithmetic, and the small one the coordination around it.
SIZES = {"8 MiB": (8 << 20, 20), "4 KiB": (4 << 10, 100)}
WARM_UP = 3


def milliseconds(dtype: torch.dtype, size: int, repeats: int) -> float:
    tensor = torch.empty(size // dtype.itemsize, dtype=dtype)
    times = []
    for _ in range(WARM_UP + repeats):
        tensor.fill_(hvd.rank())
        hvd.barrier()
        start = time.perf_counter()
        hvd.allreduce_(tensor, name=f"{dtype} {size}", op=hvd.Average)
        times.append(time.perf_counter() - start)
    if hvd.size() < 2 or not tensor.eq((hvd.size() - 1) / 2).all():
        sys.exit(f"{hvd.size()} ranks averaged their numbers to {tensor}")
    # The lowest tenth: below the waits for a core, and above the rare call that just catches a cycle.
    return 1000 * statistics.quantiles(times[WARM_UP:], n=10)[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    hvd.init()
    results = {
        f"{dtype} {label}": milliseconds(getattr(torch, dtype), size, repeats)
        for dtype in ("float32", "float16")
        for label, (size, repeats) in SIZES.items()
    }
    if hvd.rank() == 0:
        Path(sys.argv[1]).write_text(json.dumps(results))
