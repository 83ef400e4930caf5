"""Loads one of Horovod's extensions and prints what it reports. With `--ranks`, the ranks also sum a tensor."""

import ctypes
import importlib
import json
import os
import re
import socket
import sys
from typing import Any, Dict, List

PACKAGES = {"tensorflow": "tensorflow", "pytorch": "torch"}
FEATURES = ("mpi", "gloo", "nccl", "cuda", "ccl")
# Only these are reported, which keeps the answer short enough for a launcher to forward in one piece.
COMMUNICATION = re.compile(r"lib(mpi|mpich|mpi_(cray|gnu|intel|nvidia)\w*|uc[ps]|fabric|nccl|ccl|stdc\+\+)\.so")


def loaded_libraries() -> List[str]:
    with open("/proc/self/maps") as maps:
        paths = {line.split(None, 5)[-1].rstrip("\n") for line in maps}
    return sorted(path for path in paths if COMMUNICATION.match(os.path.basename(path)))


def describe(extension: Any) -> Dict[str, Any]:
    """Ask the shared object itself: Horovod's Python side imports happily without it."""
    library = ctypes.CDLL(extension, mode=os.RTLD_NOW)
    built = []
    for feature in FEATURES:
        query = getattr(library, "horovod_" + feature + "_built", None)
        if query:
            query.restype = ctypes.c_bool
            built += [feature] if query() else []
    text = ctypes.create_string_buffer(1 << 16)
    if "mpi" in built:
        library.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    return {"path": extension, "features": built, "mpi_text": text.value.decode(errors="replace")[:300]}


def sum_over_ranks(framework: Any, hvd: Any) -> Dict[str, Any]:
    hvd.init()
    tensor = getattr(framework, "constant", None) or framework.tensor
    return {
        "rank": hvd.rank(),
        "size": hvd.size(),
        "sum": float(hvd.allreduce(tensor([hvd.rank() + 1.0]), op=hvd.Sum)[0]),
        "host": socket.gethostname(),
        "cores": sorted(os.sched_getaffinity(0)),
        "thread_multiple": bool(hvd.mpi_enabled() and hvd.mpi_threads_supported()),
    }


def main() -> None:
    package = PACKAGES[sys.argv[1]]
    framework = importlib.import_module(package)
    hvd = importlib.import_module("horovod." + package)
    basics = importlib.import_module("horovod." + package + ".mpi_ops")._basics
    answer = describe(basics.MPI_LIB_CTYPES._name)
    if "--ranks" in sys.argv:
        answer["rank"] = sum_over_ranks(framework, hvd)
    answer["libraries"] = loaded_libraries()
    os.write(1, ("<hvdkit>" + json.dumps(answer) + "</hvdkit>\n").encode())


if __name__ == "__main__":
    main()
