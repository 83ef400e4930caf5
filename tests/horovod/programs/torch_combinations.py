"""Runs random programs on any number of ranks: `torch_combinations.py FIRST_SEED COUNT`. Each rank is its own judge.

From three ranks on, every other program runs in a process set without rank 0, which trains alone meanwhile.
"""

import gc
import json
import sys
from pathlib import Path

import horovod.torch as hvd

sys.path.append(str(Path(__file__).parents[1]))


def main(first, count):
    from torch_cases.combinations import Program

    from oracle.judge import differences

    hvd.init(process_sets="dynamic")
    others = hvd.add_process_set(range(1, hvd.size())) if hvd.size() > 2 else None
    Program(0, None, [0]).run()  # imports the rest of PyTorch
    gc.collect()
    gc.freeze()  # or the collections in join() would take most of the time
    failures = {}
    for seed in range(first, first + count):
        process_set = others if others and seed % 2 else hvd.global_process_set
        members = process_set.ranks if process_set.included() else [hvd.rank()]
        try:
            got = Program(seed, hvd, members, process_set).run()
        except RuntimeError as error:
            raise RuntimeError(f"seed {seed}: {error}") from error
        if found := list(differences(got, Program(seed, None, members).run(), 1e-6)):
            failures[seed] = found[0]
    hvd.barrier()
    print(json.dumps({"programs": count, "failures": failures}) + "\n", end="", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
