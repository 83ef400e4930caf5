"""What the kit claims of each launch, beyond what the judges in checks/ decide."""

import operator
import re
from collections import defaultdict
from statistics import median
from typing import Any

from checks.judge import correctness, gpu, network
from checks.judge.claims import Claims, Failed, Skipped, counted, decide
from checks.judge.launch import Launch, rank_and_host

from .results import FAILED, NOT_RUN, PASSED, Stage

# What NCCL logs of each call, with NCCL_DEBUG_SUBSYS=COLL. The types are numbered as in nccl.h.
_NCCL_CALL = re.compile(r"NCCL INFO (\w+): opCount .* datatype (\d+) .*\[nranks=(\d+)\]")
_NCCL_TYPES = {"7": "float32", "9": "bfloat16"}
_RESULTS = {"pass": PASSED, "fail": FAILED, "skip": NOT_RUN}
_ON_DEVICE = ("comparison", "trial")  # the records that say where their tensors were
_ROUNDING = 1e-3  # how far Horovod's weights may be from DDP's, as a share of the way that training moved them


def record(stage: Stage, claims: Claims) -> str:
    return keep(stage, decide(claims))


def keep(stage: Stage, verdicts: list[dict[str, Any]]) -> str:
    """Keeps each verdict in the stage, which fails if one of them does."""
    stage.facts["claims"] = {
        each["name"]: {"result": _RESULTS[each["result"]], "reason": each["reason"]} for each in verdicts
    }
    if failures := [f"{each['name']}: {each['reason']}" for each in verdicts if each["result"] == "fail"]:
        raise Failed("; ".join(failures))
    return ", ".join(each["name"] for each in verdicts if each["result"] == "pass")


def reported_on_gpu(launch: Launch) -> bool:
    """Whether every rank got results from Horovod that were on a GPU, and was shown one by the driver."""
    for report in launch.reports:
        results = [*report.get("collectives", {}).values(), *filter(None, map(report.get, _ON_DEVICE))]
        if not (report.get("gpus") and results and all(result["on_gpu"] for result in results)):
            return False
    return len(launch.reports) == launch.ranks


def nccl_calls(log: str, ranks: int) -> dict[str, list[str]]:
    """By type, the functions that NCCL says were called on a communicator of all the ranks."""
    calls = defaultdict(set)
    for function, datatype, size in _NCCL_CALL.findall(log):
        if int(size) == ranks:
            calls[_NCCL_TYPES.get(datatype, f"type {datatype}")].add(function)
    return {datatype: sorted(functions) for datatype, functions in calls.items()}


def _reduced_by_nccl(launch: Launch, log: str, datatype: str) -> str:
    launch.reports_with("collectives")
    functions, ranks = nccl_calls(log, launch.ranks).get(datatype, []), counted(launch.ranks, "rank")
    if "AllReduce" not in functions:
        raise Failed(f"NCCL's log shows no AllReduce in {datatype} on {ranks}")
    return f"NCCL logged {', '.join(functions)} in {datatype} on {ranks}"


def _placement(launch: Launch) -> str:
    if launch.options["shared_gpu"]:
        raise Skipped("the ranks share one GPU on purpose")
    return gpu.placement(launch)


def check_claims(launch: Launch, horovod_folder: str, nccl_log: str) -> Claims:
    """For a launch of the `correctness` program."""
    claims = {
        "extension": lambda: correctness.extension(launch, ["cuda", "mpi", "nccl"], horovod_folder),
        "ranks": lambda: correctness.ranks(launch),
        "collectives": lambda: correctness.collectives(launch),
        "training": lambda: correctness.training(launch),
        "allreduce-sweep": lambda: network.allreduce_sweep(launch),
        "clean-exit": lambda: correctness.clean_exit(launch),
    }
    if launch.options["device"] == "cpu":
        return claims
    return claims | {
        "collectives": lambda: gpu.collectives_on_gpu(launch),
        "gpu-placement": lambda: _placement(launch),
        "nccl-float32": lambda: _reduced_by_nccl(launch, nccl_log, "float32"),
        "nccl-bfloat16": lambda: _reduced_by_nccl(launch, nccl_log, "bfloat16"),
    }


def plain_allreduce(launch: Launch) -> str:
    expected = sum(range(1, launch.ranks + 1))
    for report in launch.completed():
        if report["total"] != expected:
            raise Failed(f"allreduce gave {rank_and_host(report)} {report['total']} in place of {expected}")
    return f"without Horovod, an allreduce on {counted(launch.ranks, 'rank')} gives the right value"


def same_weights(launch: Launch) -> str:
    for report in launch.reports_with("comparison"):
        distance = report["comparison"]["distance_from_ddp"]
        allowed = _ROUNDING * distance["initial"]
        if not distance["horovod"] < allowed:  # written this way so that NaN, and weights that never moved, fail too
            raise Failed(
                f"the weights of {rank_and_host(report)} are {distance['horovod']:.2g} from DDP's, "
                f"which training moved by {distance['initial']:.2g}"
            )
        if launch.ranks > 1 and not distance["unconnected"] > allowed:
            raise Failed("an unconnected model has DDP's weights too, so the comparison proves nothing")
    return f"Horovod's weights are {distance['horovod']:.2g} from DDP's, which moved by {distance['initial']:.2g}"


def loop_mode(launch: Launch, wanted: bool) -> str:
    state = {True: "on", False: "off"}
    for report in launch.reports_with("event_loop"):
        if report["event_loop"] != wanted:
            raise Failed(f"{rank_and_host(report)} says that the event loop is {state[not wanted]}")
    return f"every rank says that the event loop is {state[wanted]}"


def median_milliseconds(launch: Launch) -> dict[str, Any]:
    """A step or a collective takes as long as its slowest rank."""

    def of(by_rank: list[list[float]]) -> float:
        slowest: list[float] = [max(repeat) for repeat in zip(*by_rank, strict=True)]
        return round(1e3 * median(slowest), 3)

    reports = launch.reports_with("comparison")
    steps = [report["comparison"]["step_seconds"] for report in reports]
    times = {f"{name}_step": of([each[name] for each in steps]) for name in steps[0]}
    return times | {"horovod_4_kib_allreduce": of([report["small_allreduce"]["seconds"] for report in reports])}


def trial(launch: Launch) -> str:
    for report in launch.completed():
        for name, failure in report["trial"]["failures"].items():
            raise Failed(f"{name}, on {rank_and_host(report)}: {failure}")
    return f"{report['trial']['passed']} of {report['trial']['passed']} hold"


def added_milliseconds(launch: Launch) -> dict[str, dict[str, float]]:
    """For each model, an unconnected step's time, and the median of what each contender took more in the same round."""
    times = {}
    for name, seconds in launch.completed()[0]["seconds_per_step"].items():
        alone = seconds["unconnected"]
        added = {key: median(map(operator.sub, each, alone)) for key, each in seconds.items()}
        times[name] = {key: round(1e3 * each, 2) for key, each in (added | {"unconnected": median(alone)}).items()}
    if not times:
        raise Skipped("the node's Python has neither torchvision nor transformers")
    return times
