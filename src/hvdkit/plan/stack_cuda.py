"""Reads from a stack whether it is meant for GPUs, and for which CUDA; and adds the packages that this needs.

People say so through the framework's build, through CUDA's own packages, through an index or a channel, and through
Horovod's variables. A framework that is named as a CPU build stays one, whatever else is listed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from hvdkit.plan.recipe import recipe, row_for
from hvdkit.plan.stack_packages import Listed, StackPackages, examine_stack
from hvdkit.spec.options import GpuMode
from hvdkit.spec.packages import Package
from hvdkit.spec.stack import Stack

DEFAULT_CUDA = "12"
GPU_VARIABLE = re.compile(r"HOROVOD_GPU(_(OPERATIONS|ALLREDUCE|ALLGATHER|BROADCAST|ALLTOALL|REDUCESCATTER))?")

# cu124, cu12, cuda12.1, cuda126, cuda-12.1.0, cuda12x and cu92
_RELEASE_IN_A_WORD = re.compile(r"(?<![a-z])cu(?:da)?[-_]?(1\d|[89])")
_CUDA_OR_GPU = re.compile(r"(?<![a-z])(cuda|gpu)")
_CPU = re.compile(r"(?<![a-z])cpu")
# conda packages whose version is that of CUDA
_TOOLKIT = re.compile(r"cuda(toolkit(-dev)?|-(?!python|pathfinder|core|bindings).+)?|nvcc_linux-.+|pytorch-cuda")
_NEEDS_CUDA = re.compile(
    r"(lib)?(cudnn|cublas)(-dev)?|nccl|nvidia-(nccl|cudnn|cublas|cuda-runtime)|cupy|pycuda|tensorrt"
    r"|(faiss|onnxruntime|py-xgboost)-gpu"
)
_CUDA_VARIABLE = re.compile(r"HOROVOD_(CUDA_HOME|NCCL_(HOME|INCLUDE|LIB|LINK)|BUILD_CUDA_CC_LIST)|CONDA_OVERRIDE_CUDA")
# Packages that only choose between a framework's builds, or are built together with it.
_SELECTORS = {
    "tensorflow": ("tensorflow-base", "_tflow_select"),
    "pytorch": ("pytorch-cuda", "pytorch-mutex", "cpuonly", "libtorch", "torchvision", "torchaudio"),
}
_NCCL = re.compile(r"nccl|nvidia-nccl(-cu\d+)?")


@dataclass(frozen=True)
class Sign:
    """Something in the stack that speaks for CUDA."""

    text: str
    release: str | None = None  # the major one


@dataclass(frozen=True)
class StackCuda:
    signs: list[Sign]
    frameworks: dict[str, str]  # the major CUDA release of each that will be a CUDA build
    named_for_cpus: list[str]  # frameworks

    @property
    def release(self) -> str | None:
        return next(iter(self.frameworks.values()), None) or (_stated_release(self.signs) if self.signs else None)


def cuda_of_stack(stack: Stack, listed: StackPackages, gpu: GpuMode | None = None) -> StackCuda:
    """`gpu` is the option. It is sign enough for PyPI's PyTorch, which always brings CUDA with it."""
    own = {name: list(_signs_of_framework(each, listed, stack)) for name, each in listed.frameworks.items()}
    signs = [*(sign for each in own.values() for sign in each), *_other_signs(stack, listed.packages)]
    for_cpus = {
        name for name, each in listed.frameworks.items() if not own[name] and _is_named_for_cpus(each, listed, stack)
    }
    frameworks = {}
    for name, framework in listed.frameworks.items():
        # Both frameworks get one build of Horovod, so one that leaves it open follows one that is named for CPUs.
        if for_cpus and not own[name]:
            continue
        if signs or (gpu in ("nccl", "mpi") and name == "pytorch" and not framework.from_conda):
            wanted = _stated_release([*own[name], *signs])
            offered = [] if any(sign.release for sign in own[name]) else cuda_on_pypi(framework)
            frameworks[name] = wanted if wanted in offered or not offered else offered[0]
    return StackCuda(signs, frameworks, sorted(for_cpus))


def cuda_on_pypi(framework: Listed) -> list[str]:
    """The CUDA releases of the framework's wheels, over all the versions that the stack allows."""
    if framework.from_conda or any(line.url for line in framework.lines):
        return []
    releases = (row_for(release, recipe().cuda_of_wheels(framework.name)) for release in framework.releases)
    return list(dict.fromkeys(filter(None, releases)))


def has_no_cuda_on_pypi(framework: Listed, stack: Stack) -> bool:
    return _is_from_pypi(framework, stack) and not cuda_on_pypi(framework)


def oldest_nccl_on_pypi(frameworks: list[Listed], stack: Stack) -> str:
    """With the oldest releases that the stack allows. What is really installed is asked again."""
    known = [each for each in frameworks if _is_from_pypi(each, stack)]
    bounds = (row_for(each.releases[0], recipe().nccl_on_pypi[each.name]) for each in known)
    return max(filter(None, bounds), key=Version, default="")


def _is_from_pypi(framework: Listed, stack: Stack) -> bool:
    """Another index may have other wheels, so a stack that names one is given its chance."""
    elsewhere = framework.from_conda or any(line.url or line.build for line in framework.lines)
    has_an_index = indexes_of(stack) or "--find-links" in stack.pip_options
    return bool(framework.releases) and not (elsewhere or has_an_index)


def gpu_mode_in(variables: dict[str, str]) -> GpuMode | None:
    values = {value.strip().lower() for name, value in variables.items() if GPU_VARIABLE.fullmatch(name)}
    return "nccl" if "nccl" in values else "mpi" if "mpi" in values else None


def indexes_of(stack: Stack) -> dict[str, str]:
    """The URLs of pip's indexes, each with its path: a host's name says nothing about the wheels."""
    pairs = zip(stack.pip_options, stack.pip_options[1:], strict=False)
    urls = [value for flag, value in pairs if flag in ("--index-url", "-i", "--extra-index-url", "--find-links", "-f")]
    return {url: unquote(urlsplit(url).path).lower() for url in urls if "://" in url}


def _stated_release(signs: list[Sign]) -> str:
    return next((sign.release for sign in signs if sign.release), DEFAULT_CUDA)


def _release_in(text: str) -> str | None:
    found = _RELEASE_IN_A_WORD.search(text)
    return found[1] if found else None


def _toolkit_release(package: Package) -> str | None:
    """For a range, the default release if that is allowed."""
    if package.version or not package.versions:
        return package.version.partition(".")[0] or None
    majors = (DEFAULT_CUDA, "13", "11", "10")
    return next((major for major in majors if any(package.allows(f"{major}.{minor}") for minor in range(10))), None)


def _lines_about(framework: Listed, listed: StackPackages) -> list[Package]:
    selectors = [package for package in listed.packages if package.name in _SELECTORS[framework.name]]
    return [line for line in (*framework.lines, *selectors) if line.from_conda == framework.from_conda]


def _signs_of_framework(framework: Listed, listed: StackPackages, stack: Stack) -> Iterator[Sign]:
    for line in _lines_about(framework, listed):
        release = _toolkit_release(line) if line.name == "pytorch-cuda" else _release_in(line.build)
        if release or _CUDA_OR_GPU.search(" ".join([line.name, line.build, *line.extras])):
            yield Sign(line.line, release)
    if framework.name == "pytorch" and not framework.from_conda and not any(line.build for line in framework.lines):
        yield from (Sign(url, release) for url, path in indexes_of(stack).items() if (release := _release_in(path)))


def _is_named_for_cpus(framework: Listed, listed: StackPackages, stack: Stack) -> bool:
    words = [f"{line.name} {line.build}" for line in _lines_about(framework, listed)]
    if framework.name == "pytorch" and not framework.from_conda:
        words += indexes_of(stack).values()
    # The builds of TensorFlow on conda's `defaults` channel are called gpu, mkl or eigen.
    return any(_CPU.search(text) or re.search(r"^tensorflow\S* (mkl|eigen)", text) for text in words)


def _other_signs(stack: Stack, packages: list[Package]) -> Iterator[Sign]:
    for package in packages:
        words = " ".join([package.name, package.build, *package.extras])
        if _TOOLKIT.fullmatch(package.name) and not package.url:
            yield Sign(package.line, _toolkit_release(package))
        elif _release_in(words) or _NEEDS_CUDA.fullmatch(package.name) or re.search(r" \*?cuda", words):
            yield Sign(package.line, _release_in(words))
    channels = [*stack.channels, *(spec.rpartition("::")[0] for spec in stack.conda)]
    yield from (Sign(name, release) for name in channels if (release := _release_in(name.rpartition("/")[2])))
    for name, value in stack.variables.items():
        if value.strip() and (GPU_VARIABLE.fullmatch(name) or _CUDA_VARIABLE.fullmatch(name)):
            yield Sign(f"{name}={value}", value.partition(".")[0] if name == "CONDA_OVERRIDE_CUDA" else None)


def with_gpu_packages(stack: Stack, gpu: GpuMode | None) -> Stack:
    if gpu == "none":
        return stack
    listed = examine_stack(stack)
    cuda = cuda_of_stack(stack, listed, gpu)
    conda, pip, constraints = [*stack.conda], [*stack.pip], [*stack.pip_constraints]
    has_nccl = any(map(_NCCL.fullmatch, listed.names))
    for name, release in cuda.frameworks.items():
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
    later = [first for first, cuda in recipe().cuda_of_wheels("pytorch").items() if int(cuda) > int(release)]
    return [f"torch<{later[0]}"] if later and release in cuda_on_pypi(pytorch) else []
