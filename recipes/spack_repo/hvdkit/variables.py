"""The variables of a Horovod build. Nothing here needs Spack, so they can be compared with hvdkit's plan anywhere."""

import os
import re
import shlex
from typing import Any, Container, Dict, Iterator, List, NamedTuple, Optional, Sequence

# Each changes what Horovod builds behind the spec's back. CCL_ROOT links oneCCL and makes it the CPU back end.
# CMAKE_PREFIX_PATH holds the frameworks' environment, where CMake would take any MPI or NCCL before the named one.
LEAKS = re.compile(r"CCL_ROOT|HOROVOD_.*|MPI_HOME|I_MPI_ROOT|PYTHON(HOME|USERBASE)|CMAKE_(ARGS|PREFIX_PATH)|MAKEFLAGS")

FRAMEWORKS = ("tensorflow", "pytorch")
_VECTOR_FEATURES = ("f16c", "avx", "fma")  # what Horovod's reductions use


class Variable(NamedTuple):
    name: str
    value: str
    prepend: bool = False


class Mpi(NamedTuple):
    family: str
    row: Dict[str, Any]  # of the MPI table; empty for an MPI that isn't in it
    prefix: str
    wrapper: str


class Gpu(NamedTuple):
    operations: str  # "nccl" or "mpi"
    cuda: str
    architectures: Sequence[int]
    nccl_include: str = ""
    nccl_lib: str = ""


def build_variables(
    frameworks: Container[str], gloo: bool, mpi: Optional[Mpi], gpu: Optional[Gpu], cxx: str, cpu: Container[str]
) -> List[Variable]:
    """`cpu` holds the features of the target processor."""
    # WITH makes a part that can't be built an error; Horovod would leave it out and succeed.
    parts = {name: name in frameworks for name in (*FRAMEWORKS, "mxnet")}
    parts["mpi"] = mpi is not None
    values = {f"HOROVOD_{'WITH' if wanted else 'WITHOUT'}_{name.upper()}": "1" for name, wanted in parts.items()}
    if not gloo:
        values["HOROVOD_WITHOUT_GLOO"] = "1"
    label = [mpi.family.replace("-", ".") if mpi else "gloo", *([gpu.operations] if gpu else [])]
    values["HOROVOD_LOCAL_VERSION"] = ".".join(label)
    flags = [f"-m{feature}" for feature in _VECTOR_FEATURES if feature in cpu]
    values["HOROVOD_BUILD_ARCH_FLAGS"] = " ".join(flags) or "-mtune=generic"  # unset, it takes the build host's
    values["LDFLAGS"] = "-Wl,--disable-new-dtags,--allow-shlib-undefined"

    cmake = [*([f"-DMPI_CXX_COMPILER={mpi.wrapper}"] if mpi else []), "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON"]
    if gpu:
        values["HOROVOD_GPU_OPERATIONS"] = gpu.operations.upper()
        values["HOROVOD_CUDA_HOME"] = gpu.cuda
        values["HOROVOD_BUILD_CUDA_CC_LIST"] = ",".join(map(str, sorted(gpu.architectures)))
    if gpu and gpu.operations == "nccl":
        values["HOROVOD_NCCL_INCLUDE"] = gpu.nccl_include
        values["HOROVOD_NCCL_LIB"] = gpu.nccl_lib
        values["HOROVOD_NCCL_LINK"] = "SHARED"  # any static NCCL in reach would win, beside the framework's own
        cmake.append(f"-DCMAKE_INSTALL_RPATH={gpu.nccl_lib}")
    values["CMAKE_ARGS"] = " ".join(map(shlex.quote, cmake))
    return [*(Variable(*pair) for pair in values.items()), *_from_table("build_env", mpi, gpu, cxx)]


def run_variables(mpi: Optional[Mpi], gpu: Optional[Gpu]) -> List[Variable]:
    return list(_from_table("run_env", mpi, gpu, cxx=""))


def features(gloo: bool, mpi: Optional[Mpi], gpu: Optional[Gpu]) -> List[str]:
    """What each extension must report as built, and nothing else."""
    built = {"mpi": mpi, "gloo": gloo, "cuda": gpu, "nccl": gpu and gpu.operations == "nccl"}
    return sorted(name for name in built if built[name])


def _from_table(column: str, mpi: Optional[Mpi], gpu: Optional[Gpu], cxx: str) -> Iterator[Variable]:
    for entry in mpi.row.get(column, []) if mpi else []:
        if entry.get("when") == "gpu-mpi" and not (gpu and gpu.operations == "mpi"):
            continue
        if "folders" in entry:
            folders = [os.path.join(mpi.prefix, folder) for folder in entry["folders"]]
            yield from (Variable(entry["name"], folder, prepend=True) for folder in folders if os.path.isdir(folder))
        else:
            newest = max(gpu.architectures) if gpu else ""
            yield Variable(entry["name"], entry["value"].format(prefix=mpi.prefix, cxx=cxx, cuda_arch=newest))
