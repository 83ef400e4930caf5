"""Horovod loads, the ranks find each other, and their collectives and training give correct results."""

from statistics import median
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_before

from .base import FRAMEWORKS, HorovodCheck
from .judge import correctness, network
from .judge.claims import Claims
from .judge.launch import Launch


@rfm.simple_test
class HorovodCorrectness(HorovodCheck):
    descr = "Correctness of Horovod"
    framework = parameter(FRAMEWORKS)
    tags = {"horovod", "correctness"}
    time_limit = "15m"

    def launch_options(self, nodes: int) -> dict[str, Any]:
        return super().launch_options(nodes) | {"ddp": self.framework == "pytorch"}

    def plan_launches(self) -> None:
        # Tensors in host memory test MPI; HorovodGpu runs the same program with tensors on the GPU.
        nodes = self.nodes_for_two_ranks("cpu")
        if self.bandwidth and not self.gpus_per_node:
            self.add_launch_that_examines_nodes("correctness", nodes, device="cpu")
        else:  # a long, tuned cycle time would look like a slow network
            self.add_launch("correctness", nodes, device="cpu", environment={"HOROVOD_CYCLE_TIME": None})

    def claims(self, launches: list[Launch]) -> Claims:
        (launch,) = launches

        def sweep() -> str:
            found = network.allreduce_sweep(launch)
            self.measurements = network.measurements(launch)
            return found

        return {
            "extension": lambda: correctness.extension(launch, self.features, self.horovod_dir),
            "mpi-library": lambda: correctness.mpi_library(launch, self.mpi_library, self.mpi_version),
            "ranks": lambda: correctness.ranks(launch),
            "binding": lambda: correctness.binding(launch),
            "collectives": lambda: correctness.collectives(launch),
            "training": lambda: correctness.training(launch),
            "allreduce-sweep": sweep,
            "network": lambda: network.transport(launch),
            **({"ddp": lambda: correctness.ddp(launch)} if self.framework == "pytorch" else {}),
            "clean-exit": lambda: correctness.clean_exit(launch),
        }

    @run_before("performance")
    def report_the_sweep(self) -> None:
        if points := self.measurements.get("messages"):
            figures = {"latency": (median(points[0]["seconds"]) * 1e6, "us")}
            figures |= {f"bus_bandwidth_{point['bytes']}": (point["bus_bandwidth"] / 1e6, "MB/s") for point in points}
            self.perf_variables = {
                name: sn.make_performance_function(sn.defer(value), unit) for name, (value, unit) in figures.items()
            }
