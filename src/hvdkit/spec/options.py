"""A build's options, declared once. The commands' flags are made from these fields, and the manifest stores them.

`hvdkit --help` imports this file, so it uses only the standard library.
"""

# ruff: noqa: RUF009 - each call makes a field, not a shared default

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

GpuMode = Literal["none", "nccl", "mpi"]
DIRECT_ROUTE = "hvdkit"


def _option(metavar: str, help: str) -> Any:
    return field(default=None, metadata={"metavar": metavar, "help": help})


@dataclass(frozen=True)
class BuildOptions:
    """None leaves an option to the site file, or else to what is found on this machine."""

    stack: str | None = _option(
        "STACK", "A name in envs/, an environment.yml, requirements.txt or pyproject.toml. Default: tensorflow."
    )
    python: Path | None = _option("PATH", "An existing environment, or its python, in place of a stack.")
    mpi: str | None = _option("NAME|PREFIX|all", "An entry of the site file, a family, or an MPI's folder.")
    compiler: str | None = _option("CXX", "A C++ compiler, or conda-forge[=VERSION] for conda-forge's GCC.")
    partition: str | None = _option("NAME", "Build for this partition's CPUs and GPUs. Default: for all.")
    gpu: GpuMode | None = _option("none|nccl|mpi", "What moves GPU tensors. Default: nccl if the stack has CUDA.")
    cuda: Path | None = _option("DIR", "The CUDA toolkit. Default: the site's, else conda-forge's.")
    cuda_arch: list[int] | None = _option("80,90", "The architectures of the compute nodes' GPUs.")
    nccl: Path | None = _option("DIR", "The site's NCCL, in place of the framework's.")
    gloo: bool | None = _option("", "Build Gloo too, for Spark, Ray and elastic jobs.")
    via: str | None = _option("ROUTE", "Who compiles Horovod: hvdkit (the default), spack or easybuild.")
