"""Completes a stack that is meant for GPUs, so that the solvers give what the plan expects."""

import re

from hvdkit.plan.recipe import recipe
from hvdkit.plan.stack_cuda import cuda_of_stack, cuda_on_pypi
from hvdkit.plan.stack_packages import Listed, examine_stack
from hvdkit.spec.options import GpuMode
from hvdkit.spec.stack import Stack

_NCCL = re.compile(r"nccl|nvidia-nccl(-cu\d+)?")


def with_gpu_packages(stack: Stack, gpu: GpuMode | None) -> Stack:
    if gpu == "none":
        return stack
    listed = examine_stack(stack)
    stack_cuda = cuda_of_stack(stack, listed, gpu)
    conda, pip, constraints = [*stack.conda], [*stack.pip], [*stack.pip_constraints]
    has_nccl = any(map(_NCCL.fullmatch, listed.names))
    for name, release in stack_cuda.frameworks.items():
        framework = listed.frameworks[name]
        if framework.from_conda:
            # Left to itself, the solver may take a CPU build, or one for another CUDA.
            conda += [] if any(line.build for line in framework.lines) else [f"{name}=*=*cuda*"]
            conda += [] if "cuda-version" in listed.names else [f"cuda-version={release}"]
            conda += [] if has_nccl else ["nccl"]
        elif name == "pytorch":
            constraints += _versions_built_for(release, framework)
        elif not has_nccl and not any("and-cuda" in line.extras for line in framework.lines):
            has_libraries = any("cudnn" in each for each in listed.names)
            package = framework.lines[0].name if framework.lines else name
            pip.append(f"nvidia-nccl-cu{release}" if has_libraries else f"{package}[and-cuda]")
    return stack.model_copy(update={"conda": conda, "pip": pip, "pip_constraints": constraints})


def _versions_built_for(release: str, pytorch: Listed) -> list[str]:
    """PyPI's newest PyTorch is built for a newer CUDA than the stack may want."""
    later = [first for first, cuda in recipe().cuda_on_pypi["pytorch"].items() if int(cuda) > int(release)]
    return [f"torch<{later[0]}"] if later and release in cuda_on_pypi(pytorch) else []
