"""The interface that the programs use for TensorFlow and PyTorch, and how a rank loads one and joins the others."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Callable
from typing import Any, Protocol

from . import host
from .evidence import Evidence, shortened

FEATURES = ("mpi", "gloo", "nccl", "cuda", "ccl")


class Trainer(Protocol):
    """A model with synthetic data. A step returns when its work is done."""

    parameters: int

    def alone(self) -> Callable[[], object]: ...
    def together(self) -> Callable[[], object]: ...


class Framework(Protocol):
    hvd: Any
    version: str

    def use_gpu(self, index: int | None) -> None: ...
    def on_gpu(self, tensor: Any) -> bool: ...
    def tensor(self, values: list[Any]) -> Any: ...
    def cast(self, tensor: Any, datatype: str) -> Any: ...
    def stacked(self, matrix: Any, copies: int) -> Any:
        """The matrix's rows, over and over."""

    def values(self, tensor: Any) -> Any: ...
    def ramp(self, length: int) -> Any:
        """A tensor of 32-bit floats that repeats the values 0 to 6."""

    def equal(self, left: Any, right: Any) -> bool: ...
    def fit(self, seed: int) -> tuple[list[float], list[float]]:
        """Train a small model as Horovod's guide says to; return the loss of each epoch, and the weights."""

    def trainer(self, model: str, batch: int) -> Trainer: ...


def load(evidence: Evidence) -> Framework:
    evidence.stage("loading the extension", watched=False)  # can take minutes on a cold parallel file system
    name = evidence.options["framework"]
    importlib.import_module("torch" if name == "pytorch" else name)  # first, so that a missing one is the error
    framework: Framework = importlib.import_module(f".with_{name}", __package__).Framework()
    # Horovod's Python package can be imported even without its extension, so ask the shared library itself.
    library = importlib.import_module(f"{framework.hvd.__name__}.mpi_ops")._basics.MPI_LIB_CTYPES
    queries = {name: f"horovod_{name}_built" for name in FEATURES if hasattr(library, f"horovod_{name}_built")}
    features = [name for name, query in queries.items() if ctypes.CFUNCTYPE(ctypes.c_bool)((query, library))()]
    text = ctypes.create_string_buffer(1 << 16)
    if "mpi" in features:
        library.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    mpi_version_text = shortened(" ".join(text.value.decode(errors="replace").split()), 120)
    evidence.record(
        extension={"path": library._name, "features": sorted(features), "framework": framework.version},
        system=host.system(),
        mpi={"libraries": host.mpi_libraries(), "text": mpi_version_text},
    )
    return framework


def connect(framework: Framework, evidence: Evidence, process_sets: str | None = None) -> None:
    evidence.stage("starting MPI")
    hvd = framework.hvd
    hvd.init(process_sets=process_sets)
    evidence.record(rank=hvd.rank(), size=hvd.size(), local_rank=hvd.local_rank(), cores=host.cores())
    library = importlib.import_module(f"{hvd.__name__}.mpi_ops")._basics.MPI_LIB_CTYPES
    if hasattr(library, query := "horovod_event_loop_enabled"):  # Horovod 0.28.1 has only fixed cycles
        evidence.record(event_loop=ctypes.CFUNCTYPE(ctypes.c_bool)((query, library))())
    if evidence.options["gpus_per_node"]:
        evidence.stage("choosing a GPU")
        evidence.record(gpus=[gpu["uuid"] for gpu in host.gpu_devices()])
    gpu = 0 if evidence.options.get("shared_gpu") else hvd.local_rank()  # only scripts/gpu-kit shares one
    framework.use_gpu(gpu if evidence.options["device"] == "gpu" else None)
