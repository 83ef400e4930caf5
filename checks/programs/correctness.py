"""All that one launch can establish: the extension, the ranks, five collectives, training and the allreduce sweep."""

from __future__ import annotations

from typing import Any

from .evidence import Evidence, collecting
from .framework import Framework, connect, load
from .sweep import sweep


def collectives(framework: Framework, evidence: Evidence) -> dict[str, Any]:
    hvd, tensor = framework.hvd, framework.tensor
    rank, size = hvd.rank(), hvd.size()
    ranks, mark = range(size), rank % 8 + 1  # sums of marks stay exact in 32-bit floats
    marks = sum(other % 8 + 1 for other in ranks)
    cases = {
        "allreduce": (lambda: hvd.allreduce(tensor([mark, -2 * mark]), op=hvd.Sum), [marks, -2 * marks]),
        "allgather": (
            lambda: hvd.allgather(tensor([rank] * (1 + rank % 2))),
            [other for other in ranks for _ in range(1 + other % 2)],
        ),
        "broadcast": (lambda: hvd.broadcast(tensor([rank, 7]), root_rank=size - 1), [size - 1, 7]),
        "alltoall": (lambda: hvd.alltoall(tensor([[rank, to] for to in ranks])), [[other, rank] for other in ranks]),
        "reducescatter": (
            lambda: hvd.reducescatter(tensor([mark * (to % 5 + 1) for to in ranks]), op=hvd.Sum),
            [marks * (rank % 5 + 1)],
        ),
    }
    seen = {}
    for name, (run, expected) in cases.items():
        evidence.stage(f"running {name}")
        result = run()  # type: ignore[no-untyped-call]
        got = framework.values(result)
        wrong = None if got == expected else f"{got!s:.60} in place of {expected!s:.60}"
        seen[name] = {"wrong": wrong, "on_gpu": framework.on_gpu(result)}
    return seen


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        connect(framework, evidence)
        evidence.record(collectives=collectives(framework, evidence))
        evidence.stage("training")
        losses, weights = framework.fit(seed=framework.hvd.rank() + 1)
        evidence.record(training={"losses": losses, "weights": weights})
        evidence.record(sweep=sweep(framework, evidence))


if __name__ == "__main__":
    main()
