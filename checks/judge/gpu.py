"""Claims about GPUs and NCCL."""

import re
from collections import Counter

from .claims import Broken, Failed, Skipped, counted, some
from .correctness import collectives, training
from .launch import Launch, who
from .network import allreduce_sweep, is_fast

# NCCL's names for the networks that sites declare. Any other fast network need only avoid sockets.
NCCL_NAMES = {
    r"ib|infiniband|roce.*": r"IB|UCX",
    r"slingshot.*|efa|ofi|libfabric": r"Libfabric|OFI",
}


def placement(launch: Launch) -> str:
    declared = launch.options["gpus_per_node"]
    # A rank with no GPU stops at once, perhaps before the others have said what they see.
    for report in launch.reports:
        if len(report.get("gpus", range(declared))) < declared:
            raise Broken(
                f"{who(report)} sees {counted(len(report['gpus']), 'GPU')}, but the partition declares {declared} "
                "a node; each rank must see all of them, so ask for GPUs per node, not per task"
            )
    reports = launch.having("gpus")
    for host, count in Counter(report["host"] for report in reports).items():
        if count > declared:
            raise Failed(f"{count} ranks share the {counted(declared, 'GPU')} of {host}")
    used = {(report["host"], report["gpus"][report["local_rank"]]) for report in reports}
    if len(used) < len(reports):
        raise Failed(f"{len(reports)} ranks chose only {counted(len(used), 'distinct GPU')}")
    return f"{counted(len(reports), 'rank')}, each with a GPU of its own"


def _need_gpus(launch: Launch) -> None:
    try:
        placement(launch)
    except Failed as fault:
        raise Skipped("not judged, because gpu-placement failed") from fault
    if launch.options["device"] != "gpu":
        raise Skipped("this Horovod was built without GPU support")


def device_collectives(launch: Launch) -> str:
    _need_gpus(launch)
    found = collectives(launch)
    for report in launch.reports:
        if on_host := [name for name, seen in report["collectives"].items() if not seen["on_gpu"]]:
            raise Failed(f"{who(report)}: the result of {some(on_host, 5)} is in host memory, not on the GPU")
    return f"{found} on the GPU; training ends with {training(launch)}; {allreduce_sweep(launch)}"


def nccl_network(launch: Launch, log: str) -> str:
    _need_gpus(launch)
    if "nccl" not in launch.having("collectives")[0]["extension"]["features"]:
        raise Skipped("this Horovod was built without NCCL")
    return judge_nccl_log(log, launch.options["network"], launch.nodes)


def judge_nccl_log(log: str, network: str | None, nodes: int) -> str:
    chosen = re.findall(r"(\S+?):\d+:\d+ \[\d+\] NCCL INFO Using network (.+?)\s*$", log, re.MULTILINE)
    if not chosen:
        raise Failed("NCCL's log names no network, so NCCL never started; the collectives went another way")
    names = some(name for _, name in chosen)
    if nodes < 2:
        raise Skipped(f"one node uses no network (NCCL chose {names})")
    if not network:
        raise Skipped(f"the site doesn't say which network the partition has (NCCL chose {names})")
    if is_fast(network):
        if sockets := [host for host, name in chosen if name == "Socket"]:
            hint = re.search(r"(NET/(IB|OFI) ?: (No device|Could not|Unable|Failed)|Failed to open libibverbs).*", log)
            said = f" ({hint[0].strip()})" if hint else ""
            raise Failed(f"NCCL fell back to sockets on {some(sockets)}, where the site expects {network}{said}")
        for declared, expected in NCCL_NAMES.items():
            if re.fullmatch(declared, network, re.IGNORECASE) and not all(re.search(expected, n) for _, n in chosen):
                raise Failed(f"NCCL chose {names}, where the site expects {network}")
    return f"NCCL chose {names}"
