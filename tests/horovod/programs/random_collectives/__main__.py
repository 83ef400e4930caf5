"""Usage: random_collectives torch|tensorflow FIRST_SEED COUNT, on 1 to 3 ranks. PyTorch uses a GPU if there is one.

Runs random programs of collectives, and compares each rank's results and gradients with those of one process.
"""

import collections
import faulthandler
import importlib
import json
import os
import sys
import traceback

import numpy as np
import one_process
import programs

HUNG_AFTER_SECONDS = 120
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5, "complex64": 1e-5}  # of a tensor's largest value

framework = importlib.import_module(f"with_{sys.argv[1]}")
hvd = framework.hvd


def options_of(step):
    options = {"process_set": process_sets.get(step.members, hvd.global_process_set)}
    if step.kind in ("allreduce", "reducescatter"):
        options |= {"op": getattr(hvd, step.op), "prescale_factor": step.prescale, "postscale_factor": step.postscale}
    if step.kind == "broadcast":
        options["root_rank"] = step.root
    if step.splits:
        options["splits"] = step.splits[rank]
    return options


def weights_of(round, places):
    """For each result, the numbers that weigh its elements in the loss, over and over. None stands for ones."""

    def weights(owner, tensor):
        generator = np.random.default_rng([owner, tensor, round.inputs[owner][tensor].size])
        return programs.values(generator, [17], round.dtypes[tensor]) if generator.random() < 0.7 else None

    return [weights(*place) for place in places] if round.differentiated else None


def on_this_rank(round):
    def chain(tensors):
        for step in round.steps:
            if rank in step.members:
                tensors = framework.collective(step, tensors, options_of(step))
        return tensors

    weights = weights_of(round, [(rank, at) for at in range(len(round.dtypes))])
    return framework.evaluate(chain, round.inputs[rank], weights, round.dtypes, round.tracing)


def in_one_process(round):
    count = len(round.dtypes)
    places = [(owner, at) for owner in round.active for at in range(count)]

    def chain(flat):
        tensors = {owner: flat[position * count :][:count] for position, owner in enumerate(round.active)}
        results = one_process.run(framework, round, tensors)
        return [results[owner][at] for owner, at in places]

    both = framework.evaluate(chain, [round.inputs[owner][at] for owner, at in places], weights_of(round, places))
    return [part[round.active.index(rank) * count :][:count] for part in both]


def differences(round):
    for what, ours, theirs in zip(["result", "gradient"], on_this_rank(round), in_one_process(round), strict=True):
        for at, pair in enumerate(zip(ours, theirs, strict=True)):
            (dtype, got), (_, want) = map(framework.describe, pair)
            tolerance = TOLERANCES.get(dtype, 1e-12) * np.abs(want).max(initial=4)
            if dtype != round.dtypes[at] or got.shape != want.shape or not np.allclose(got, want, 0, tolerance):
                yield f"{what} {at} of {round}\nis {dtype} {got.shape} {got!r:.400}\nnot {want.shape} {want!r:.400}"


def must_be_refused(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        if "join" in str(error):
            return
        raise
    raise AssertionError("what has no meaning after join() was accepted")


def run(rounds):
    found = []
    for round in rounds:
        if rank in round.active and round.refused:
            must_be_refused(on_this_rank, round)
        elif rank in round.active:
            found += differences(round)
    if rounds[-1].refused and rank not in rounds[-1].active:
        must_be_refused(hvd.join)
    elif len(rounds[-1].active) < size:
        hvd.join()
    return found


def features(round):
    for step in round.steps:
        yield "refused" if round.refused else step.kind + " gradient" * round.differentiated
        yield from [step.op] + ["process set"] * (len(step.members) < size) + ["join"] * (len(round.active) < size)


size = int(os.environ.get("HOROVOD_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE", 1))
process_sets = {members: hvd.ProcessSet(members) for members in programs.PROCESS_SETS[size]}
hvd.init(process_sets=list(process_sets.values()))
rank = hvd.rank()
assert hvd.size() == size
if str(framework.device()).startswith("cuda"):  # a rank that joins answers on the GPU that it last sent from
    hvd.allreduce(framework.torch.ones(1, device=framework.device()))
wrong, seen = [], collections.Counter()
for seed in range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])):
    faulthandler.dump_traceback_later(HUNG_AFTER_SECONDS, exit=True)
    rounds = programs.draw(seed, size)
    seen.update(feature for round in rounds for feature in features(round))
    try:
        found = run(rounds)
    except Exception:
        print(f"seed {seed}, rank {rank}: {rounds}\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        os._exit(1)  # the ranks are out of step
    if found:
        wrong.append(seed)
        print(f"seed {seed}, rank {rank}: {found[0]}", file=sys.stderr, flush=True)
# No rank may end, which shuts Horovod down, while the others still work in a process set.
hvd.join()
sys.stdout.write(json.dumps({"rank": rank, "device": str(framework.device()), "wrong": wrong, "seen": seen}) + "\n")
sys.exit(bool(wrong))
