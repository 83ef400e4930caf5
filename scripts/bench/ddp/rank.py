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
from workloads import ALLREDUCE_BYTES, MODELS, ONLY_TENSORFLOW, PACKAGES, PERCEPTRONS, PYTORCH_MODELS, WAITING

Call = Callable[[], object]
STEPS = [*MODELS, *PERCEPTRONS, *PYTORCH_MODELS, *ONLY_TENSORFLOW]
BLOCK_SECONDS = 0.02  # short turns, so that the contenders meet the same disturbances
WAIT_SECONDS = 1.0
WAIT_ROUNDS = 1


class Rank:
    workload_seconds = 2  # quick workloads get further rounds, to fill this time

    def __init__(self, framework: str, hosts: list[str]) -> None:
        self.framework: Any = importlib.import_module(f"with_{framework}")
        self.mpi = RawMPI(self.framework.hvd.mpi_ops._basics.MPI_LIB_CTYPES)
        self.framework.connect_peer(self.mpi.rank, hosts)
        self.framework.hvd.init()
        self.spins = not self.mpi.library.horovod_event_loop_enabled() & 1
        if self.spins:
            self.framework.hvd.shutdown()

    @contextlib.contextmanager
    def turn_of(self, contender: str) -> Iterator[None]:
        """With fixed cycles Horovod runs only in its own turns, or its background thread would slow the others."""
        restarts = self.spins and contender == "horovod"
        if restarts:
            self.framework.hvd.init()
        yield
        if restarts:
            self.mpi.barrier()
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
                return dict(self.framework.training_steps(workload))
            if workload == WAITING:
                return dict(self.framework.allreduces(1024))
            length = ALLREDUCE_BYTES[workload] // 4
            return {**self.framework.allreduces(length), "mpi": self.mpi.allreduce_of(length)}

    def samples(self, workload: str, rounds: int) -> dict[str, list[float]]:
        contenders = self.contenders(workload)
        seconds = {}
        for name, call in contenders.items():
            with self.turn_of(name):
                self.seconds_per_call(call, 2)  # traces graphs, and lets DDP arrange its buckets
                seconds[name] = self.seconds_per_call(call, 1)
        calls = {name: math.ceil(BLOCK_SECONDS / each) for name, each in seconds.items()}
        rounds = max(rounds, int(self.workload_seconds / sum(calls[name] * seconds[name] for name in calls)))
        # A quick call gains from warm caches. After a restart, the guard looks at the second step.
        warm_ups = 2 if self.spins else int(max(calls.values()) > 1)
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(WAIT_ROUNDS if workload == WAITING else rounds):
            for name in order:
                with self.turn_of(name):
                    call = contenders[name]
                    for _ in range(warm_ups):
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
    rank.framework.hvd.shutdown()
    rank.mpi.finalize()


if __name__ == "__main__":
    main()
