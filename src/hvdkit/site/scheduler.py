"""Asks the batch system what it is and which partitions it has."""

import re
import shutil
from typing import Literal

from hvdkit.process import capture
from hvdkit.site.model import Partition


def detect_scheduler() -> Literal["local", "slurm", "pbs"]:
    # Slurm first: it ships a qsub of its own.
    return "slurm" if shutil.which("sbatch") else "pbs" if shutil.which("qsub") else "local"


def detect_partitions() -> dict[str, Partition]:
    """Slurm's partitions, the default one first, each with what its smallest node has; or PBS's queues."""
    if detect_scheduler() == "pbs":
        queues = re.findall(r"^(\S+)\s.*\sExe\S*\s*$", capture(["qstat", "-Q"], timeout=10).stdout, re.MULTILINE)
        return {name: Partition() for name in queues}
    listing = capture(["sinfo", "--noheader", "--exact", "--format=%P|%c|%G"], timeout=10).stdout
    rows = re.findall(r"^([^|*]+)(\*?)\|(\d+)\+?\|(.*)$", listing, re.MULTILINE)
    nodes: dict[str, list[tuple[int, int]]] = {}
    for name, _, cores, resources in sorted(rows, key=lambda row: not row[1]):
        gpus = sum(map(int, re.findall(r"\bgpu(?::[^:,(]+)?:(\d+)(?=$|[,(])", resources)))
        nodes.setdefault(name, []).append((int(cores), gpus))
    return {
        name: Partition(cores_per_node=min(cores for cores, _ in kinds), gpus_per_node=min(gpus for _, gpus in kinds))
        for name, kinds in nodes.items()
    }
