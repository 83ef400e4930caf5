"""The commands with which `doctor` advises building Horovod again. Each keeps a GPU build a GPU build."""

import os
import shlex
from pathlib import Path

from hvdkit.diagnose.doctor.installed import InstalledHorovod
from hvdkit.plan.recipe import older, recipe
from hvdkit.probe.elf import gpu_architectures
from hvdkit.probe.interpreter import FRAMEWORKS, cuda_release

_OLDEST_ARCHITECTURE_OF_CUDA_12 = 50


def rebuild_command(horovod: InstalledHorovod, gpu: str = "", cuda_arch: str = "") -> str:
    """Builds Horovod again for this interpreter, with hvdkit where it supports that, and otherwise with pip."""
    if not _is_supported_by_hvdkit(horovod):
        return _pip_command(horovod, gpu or _gpu_mode(horovod), cuda_arch)
    if horovod.shell.build:
        return _repeat_command(horovod.shell.build, _gpu_options(gpu, cuda_arch))
    # `--python` alone builds for CPUs, even beside a CUDA framework.
    gpu = gpu or _gpu_mode(horovod)
    options = _gpu_options(gpu, "" if gpu in ("", "none") else cuda_arch or _architectures(horovod))
    if "gloo" in _features(horovod):
        options.append("--gloo")
    return shlex.join(["hvdkit", "install", "--python", str(horovod.python.path), *options])


def patched_build_command(horovod: InstalledHorovod) -> str:
    """Builds Horovod with hvdkit's patches: in this environment or, if that is too old, in a new one of its kind."""
    if _is_supported_by_hvdkit(horovod):
        return rebuild_command(horovod)
    in_use = [extension.framework.name for extension in horovod.extensions]
    stack = "pytorch" if in_use == ["pytorch"] else "tensorflow"
    gloo = " --gloo" * ("gloo" in _features(horovod))
    if "cuda" not in _features(horovod):
        return f"hvdkit install {stack}{gloo}"
    release = next(iter(recipe().cuda_of_wheels(stack).values()), "12")
    return " ".join([f"hvdkit install {stack}-cuda{release}{gloo}", *_gpu_options("", _architectures(horovod))])


def _gpu_options(gpu: str, cuda_arch: str) -> list[str]:
    return [*(["--gpu", gpu] if gpu else []), *(["--cuda-arch", cuda_arch] if cuda_arch else [])]


def _gpu_mode(horovod: InstalledHorovod) -> str:
    """What the extensions were built for. If there are none, what a CUDA framework on a node with GPUs calls for."""
    if not horovod.extensions:
        installed = [name for name, packages in FRAMEWORKS.items() if horovod.python.distributions.keys() & packages]
        has_cuda = any(cuda_release(horovod.python, name) for name in installed)
        return "nccl" if has_cuda and horovod.gpus.count else ""
    features = _features(horovod)
    if "cuda" not in features:
        return ""
    mpi = horovod.mpi_of(horovod.extensions[0])
    return "mpi" if "nccl" not in features and mpi and mpi.row and mpi.takes_gpu_buffers(horovod.env) else "nccl"


def _architectures(horovod: InstalledHorovod) -> str:
    """Those that the extensions have, since the node that builds may have no GPU to ask."""
    with_cuda = [extension for extension in horovod.extensions if "cuda" in extension.features]
    numbers = {number for extension in with_cuda for number in gpu_architectures(extension.path)}
    return ",".join(str(number) for number in sorted(numbers) if number >= _OLDEST_ARCHITECTURE_OF_CUDA_12)


def _repeat_command(build: Path, options: list[str]) -> str:
    prefix = build.parents[1]
    destination = shlex.quote(str(prefix)) if os.access(prefix, os.W_OK) else "~/horovod"
    # With nothing to change, `--like` alone would answer that the build is up to date.
    changes = shlex.join(options or ["--upgrade"])
    return f"hvdkit install --like {shlex.quote(str(build))} {changes} --prefix {destination}"


def _pip_command(horovod: InstalledHorovod, gpu: str, cuda_arch: str) -> str:
    variables = [f"HOROVOD_WITH_{framework.name.upper()}=1" for framework in horovod.frameworks]
    if gpu not in ("", "none"):
        variables.append(f"HOROVOD_GPU_OPERATIONS={gpu.upper()}")
    if cuda_arch:
        variables.append(f"HOROVOD_BUILD_CUDA_CC_LIST={cuda_arch}")
    pip = f"{horovod.pip} install --force-reinstall --no-deps --no-cache-dir --no-build-isolation horovod"
    return " ".join([*variables, pip])


def _features(horovod: InstalledHorovod) -> set[str]:
    return {feature for extension in horovod.extensions for feature in extension.features}


def _is_supported_by_hvdkit(horovod: InstalledHorovod) -> bool:
    versions = {framework.name: framework.version_in(horovod.python) or "" for framework in horovod.frameworks}
    versions["python"] = horovod.python.version
    return not any(older(versions.get(name, ""), oldest) for name, (oldest, _) in recipe().supported.items())
