"""Two given nodes: their link, and the speed of each. `hvdkit verify --nodelist` compares many such pairs."""

from typing import Any

import reframe as rfm
from reframe.core.builtins import parameter, variable

from .base import FRAMEWORKS
from .judge.claims import Claims, Failed
from .judge.correctness import too_few_cores
from .judge.launch import Launch, Report, rank_and_host
from .judge.network import point, tcp_fallback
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
        environment: dict[str, Any] = {"HOROVOD_CYCLE_TIME": None}  # a long, tuned one would hide a slow link
        self.add_launch("node_pair", 2, **self.workload(), environment=environment)

    def claims(self, launches: list[Launch]) -> Claims:
        def measure() -> str:
            self.measurements = _measurements(launches[0], self.pair.split("+"))
            return f"bus bandwidth {self.measurements['bandwidth'] / 1e6:.3g} MB/s"

        return {"node-pair": measure}


def _measurements(launch: Launch, nodes: list[str]) -> dict[str, Any]:
    """The best of the repeats counts: other jobs slow some of them, but a fault slows all."""
    reports = launch.completed()
    by_size = [list(ranks) for ranks in zip(*(report["exchanges"] for report in reports), strict=True)]
    if wrong := [report for report in reports if not all(each["right"] for each in report["exchanges"])]:
        raise Failed(f"allreduce gave {rank_and_host(wrong[0])} wrong values")
    if fault := too_few_cores(launch) or tcp_fallback(launch, by_size[-1]):
        raise Failed(fault)
    speeds: dict[str, float] = {}
    for report in reports:
        node, speed = _slurms_name(report, nodes), launch.options["batch"] / min(report["alone"])
        speeds[node] = min(speed, speeds.get(node, speed))  # a node is as slow as its slowest rank
    best = max(exchange["bytes"] / min(exchange["seconds"]) for exchange in map(point, by_size))
    return {"bandwidth": best * 2 * (launch.ranks - 1) / launch.ranks, "speeds": speeds}


def _slurms_name(report: Report, nodes: list[str]) -> str:
    """The host's name comes first, because some launchers give all ranks the first node's variables."""
    names = (report["host"], report["host"].partition(".")[0], report.get("slurm_node"))
    return str(next((name for name in names if name in nodes), report["host"]))
