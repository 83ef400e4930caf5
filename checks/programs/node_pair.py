"""On two nodes: times each rank's training step with no communication, and an allreduce with no computation."""

from __future__ import annotations

from .benchmark import make_trainer, time_steps
from .evidence import collecting
from .framework import connect, load
from .hardware import examined
from .sweep import fill_the_link, sum_over_ranks


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        connect(framework, evidence)
        with examined(framework, evidence):
            step, repeats = make_trainer(framework, evidence).alone(), evidence.options["repeats"]
            evidence.record(alone=time_steps(step, evidence, repeats, lambda: sum_over_ranks(framework, 0)))
            evidence.record(exchanges=fill_the_link(framework, evidence))


if __name__ == "__main__":
    main()
