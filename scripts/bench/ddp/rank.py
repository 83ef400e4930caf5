"""One rank: `rank.py FRAMEWORK HOSTS ROUNDS BUSY OUTPUT WORKLOAD...`. Writes each contender's samples."""

import contextlib
import importlib
import importlib.util
import json
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from raw_mpi import RawMPI
from workloads import ALLREDUCE_BYTES, MODELS, ONLY_TENSORFLOW, PACKAGES, PYTORCH_MODELS, WAITING

Call = Callable[[], object]
STEPS = [*MODELS, *PYTORCH_MODELS, *ONLY_TENSORFLOW]
STEP_BLOCK_SECONDS = 0.25
ALLREDUCE_BLOCK_SECONDS = 0.05
WAIT_SECONDS = 1.0
WAIT_ROUNDS = 2


class Rank:
    def __init__(self, framework: str, hosts: list[str]) -> None:
        self.framework: Any = importlib.import_module(f"with_{framework}")
        self.mpi = RawMPI(self.framework.hvd.mpi_ops._basics.MPI_LIB_CTYPES)
        self.framework.connect_peer(self.mpi.rank, hosts)

    @contextlib.contextmanager
    def turn_of(self, contender: str) -> Iterator[None]:
        """Horovod runs only in its own turns, or its background thread would slow the others."""
        if contender == "horovod":
            self.framework.hvd.init()
        yield
        self.mpi.barrier()
        if contender == "horovod":
            self.framework.hvd.shutdown()

    def seconds_per_call(self, call: Call, calls: int) -> float:
        self.mpi.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return self.mpi.mean((time.perf_counter() - start) / calls)

    def share_while_waiting(self, call: Call) -> float:
        """Rank 0's share of its core, while rank 1 computes before it comes to an allreduce."""
        self.mpi.barrier()
        start, cpu_start = time.perf_counter(), time.process_time()
        while self.mpi.rank == 1 and time.perf_counter() < start + WAIT_SECONDS:
            pass
        call()
        return (time.process_time() - cpu_start) / (time.perf_counter() - start)

    def contenders(self, workload: str) -> dict[str, Call]:
        with self.turn_of("horovod"):
            if workload in STEPS:
                steps = self.framework.training_steps(workload)
                return {**steps, "lockstep": lambda: (steps["unconnected"](), self.mpi.barrier())}
            if workload == WAITING:
                return dict(self.framework.allreduces(1024))
            length = ALLREDUCE_BYTES[workload] // 4
            return {**self.framework.allreduces(length), "mpi": self.mpi.allreduce_of(length)}

    def samples(self, workload: str, rounds: int) -> dict[str, list[float]]:
        contenders = self.contenders(workload)
        block_seconds = STEP_BLOCK_SECONDS if workload in STEPS else ALLREDUCE_BLOCK_SECONDS
        calls = {}
        for name, call in contenders.items():
            with self.turn_of(name):
                self.seconds_per_call(call, 2)  # traces graphs, and lets DDP arrange its buckets
                calls[name] = math.ceil(block_seconds / self.seconds_per_call(call, 1))
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(WAIT_ROUNDS if workload == WAITING else rounds):
            for name in order:
                with self.turn_of(name):
                    call = contenders[name]
                    for _ in range(2 if name == "horovod" else 1):  # refills caches; the guard looks at a second step
                        call()
                    waits = workload == WAITING
                    samples[name].append(
                        self.share_while_waiting(call) if waits else self.seconds_per_call(call, calls[name])
                    )
            order.append(order.pop(0))
        return samples


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """They share this rank's core, as data loaders do, and end with the rank."""
    program = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
    processes = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(count)]
    yield
    for process in processes:
        process.kill()


def main() -> None:
    framework, hosts, rounds, busy, output, *workloads = sys.argv[1:]
    rank = Rank(framework, hosts.split(","))
    workloads = [each for each in workloads if importlib.util.find_spec(PACKAGES.get(each, "sys"))]
    with busy_processes(int(busy)):
        samples = {workload: rank.samples(workload, int(rounds)) for workload in workloads}
    if rank.mpi.rank == 0:
        Path(output).write_text(json.dumps(samples))
    rank.mpi.finalize()


if __name__ == "__main__":
    main()
