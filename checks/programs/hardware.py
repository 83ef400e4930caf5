"""Records the state of a rank's GPU and its node's ports before and after a run, and puts the GPU to work."""

from __future__ import annotations

import contextlib
import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import host, nvml, sysfs
from .evidence import Evidence
from .framework import Framework

SIDE = 256  # of the matrices
COPIES = 512  # of the left one, so that every multiprocessor has work
SECONDS = 1.0  # for each type
# Whole numbers up to these have products and sums that the type holds exactly, so that every order of adding them, and
# thus every healthy GPU, gives the same bits.
LARGEST_ENTRY = {"float32": 127, "float16": 2}
BEFORE_AND_AFTER = ("ecc_errors", "repairs", "pcie_errors", "nvlink_errors", "nvlinks", "has_nvswitch")
TURNING_LINKS_OFF = ("NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL", "NCCL_NET_GDR_LEVEL")


@contextlib.contextmanager
def examined(framework: Framework, evidence: Evidence) -> Iterator[None]:
    """The last readings are taken even if the run fails, since they may say why."""
    if not evidence.options.get("examine_nodes"):
        yield
        return
    evidence.stage("reading the node's counters")
    gpus = host.gpu_devices() if evidence.options["device"] == "gpu" else []
    index = 0 if evidence.options.get("shared_gpu") else framework.hvd.local_rank()
    ask = _asker(gpus[index]["bus"]) if gpus else None

    def readings() -> dict[str, Any]:
        of_gpu = {name: ask(getattr(nvml.Gpu, name)) for name in BEFORE_AND_AFTER if ask}
        return {"clock": time.monotonic(), "ports": sysfs.ports()} | of_gpu

    variables = {name: value for name, value in os.environ.items() if name in TURNING_LINKS_OFF}
    evidence.record(before=readings(), slurm_node=os.environ.get("SLURMD_NODENAME"), nccl_variables=variables)
    try:
        if ask:
            own, others = gpus[index], [gpu["bus"] for gpu in gpus if gpu is not gpus[index]]
            peers = ask(lambda gpu: list(filter(gpu.has_nvlink_to, others)))
            place = {"sockets": sysfs.sockets_near(own["bus"]), "slot_lanes": sysfs.slot_lanes(own["bus"])}
            evidence.record(gpu=own | place | {"nvlink_peers": [] if isinstance(peers, str) else peers})
            evidence.record(sockets=sysfs.sockets_of(host.cores()))
            evidence.stage("computing on the GPU")
            evidence.record(**_under_load(framework, ask))
        yield
    finally:
        evidence.record(after=readings())


def _asker(bus: str) -> Callable[[Callable[[nvml.Gpu], Any]], Any]:
    """In place of an answer that NVML can't give, it returns the reason, as text."""

    def ask(question: Callable[[nvml.Gpu], Any]) -> Any:
        try:
            return question(nvml.Gpu(bus))
        except nvml.Unreadable as why:
            return str(why)

    return ask


def matrices(datatype: str) -> list[list[list[int]]]:
    draw, largest = random.Random(datatype).random, LARGEST_ENTRY[datatype]  # the same in every release of Python
    return [[[int(draw() * (2 * largest + 1)) - largest for _ in range(SIDE)] for _ in range(SIDE)] for _ in range(2)]


def digest(rows: list[list[float]]) -> str:
    return hashlib.sha256(repr([value + 0.0 for row in rows for value in row]).encode()).hexdigest()[:16]  # no -0.0


def _under_load(framework: Framework, ask: Callable[[Callable[[nvml.Gpu], Any]], Any]) -> dict[str, Any]:
    """A GPU at rest may narrow its link and lower its clocks on purpose, so those are read while it works."""
    products, slowdowns, lanes = {}, [], []
    for datatype in LARGEST_ENTRY:
        left, right = (framework.cast(framework.tensor(matrix), datatype) for matrix in matrices(datatype))
        left = framework.stacked(left, COPIES)
        first = (left @ right)[:SIDE]
        expected, steady = framework.stacked(first, COPIES), True
        for _ in range(4):
            end = time.monotonic() + SECONDS / 4
            while steady := steady and framework.equal(left @ right, expected):
                if time.monotonic() > end:
                    break
            slowdowns.append(ask(nvml.Gpu.slowdowns))
            lanes.append(ask(nvml.Gpu.pcie_lanes))
        products[datatype] = digest(framework.values(first)) if steady else None
    return {"products": products, "slowdowns": slowdowns, "pcie_lanes": lanes}
