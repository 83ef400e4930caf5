"""A made-up node with two GPUs, as a folder: their readings, its /sys, and what NCCL would log there."""

import os
from pathlib import Path

from support.machine import stand_in_library

PORT = "sys/class/infiniband/mlx5_0/ports/1"
_GPU = {"corrected": 5, "uncorrected": 0, "remap_pending": 0, "remap_failed": 0, "lanes": 16, "max_lanes": 16}
_GPU |= {"replays": 3, "nvlinks": 4, "nvlink_crc": 7, "throttle": 0x4}  # old errors, and the power limit, are healthy
# In the forms of NCCL's source. A rank's file has {rank} for itself, {peer} for its neighbour and {remote} for a third.
_NCCL = """\
Using network IB
NET/IB : GPU Direct RDMA Enabled for HCA 0 'mlx5_0'
Channel 00/0 : {rank}[0] -> {peer}[1] via P2P/CUMEM/read
Channel 00/0 : {remote}[0] -> {rank}[0] [receive] via NET/IB/0/GDRDMA
"""
_SOCKET = "sys/devices/system/cpu/cpu{}/topology/physical_package_id"
FAR_CPU = 100_000
HEALTHY = {
    **{f"gpu{gpu}/{name}": value for gpu in (0, 1) for name, value in _GPU.items()},
    **{f"sys/bus/pci/devices/0000:{gpu}b:00.0/local_cpulist": f"0-{os.cpu_count() - 1}" for gpu in (0, 1)},
    **{_SOCKET.format(cpu): 0 for cpu in range(os.cpu_count())},
    _SOCKET.format(FAR_CPU): 1,
    f"{PORT}/state": "4: ACTIVE",
    f"{PORT}/rate": "0.012 Gb/sec (1X SDR)",  # which the test cluster's links outdo even on a busy machine
    f"{PORT}/counters/symbol_error": 2,
    "nccl": _NCCL,
}
# The files that differ, for a fault of each check. `during/` holds what changes while the ranks run.
FAULTS = {
    "gpu-bits": {"gpu1/flips_a_bit": 1},
    "gpu-memory": {"gpu1/uncorrected": "rising"},
    "gpu-clocks": {"gpu1/throttle": 0x48},
    "gpu-pcie": {"gpu1/lanes": 4},
    "gpu-socket": {"sys/bus/pci/devices/0000:1b:00.0/local_cpulist": FAR_CPU},
    "link-errors": {f"during/{PORT}/counters/symbol_error": 40},
    "nvlink": {"nccl": _NCCL.replace("P2P/CUMEM/read", "SHM/direct")},
    "gpudirect": {"nccl": _NCCL.replace("Enabled", "Disabled").replace("/GDRDMA", "")},
}


def driver(folder):
    """For LD_LIBRARY_PATH."""
    library = stand_in_library(folder / "libnvidia-ml.so.1", Path(__file__).with_suffix(".c").read_text())
    (folder / "libcuda.so.1").symlink_to(library)
    return folder


def write_node(folder, *changes):
    """A change to None removes the file."""
    files = {name: value for each in (HEALTHY, *changes) for name, value in each.items()}
    for name, value in files.items():
        if value is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"{value}\n")
    return folder
