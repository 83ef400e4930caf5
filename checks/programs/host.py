"""What the operating system and the GPU driver say about this process, whatever the MPI or framework."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import socket
import struct
from pathlib import Path
from typing import Any

MPI_LIBRARY = re.compile(r"lib(mpi|mpich|mpi_(cray|gnu|intel|nvidia)\w*)\.so")
TCP_BYTES_RECEIVED = struct.Struct("128xQ")  # tcpi_bytes_received in Linux's struct tcp_info
GPU_DIRECT_RDMA_SUPPORTED = 116  # CU_DEVICE_ATTRIBUTE_… in cuda.h


def mpi_libraries() -> list[str]:
    mapped = {line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return sorted(path for path in mapped if MPI_LIBRARY.match(os.path.basename(path)))


def system() -> dict[str, str]:
    """What an upgrade of the node can change under a module."""
    found = {"kernel": os.uname().release}
    for name, module in (("GPU driver", "nvidia"), ("InfiniBand driver", "mlx5_core")):
        with contextlib.suppress(OSError):
            found[name] = Path("/sys/module", module, "version").read_text().strip()
    return found


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def tcp_bytes_received() -> int:
    """The total over this process's open TCP connections. Data sent by RDMA or shared memory is not counted."""
    total = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError, struct.error):  # closed meanwhile, or not TCP
            if os.readlink(descriptor).startswith("socket:"):
                with socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_STREAM) as connection:
                    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_BYTES_RECEIVED.size)
                    total += TCP_BYTES_RECEIVED.unpack(info)[0]
    return total


def gpu_devices() -> list[dict[str, Any]]:
    """The visible GPUs, in the order in which frameworks number them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    found = []
    for index in range(count.value):
        device, rdma, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
        uuid, bus, name = (ctypes.create_string_buffer(size) for size in (16, 32, 128))
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetUuid(uuid, device)
        driver.cuDeviceGetPCIBusId(bus, len(bus), device)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(rdma), GPU_DIRECT_RDMA_SUPPORTED, device)
        driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        texts = {"uuid": uuid.raw.hex(), "bus": bus.value.decode(), "name": name.value.decode()}
        found.append(texts | {"rdma": bool(rdma), "memory": memory.value})
    return found
