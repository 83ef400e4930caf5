"""Throughput and scaling efficiency, from the synthetic benchmark and from tf_cnn_benchmarks.

All node counts run one after another in one allocation, so that they are compared on the same nodes and load.
"""

import math
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
import reframe.utility.typecheck as typ
from reframe.core.builtins import parameter, run_after, run_before, variable

from .base import FRAMEWORKS, HorovodCheck, Unset
from .judge import scaling
from .judge.causes import causes, speeds_below
from .judge.claims import Claims
from .judge.launch import Launch

# How many training steps make one timed repeat, and how many untimed steps come first.
STEP_COUNTS = {"cpu": {"steps": 1, "warmup": 2}, "gpu": {"steps": 20, "warmup": 10}}
# On CPUs the batch size grows with the rank's cores. A step then stays short on few cores, and is not dominated by
# communication on many.
FULL_BATCH, BATCH_PER_CORE = 64, 4
ALL_MEASUREMENTS = ["alone", "exchange", "together"]  # programs/benchmark.py explains them


class Benchmark(HorovodCheck):
    #: `paced` sleeps in place of computing: it tests the network and the checks, not the speed of training.
    model = variable(typ.Str[r"resnet50|vgg16|paced"], value="resnet50")
    batch = variable(int, Unset, value=None)
    steps = variable(int, Unset, value=None)
    #: How many timings each launch of the synthetic benchmark takes.
    repeats = variable(int, value=5)
    #: Multiplies `steps`. hvdkit raises it to measure again when a result was too noisy to judge.
    longer = variable(int, value=1)

    exclusive_access = True

    def workload(self) -> dict[str, Any]:
        default_batch = (
            FULL_BATCH if self.device == "gpu" else min(FULL_BATCH, BATCH_PER_CORE * (self.cores_per_rank or 2))
        )
        sizes = STEP_COUNTS[self.device] | {"steps": (self.steps or STEP_COUNTS[self.device]["steps"]) * self.longer}
        return sizes | {"batch": self.batch or default_batch, "model": self.model, "repeats": self.repeats}


class Scaling(Benchmark):
    min_efficiency = variable(float, value=0.75)
    #: How many times the benchmark is launched for each node count.
    rounds = variable(int, value=1)

    @run_after("init")
    def refuse_an_impossible_threshold(self) -> None:
        if not 0 <= self.min_efficiency < math.inf:  # nothing is below nan, so every efficiency would pass
            raise ValueError("min_efficiency must be a number, such as 0.75")

    def series_names(self) -> dict[str, str]:
        workload = f"{self.model}, batch {self.workload()['batch']}, {self.device}"
        return {"benchmark": self.claim_names[0], "framework": self.framework, "workload": workload}

    def verdict_details(self) -> dict[str, Any]:
        """A benchmark that crashes leaves no measurements to say what it ran."""
        return {"workload": ", ".join(self.series_names().values())}

    def record_points(self, runs: list[scaling.Throughput], diagnostic_launch: Launch | None) -> list[dict[str, Any]]:
        points = scaling.points(runs)
        self.measurements = {
            **self.series_names(),
            "points": points,
            "causes": causes(diagnostic_launch) if diagnostic_launch else [],
            "slow_nodes": speeds_below(diagnostic_launch, min(0.9, self.min_efficiency)) if diagnostic_launch else {},
        }
        return points

    @run_before("performance")
    def report_the_points(self) -> None:
        for point in self.measurements.get("points", []):
            figures = {"throughput": (scaling.quartiles(point["samples"])[1], "images/s")}
            figures["efficiency"] = (100 * point["efficiency"], "%")
            for name, (value, unit) in figures.items():
                self.perf_variables[f"{name}_{point['nodes']}"] = sn.make_performance_function(sn.defer(value), unit)


@rfm.simple_test
class HorovodSynthetic(Scaling):
    descr = "Scaling of a synthetic ResNet-50 or VGG-16 benchmark that needs no download"
    framework = parameter(FRAMEWORKS)
    tags = {"horovod", "scaling", "synthetic"}
    claim_names = ("synthetic", "synthetic-scaling")

    def plan_launches(self) -> None:
        if not self.nodes:
            self.skip_all("no node counts were given, such as `--nodes 1,2` (in ReFrame, `-S nodes=1,2`)")
        counts = sorted(set(self.nodes)) * self.rounds
        for nodes in counts[:-1]:
            self.add_launch("benchmark", nodes, **self.workload(), measure=["together"])
        self.add_launch("benchmark", counts[-1], **self.workload(), measure=ALL_MEASUREMENTS)

    def claims(self, launches: list[Launch]) -> Claims:
        def points() -> list[dict[str, Any]]:
            return self.record_points([scaling.Throughput.of(launch) for launch in launches], launches[-1])

        return {
            "synthetic": lambda: f"{self.model}: {scaling.throughput(points())}",
            "synthetic-scaling": lambda: scaling.efficiency(points(), self.min_efficiency, launches[-1]),
        }


@rfm.simple_test
class HorovodTfCnnBenchmarks(Scaling):
    descr = "Scaling of tf_cnn_benchmarks, unchanged"
    #: A checkout of tensorflow/benchmarks that the compute nodes can read.
    benchmarks = variable(str, value="")

    framework = parameter(["tensorflow"])
    tags = {"horovod", "scaling", "tf_cnn_benchmarks"}
    claim_names = ("tf_cnn_benchmarks", "tf_cnn_benchmarks-scaling")
    rounds = 3  # each launch of tf_cnn_benchmarks gives only one measurement

    def plan_launches(self) -> None:
        places = (Path(self.benchmarks, part, "tf_cnn_benchmarks.py") for part in ("scripts/tf_cnn_benchmarks", ""))
        program = next((place for place in places if self.benchmarks and place.is_file()), None)
        if program is None:
            self.skip_all(
                "tf_cnn_benchmarks was not found: give a checkout or git URL of tensorflow/benchmarks with "
                "`--benchmarks` (in ReFrame, a checkout with `-S benchmarks=DIR`)"
            )
        if self.model == "paced":
            self.skip_all("tf_cnn_benchmarks has no paced model")
        counts = sorted(set(self.nodes)) or [self.nodes_for_two_ranks(self.device)]
        for nodes in counts * (self.rounds if len(counts) > 1 else 1):
            self.add_launch("tf_cnn", nodes, script=str(program), arguments=self.arguments())
        if len(counts) > 1:  # only the synthetic benchmark measures what can explain a poor efficiency
            self.add_launch("benchmark", counts[-1], **self.workload() | {"repeats": 3}, measure=ALL_MEASUREMENTS)

    def arguments(self) -> list[str]:
        sizes = self.workload()
        flags = {
            "variable_update": "horovod",
            "model": self.model,
            "batch_size": sizes["batch"],
            "num_batches": sizes["steps"] * self.repeats,
            "num_warmup_batches": sizes["warmup"],
        }
        if self.device == "cpu":
            flags |= {"data_format": "NHWC"} | dict.fromkeys(
                ("device", "local_parameter_device", "horovod_device"), "cpu"
            )
        return [f"--{name}={value}" for name, value in flags.items()]

    def claims(self, launches: list[Launch]) -> Claims:
        runs = [launch for launch in launches if "script" in launch.options]

        def points() -> list[dict[str, Any]]:
            return self.record_points(
                [scaling.printed_by_tf_cnn(run) for run in runs], launches[-1] if runs != launches else None
            )

        return {
            "tf_cnn_benchmarks": lambda: f"{self.model}: {scaling.throughput(points())}",
            "tf_cnn_benchmarks-scaling": lambda: scaling.efficiency(points(), self.min_efficiency, launches[-1]),
        }
