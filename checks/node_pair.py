"""Two given nodes: their link, and the speed of each. `hvdkit verify --nodelist` compares many such pairs."""

from typing import Any

import reframe as rfm
from reframe.core.builtins import parameter, variable

from .base import FRAMEWORKS
from .judge.claims import Claims, Failed
from .judge.correctness import too_few_cores
from .judge.launch import Launch, node_names, rank_and_host
from .judge.network import tcp_fallback
from .scaling import Benchmark


@rfm.simple_test
class HorovodNodePair(Benchmark):
    descr = "Two nodes"
    #: Slurm's names of the two nodes, as in `node1+node2`.
    pair = variable(str, value="", loggable=True)

    framework = parameter(FRAMEWORKS)
    tags = {"nodes"}
    claim_names = ("node-pair",)
    time_limit = "10m"

    def plan_launches(self) -> None:
        if not self.pair:
            self.skip_all("it runs only on nodes that are named, as with `-S pair=node1+node2`")
        # If a node dies, the job must end, not wait for that node to come back.
        self.job.options += [f"--nodelist={self.pair.replace('+', ',')}", "--no-requeue"]
        self.add_launch_that_examines_nodes("node_pair", 2, **self.workload())

    def claims(self, launches: list[Launch]) -> Claims:
        def measure() -> str:
            self.measurements = _measurements(launches[0], self.pair.split("+"))
            return f"bus bandwidth {self.measurements['bandwidth'] / 1e6:.3g} MB/s"

        return {"node-pair": measure}


def _measurements(launch: Launch, nodes: list[str]) -> dict[str, Any]:
    reports = launch.completed()
    if wrong := [report for report in reports if not all(each["right"] for each in report["exchanges"])]:
        raise Failed(f"allreduce gave {rank_and_host(wrong[0])} wrong values")
    if fault := too_few_cores(launch) or tcp_fallback(launch, launch.exchanges[-1]):
        raise Failed(fault)
    speeds: dict[str, float] = {}
    for report in reports:
        node = next((name for name in node_names(report) if name in nodes), report["host"])
        speed = launch.options["batch"] / min(report["alone"])
        speeds[node] = min(speed, speeds.get(node, speed))  # a node is as slow as its slowest rank
    return {"bandwidth": launch.best_bandwidth, "speeds": speeds}
