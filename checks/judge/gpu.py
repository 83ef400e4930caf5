"""Claims about GPUs and NCCL."""

import re
from collections import Counter

from .claims import Broken, Failed, Skipped, counted, short_list
from .correctness import collectives, ddp, training
from .fabrics import promised_fabric
from .launch import Launch, rank_and_host
from .nccl_log import nccl_choices
from .network import allreduce_sweep, largest_timings, tcp_fallback


def placement(launch: Launch) -> str:
    declared = launch.options["gpus_per_node"]
    # A rank with no GPU stops at once, perhaps before the others have said what they see.
    for report in launch.reports:
        if len(report.get("gpus", range(declared))) < declared:
            raise Broken(
                f"{rank_and_host(report)} sees {counted(len(report['gpus']), 'GPU')}, but the partition declares "
                f"{declared} per node; each rank must see all of them, so ask for GPUs per node, not per task"
            )
    reports = launch.reports_with("gpus")
    for host, count in Counter(report["host"] for report in reports).items():
        if count > declared:
            raise Failed(f"{count} ranks share the {counted(declared, 'GPU')} of {host}")
    used = {(report["host"], report["gpus"][report["local_rank"]]) for report in reports}
    if len(used) < len(reports):
        raise Failed(f"{len(reports)} ranks chose only {counted(len(used), 'distinct GPU')}")
    return f"{counted(len(reports), 'rank')}, each with a GPU of its own"


def _skip_unless_on_gpus(launch: Launch) -> None:
    try:
        placement(launch)
    except Failed as fault:
        raise Skipped("not judged, because gpu-placement failed") from fault
    if launch.options["device"] != "gpu":
        raise Skipped("this Horovod was built without GPU support")


def device_collectives(launch: Launch) -> str:
    _skip_unless_on_gpus(launch)
    return f"{collectives_on_gpu(launch)}; training ends with {training(launch)}; {allreduce_sweep(launch)}"


def collectives_on_gpu(launch: Launch) -> str:
    found = collectives(launch)
    for report in launch.reports:
        if on_host := [name for name, seen in report["collectives"].items() if not seen["on_gpu"]]:
            raise Failed(
                f"{rank_and_host(report)}: the result of {short_list(on_host, 5)} is in host memory, not on the GPU"
            )
    return f"{found} on the GPU"


def device_ddp(launch: Launch) -> str:
    _skip_unless_on_gpus(launch)
    return ddp(launch)


def nccl_network(launch: Launch, log: str) -> str:
    _skip_unless_on_gpus(launch)
    if "nccl" not in launch.reports_with("collectives")[0]["extension"]["features"]:
        raise Skipped("this Horovod was built without NCCL")
    verdict = judge_nccl_log(log, launch.options["network"], launch.nodes)
    # The log doesn't say what a plug-in such as UCX runs over.
    if fault := tcp_fallback(launch, largest_timings(launch), "NCCL"):
        raise Failed(fault)
    return verdict


def judge_nccl_log(log: str, network: str | None, nodes: int) -> str:
    choices = nccl_choices(log)
    if not choices:
        raise Failed("NCCL's log names no network, so NCCL never started; the collectives did not use it")
    chosen = f"NCCL chose {short_list(choice.title for choice in choices)}"
    if nodes < 2:
        raise Skipped(f"a job on one node uses no network ({chosen})")
    try:
        fabric = promised_fabric(network)
    except Skipped as why:
        raise Skipped(f"{why} ({chosen})") from why
    if not fabric.bypasses_tcp:
        return chosen
    if slow := [choice for choice in choices if choice.uses_sockets]:
        said = f" ({slow[0].why_not_faster})" if slow[0].why_not_faster else ""
        hosts = short_list(choice.host for choice in slow)
        raise Failed(f"NCCL fell back to sockets on {hosts}, where the site expects {network}{said}")
    if any(choice.provider_unknown for choice in choices):
        raise Skipped(f"{chosen}, but its log doesn't name libfabric's provider, which may be TCP")
    if other := [choice for choice in choices if not re.fullmatch(fabric.nccl_networks, choice.title)]:
        titles, hosts = short_list(choice.title for choice in other), short_list(choice.host for choice in other)
        raise Failed(f"NCCL chose {titles} on {hosts}, where the site expects {network}")
    return chosen
