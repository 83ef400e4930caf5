"""Names what a stack asks for and can't have, before anything is downloaded."""

import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.journal import redact
from hvdkit.plan.recipe import TITLES, recipe, row_for
from hvdkit.plan.stack_cuda import StackCuda, cuda_of_stack, cuda_on_pypi, has_no_cuda_on_pypi, indexes_of
from hvdkit.plan.stack_packages import Listed, StackPackages, breaking_releases_asked_for, examine_stack, has_wheels
from hvdkit.spec.options import GpuMode
from hvdkit.spec.packages import Package
from hvdkit.spec.pip_requirement import PipRequirement, is_installable
from hvdkit.spec.stack import Stack

# rocm-smi and rocm-core don't count: hwloc brings them to any machine.
_ROCM_PACKAGE = re.compile(r"(tensorflow|tf-nightly|(pytorch-)?triton|jax|cupy)-rocm.*|rccl|rocm|rocm-sdk.*")
_MPI4PY_WITH_WHEELS = [f"4.{minor}.{patch}" for minor in range(1, 10) for patch in range(10)]
_WRONG_ON_PYPI = {
    "tensorflow-gpu": "PyPI's tensorflow-gpu ended with 2.11, which is too old: list tensorflow[and-cuda].",
    "pytorch": "PyPI's package `pytorch` doesn't install: PyTorch is called `torch` there.",
}


def check_stack(stack: Stack, gpu: GpuMode | None) -> list[str]:
    """Raises with every refusal at once; returns the warnings. `gpu` is the option."""
    listed = examine_stack(stack)
    refusals = [*_rocm(stack, listed)] or [*_no_framework(stack, listed)]
    refusals += [*_unsupported_versions(listed), *_contradictions(listed), *_missing_projects(stack, listed)]
    cuda = cuda_of_stack(stack, listed, gpu)
    refusals += [*breaking_releases_asked_for(listed), *(_no_cuda_here(stack, listed, cuda) if gpu != "none" else [])]
    if refusals:
        raise InputError(redact("\n".join(refusals)))
    warnings = [
        *stack.warnings,
        *_other_horovods(stack, listed),
        *_about_gpus(listed, cuda, gpu),
        *_about_projects(stack, listed),
        *_about_defaults(stack, listed),
        *_about_other_packages(listed),
    ]
    return [redact(warning) for warning in dict.fromkeys(warnings)]


def _no_framework(stack: Stack, listed: StackPackages) -> Iterator[str]:
    if not listed.frameworks:
        yield (
            f"{stack.path} lists neither TensorFlow nor PyTorch, and Horovod is built against one. "
            "Add the one that your code imports, even if another package brings it."
        )
        yield from stack.warnings  # one of them may say where the framework went


def _rocm(stack: Stack, listed: StackPackages) -> Iterator[str]:
    signs = [each.line for each in listed.packages if _ROCM_PACKAGE.fullmatch(each.name) or "rocm" in each.build]
    signs += [url for url, path in indexes_of(stack).items() if re.search(r"(?<![a-z])rocm", path)]
    for name, value in stack.variables.items():
        if name == "HOROVOD_ROCM_HOME" or (name, value.upper()) == ("HOROVOD_GPU", "ROCM"):
            signs.append(f"{name}={value}")
    if signs:
        yield f"ROCm isn't supported, and the stack asks for it with {signs[0]}. hvdkit builds for CUDA or for CPUs."


def _no_cuda_here(stack: Stack, listed: StackPackages, cuda: StackCuda) -> Iterator[str]:
    for name in cuda.frameworks:
        if has_no_cuda_on_pypi(listed.frameworks[name], stack):
            first = next(iter(recipe().cuda_of_wheels(name)), None)
            yield (
                f"PyPI's {TITLES[name]}{f' before {first}' if first else ''} has no CUDA on {platform.machine()}. "
                "Use the stack pytorch-cuda13, a CUDA build from conda-forge or your site (--python), or `--gpu none`."
            )


def _unsupported_versions(listed: StackPackages) -> Iterator[str]:
    too_old = [each for each in (listed.python, *listed.frameworks.values()) if not each.releases]
    yield from map(_no_supported_version, too_old)
    for name, framework in listed.frameworks.items():
        if framework in too_old:
            continue
        from_pypi = {line.name for line in framework.lines if not (line.from_conda or line.url)}
        yield from (message for package, message in _WRONG_ON_PYPI.items() if package in from_pypi)
        pythons = listed.python.tested_releases
        if pythons and not listed.pythons and not has_wheels(framework, pythons[0]):
            release = framework.releases[-1]
            yield (
                f"{TITLES[name]} {release} has no wheel for Python {pythons[0]}: use Python "
                f"{row_for(release, recipe().newest_python[name])}, or a newer {TITLES[name]}."
            )


def _no_supported_version(listed: Listed) -> str:
    title, oldest = TITLES[listed.name], recipe().supported[listed.name][0]
    if not listed.version and all(Listed(listed.name, [line], listed.from_conda).releases for line in listed.lines):
        return f"No {title} fits all of {' and '.join(line.line for line in listed.lines)}."
    versions = listed.version or ", ".join(line.versions for line in listed.lines if line.versions)
    return f"{title} {versions} is too old: use {oldest} or later."


def _contradictions(listed: StackPackages) -> Iterator[str]:
    pinned: dict[str, Package] = {}
    for package in listed.packages:
        if package.versions == f"=={package.version}" and not package.from_conda:
            first = pinned.setdefault(package.name, package)
            if not first.allows(package.version):
                yield f"The stack lists both {first.line} and {package.line}."


def _local_requirements(stack: Stack, listed: StackPackages) -> Iterator[tuple[PipRequirement, Path]]:
    for requirement in map(PipRequirement.parse, stack.pip):
        if requirement.path and requirement.applies_to(listed.likely_python):
            yield requirement, requirement.path


def _missing_projects(stack: Stack, listed: StackPackages) -> Iterator[str]:
    for requirement, path in _local_requirements(stack, listed):
        if os.path.isdir(path) and not is_installable(path):
            yield f"The stack installs {path}, which has neither a pyproject.toml nor a setup.py."
        elif not os.path.exists(path) and requirement.name and re.search(r"_\d{13}/work", str(path)):
            yield f"{path} is where conda's package was built, as `pip freeze` writes it. List just {requirement.name}."
        elif not os.path.exists(path):
            yield f"The stack installs {path}, which doesn't exist or can't be read."
    for flag, value in zip(stack.pip_options, stack.pip_options[1:], strict=False):
        if flag == "--find-links" and value.startswith("/") and not os.path.exists(value):
            yield f"The stack takes wheels from {value}, which doesn't exist or can't be read."


def _about_projects(stack: Stack, listed: StackPackages) -> Iterator[str]:
    for requirement, path in _local_requirements(stack, listed):
        if requirement.editable:
            yield f"{path} is installed as editable: jobs import it from there, as it is at that time."
        else:
            yield f"{path} is installed as it is today. To take in a later change, install again with --upgrade."


def _about_defaults(stack: Stack, listed: StackPackages) -> Iterator[str]:
    exact = [each for each in listed.packages if each.from_conda and each.build and "*" not in each.build]
    only_defaults = "defaults" in stack.channels and "conda-forge" not in stack.channels
    if exact and (only_defaults or any(each.build == "main" for each in exact)):
        yield (
            f"conda-forge stands in for the channel `defaults`, and may lack its builds, such as {exact[0].line}. "
            "If so, list only what you asked for: conda env export --from-history"
        )


def _about_other_packages(listed: StackPackages) -> Iterator[str]:
    for package in listed.packages:
        if package.name.startswith("mxnet"):
            yield f"{package.name} is installed as listed, but Horovod's extension for MXNet is not built."
        if package.name == "mpi4py" and not package.from_conda and not any(map(package.allows, _MPI4PY_WITH_WHEELS)):
            yield (
                f"{package.line} has no wheel, so it is compiled with the system's mpicc, which may be another MPI "
                "than Horovod's. List mpi4py>=4.1, or take it from conda."
            )


def _other_horovods(stack: Stack, listed: StackPackages) -> Iterator[str]:
    for asked in map(PipRequirement.parse, stack.horovod):
        if asked.applies_to(listed.likely_python) and (asked.url or recipe().version not in asked.specifier):
            what = asked.url or f"horovod{asked.specifier}"
            yield f"The stack asks for {what}, but hvdkit builds its patched Horovod {recipe().version} instead."


def _about_gpus(listed: StackPackages, cuda: StackCuda, gpu: GpuMode | None) -> Iterator[str]:
    if gpu == "none":
        return
    if cuda.signs and not cuda.frameworks:
        titles = " and ".join(TITLES[name] for name in cuda.named_for_cpus)
        yield f"This is a CPU build although the stack has {cuda.signs[0].text}, because it names {titles} for CPUs."
    stated = next((sign for sign in cuda.signs if sign.release), None)
    for name, release in cuda.frameworks.items():
        if stated and stated.release != release:
            yield f"The stack has {stated.text}, but its {TITLES[name]} is for CUDA {release}, as Horovod will be."
    pytorch = listed.frameworks.get("pytorch")
    if pytorch and cuda_on_pypi(pytorch) and not (cuda.frameworks or cuda.named_for_cpus):
        yield "Nothing in the stack asks for CUDA, so this is a CPU build. For GPUs, add `--gpu nccl`."
