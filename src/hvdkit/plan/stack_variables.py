"""Sorts a stack's `variables` into those for compiling and those for the module."""

import re
from collections.abc import Iterator

from hvdkit.plan.stack_cuda import GPU_VARIABLE
from hvdkit.settings import Setting, assign
from hvdkit.spec.options import GpuMode
from hvdkit.spec.stack import is_switched_on

_WHY = "from the stack"
# Horovod reads these only while it is compiled, and takes nothing but "1" for yes.
_COMPILE_SWITCHES = ("HOROVOD_DEBUG_INFO", "HOROVOD_DEBUG", "HOROVOD_WITHOUT_XLA")
# It reads these only while it is compiled too, but the plan decides them, from what the right side names.
_DECIDED_BY_THE_PLAN = {
    r"HOROVOD_WITH(OUT)?_(TENSORFLOW|PYTORCH|MXNET)": "the stack's list of packages",
    r"HOROVOD_WITH(OUT)?_MPI": "--mpi",
    r"HOROVOD_WITHOUT_GLOO": "--gloo",
    GPU_VARIABLE.pattern: "--gpu",
    r"HOROVOD_CUDA_(HOME|INCLUDE|LIB)": "--cuda",
    r"HOROVOD_BUILD_CUDA_CC_LIST": "--cuda-arch",
    r"HOROVOD_NCCL_(HOME|INCLUDE|LIB|LINK)": "--nccl",
    r"HOROVOD_BUILD_ARCH_FLAGS": "`cpu` in the site file",
    r"HOROVOD_(CMAKE|LOCAL_VERSION)": "`build_env` in the site file",
}


def for_compiling(variables: dict[str, str]) -> list[Setting]:
    return [assign(name, 1, _WHY) for name in _COMPILE_SWITCHES if is_switched_on(variables.get(name, ""))]


def for_the_module(variables: dict[str, str]) -> list[Setting]:
    return [
        assign(name, value, _WHY)
        for name, value in variables.items()
        if name not in _COMPILE_SWITCHES and not GPU_VARIABLE.fullmatch(name)
    ]


def warnings_for_ignored(variables: dict[str, str], gpu: GpuMode) -> Iterator[str]:
    for name, value in variables.items():
        if GPU_VARIABLE.fullmatch(name) and gpu != "none" and value.strip().lower() in (gpu, "cuda"):
            continue
        for pattern, decided_by in _DECIDED_BY_THE_PLAN.items():
            if re.fullmatch(pattern, name):
                yield f"{name} among the stack's variables doesn't change how Horovod is compiled; {decided_by} does."
