"""The oracle's PyTorch cases on the device's tensors. Each rank also plays the plain process, on the same device."""

import importlib
import sys
from pathlib import Path

from checks.programs.evidence import collecting
from checks.programs.framework import connect, load

TESTS = Path(__file__).resolve().parents[3] / "tests" / "horovod"
# Parts of names. Some layouts and fused optimizers are for CPUs only, a new thread lacks the default device, on GPUs
# Adasum averages within a host, process sets need a launch of their own, and compiling takes long.
LEFT_OUT = ("broadcasts", "optimizer-fused", "thread", "adasum", "process_set", "compiled")


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        connect(framework, evidence)
        import torch

        sys.path += [str(TESTS), str(TESTS / "programs")]
        declare, discover, judge, worker = (
            importlib.import_module(f"oracle.{name}") for name in ("declare", "discover", "judge", "worker")
        )
        hvd, folder, failures, passed = framework.hvd, Path(evidence.stem).parent, {}, 0
        torch.set_default_device(framework.tensor([0]).device)
        for name, case in discover.discover(TESTS / "programs" / "torch_cases").items():
            if case.expectation.ends_launch or any(part in f"{case.module}.{name}" for part in LEFT_OUT):
                continue
            evidence.stage(f"running {name}")
            function = getattr(importlib.import_module(f"torch_cases.{case.module}"), case.function)
            own = worker.attempt(function, declare.World(hvd, hvd.rank(), False, folder), *case.arguments)
            ranks = hvd.allgather_object(own, name="records")
            alone = declare.World(None, 0, False, folder)
            plain = None if case.expectation.stops else worker.attempt(function, alone, *case.arguments)
            try:
                judge.judge(case.expectation, ranks, plain)
                passed += 1
            except AssertionError as failure:
                failures[name] = str(failure)[-600:]
            evidence.record(trial={"passed": passed, "failures": failures, "on_gpu": torch.ones(1).is_cuda})


if __name__ == "__main__":
    main()
