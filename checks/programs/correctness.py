"""In one launch: loads the extension, joins the ranks, runs five collectives, trains, and times allreduce."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .evidence import Evidence, collecting, shortened
from .framework import Framework, connect, load
from .hardware import examined
from .sweep import fill_the_link, sweep

if TYPE_CHECKING:
    Cases = dict[str, tuple[Callable[[], Any], list[Any]]]  # by name: the collective, and the values it must give

ODD_LENGTHS = (4913, 20_001, 1_048_577)


def float32_cases(framework: Framework) -> Cases:
    hvd, tensor = framework.hvd, framework.tensor
    rank, size = hvd.rank(), hvd.size()
    ranks, own_value = range(size), rank % 8 + 1  # small, so that sums are exact in 32-bit floats
    total = sum(other % 8 + 1 for other in ranks)
    return {
        "allreduce": (lambda: hvd.allreduce(tensor([own_value, -2 * own_value]), op=hvd.Sum), [total, -2 * total]),
        "allgather": (
            lambda: hvd.allgather(tensor([rank] * (1 + rank % 2))),
            [other for other in ranks for _ in range(1 + other % 2)],
        ),
        "broadcast": (lambda: hvd.broadcast(tensor([rank, 7]), root_rank=size - 1), [size - 1, 7]),
        "alltoall": (lambda: hvd.alltoall(tensor([[rank, to] for to in ranks])), [[other, rank] for other in ranks]),
        "reducescatter": (
            lambda: hvd.reducescatter(tensor([own_value * (to % 5 + 1) for to in ranks]), op=hvd.Sum),
            [total * (rank % 5 + 1)],
        ),
    }


def bfloat16_cases(framework: Framework) -> Cases:
    """bfloat16 counts exactly only to 256, so each sum has two terms, however many ranks there are."""

    def tensor(values: list[Any]) -> Any:
        return framework.cast(framework.tensor(values), "bfloat16")

    hvd = framework.hvd
    rank, size = hvd.rank(), hvd.size()
    ranks = range(size)
    values = [(other % 64 + 1) * 2**16 for other in ranks]  # too large for float16
    own = values[rank]
    terms = [own * [rank, (rank + 1) % size].count(place) for place in ranks]
    sums = [values[place] + values[place - 1] for place in ranks]
    scaled = {"op": hvd.Sum, "prescale_factor": 4.0, "postscale_factor": 0.5}  # on GPUs, Horovod's own kernels
    return {
        "allreduce": (lambda: hvd.allreduce(tensor(terms), **scaled), [2 * total for total in sums]),
        "grouped allreduce": (
            lambda: hvd.grouped_allreduce([tensor(terms), tensor(terms)], **scaled)[1],
            [2 * total for total in sums],
        ),
        "allgather": (lambda: hvd.allgather(tensor([own])), values),
        "broadcast": (lambda: hvd.broadcast(tensor([own]), root_rank=size - 1), values[-1:]),
        "alltoall": (lambda: hvd.alltoall(tensor([[own, to] for to in values])), [[other, own] for other in values]),
        "reducescatter": (lambda: hvd.reducescatter(tensor(terms), op=hvd.Sum), [sums[rank]]),
    }


def odd_size_cases(framework: Framework, alone: Any) -> Cases:
    """Libraries cut tensors into blocks, and go wrong at the end. NCCL does so for an average over one rank."""
    hvd = framework.hvd

    def ends(**options: Any) -> Any:
        return sum(hvd.allreduce(framework.ramp(length) + 1, **options)[-2:] for length in ODD_LENGTHS)

    own = [sum(place % 7 + 1 for place in places) for places in zip(*((each - 2, each - 1) for each in ODD_LENGTHS))]
    cases: Cases = {"allreduce of odd sizes": (lambda: ends(op=hvd.Sum), [hvd.size() * value for value in own])}
    if alone.included():
        cases["an average over one rank"] = (lambda: ends(op=hvd.Average, process_set=alone), own)
    return cases


def collectives(framework: Framework, evidence: Evidence, alone: Any) -> dict[str, Any]:
    cases = float32_cases(framework) | odd_size_cases(framework, alone)
    if hasattr(framework.hvd.Compression, "bf16"):  # Horovod 0.28.1 and hvdkit's earlier builds lack the type
        cases.update({f"{name} in bfloat16": case for name, case in bfloat16_cases(framework).items()})
    return judged(framework, evidence, cases)


def judged(framework: Framework, evidence: Evidence, cases: Cases) -> dict[str, Any]:
    seen = {}
    for name, (run, expected) in cases.items():
        evidence.stage(f"running {name}")
        result = run()
        got = framework.values(result)
        wrong = None if got == expected else f"{shortened(str(got), 60)} in place of {shortened(str(expected), 60)}"
        seen[name] = {"wrong": wrong, "on_gpu": framework.on_gpu(result)}
    return seen


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        # Horovod refuses a set that is the whole job, and only the running ranks know how many they are.
        connect(framework, evidence, process_sets="dynamic")
        hvd = framework.hvd
        alone = hvd.add_process_set([0]) if hvd.size() > 1 else hvd.global_process_set
        with examined(framework, evidence):
            evidence.record(collectives=collectives(framework, evidence, alone))
            evidence.stage("training")
            losses, weights = framework.fit(seed=hvd.rank() + 1)
            evidence.record(training={"losses": losses, "weights": weights})
            evidence.record(sweep=sweep(framework, evidence))
            if evidence.options.get("examine_nodes") and evidence.options["nodes"] > 1:
                evidence.record(exchanges=fill_the_link(framework, evidence))
        if evidence.options.get("ddp"):
            from . import ddp

            evidence.stage("training with DistributedDataParallel")
            evidence.record(ddp=ddp.train(like=framework.tensor([0])))


if __name__ == "__main__":
    main()
