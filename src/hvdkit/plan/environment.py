"""The Python side of a build: versions from a stack's pins before it exists, and from the interpreter after."""

import os
import re
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.plan.stack_cuda import cuda_of_stack, oldest_nccl_on_pypi
from hvdkit.plan.stack_packages import examine_stack
from hvdkit.probe.interpreter import FRAMEWORK_DISTRIBUTIONS, FRAMEWORKS, Interpreter, cuda_release, oldest_nccl
from hvdkit.probe.toolchain import Nccl, probe_nccl
from hvdkit.record import Record
from hvdkit.settings import Setting
from hvdkit.spec.options import GpuMode
from hvdkit.spec.stack import Stack, module_word, needs_gloo
from hvdkit.text import minor_release


class Environment(Record):
    name: str
    python: Path
    python_version: str  # here and below, "" is a version that the stack leaves open
    site_packages: Path
    frameworks: dict[str, str]  # "tensorflow" or "pytorch" → version
    cuda: dict[str, str] = {}  # framework → its CUDA release, for those built with one
    nccl: Nccl | None = None  # the one that the frameworks load
    oldest_nccl: str = ""  # that they accept
    gloo: bool = False
    mpi4py: bool = False
    variables: dict[str, str] = {}
    users_own: bool = False  # not made by hvdkit, so never deleted by it
    shared: bool = False  # other people's too, so never changed: `site_packages` is then a folder of the build
    copied_to: Path | None = None  # a user's own site-packages, which gets a copy of the build's while that is live

    def with_a_copy_from(self, folder: Path) -> "Environment":
        return self.model_copy(update={"site_packages": folder, "copied_to": self.site_packages})

    def with_horovod_in(self, folder: Path) -> "Environment":
        """A shared Python serves many frameworks, so the module is named after the framework and not after it."""
        releases = (f"{name}-{minor_release(version)}" for name, version in self.frameworks.items())
        return self.model_copy(
            update={"name": module_word("-".join(releases)), "shared": True, "site_packages": folder}
        )


def is_shared_python(python: Interpreter, from_modules: list[Setting]) -> bool:
    """Whether the site provides this Python, as opposed to its being an environment of the user's."""
    module_folders = {Path(each.value).resolve() for each in from_modules if each.name == "PATH"}
    if python.path.parent.resolve() in module_folders:
        return True
    if (python.prefix / "pyvenv.cfg").exists() or (python.prefix / "conda-meta").is_dir():
        return not os.access(python.site_packages, os.W_OK)
    built_by_the_site = any((python.prefix / mark).is_dir() for mark in ("easybuild", ".spack"))
    frameworks = map(python.distributions.get, FRAMEWORK_DISTRIBUTIONS)
    framework_is_elsewhere = any(found and not found.folder.is_relative_to(python.prefix) for found in frameworks)
    return built_by_the_site or framework_is_elsewhere or not os.access(python.site_packages, os.W_OK)


def expected_environment(stack: Stack, root: Path, gloo: bool | None, gpu: GpuMode | None) -> Environment:
    """`gloo` and `gpu` are the options, which override the stack's own choice."""
    listed = examine_stack(stack)
    python = listed.python.version
    site_packages = root / "lib" / f"python{minor_release(python)}" / "site-packages"
    cuda = cuda_of_stack(stack, listed, gpu).frameworks
    from_wheel = not all(listed.frameworks[name].from_conda for name in cuda)
    nccl = site_packages / "nvidia" / "nccl" if from_wheel else root
    return Environment(
        name=stack.name,
        python=root / "bin" / "python",
        python_version=python,
        site_packages=site_packages,
        frameworks={name: framework.version for name, framework in listed.frameworks.items()},
        cuda=cuda,
        nccl=Nccl(include=nccl / "include", library=nccl / "lib/libnccl.so.2", from_wheel=from_wheel) if cuda else None,
        oldest_nccl=oldest_nccl_on_pypi([listed.frameworks[name] for name in cuda], stack),
        gloo=stack.gloo if gloo is None else gloo,
        mpi4py="mpi4py" in listed.names,
        variables=stack.variables,
    )


def found_environment(python: Interpreter, stack: Stack | None = None, gloo: bool | None = None) -> Environment:
    """With no stack, this is a user's own environment."""
    versions = {name: distribution.version for name, distribution in python.distributions.items()}
    frameworks = _frameworks(versions)
    if not frameworks:
        raise InputError(
            f"{python.path} has neither TensorFlow nor PyTorch. Install one first: Horovod is compiled against it."
        )
    nccl = None
    if wheel := next((name for name in versions if re.fullmatch(r"nvidia-nccl-cu\d+", name)), None):
        nccl = probe_nccl(python.distributions[wheel].folder / "nvidia/nccl").model_copy(update={"from_wheel": True})
    elif (python.prefix / "conda-meta").is_dir() and (python.prefix / "include/nccl.h").is_file():
        nccl = probe_nccl(python.prefix)
    return Environment(
        name=stack.name if stack else module_word(python.prefix.name),
        python=python.path,
        python_version=python.version,
        site_packages=python.site_packages,
        frameworks=frameworks,
        cuda={name: release for name in frameworks if (release := cuda_release(python, name))},
        nccl=nccl,
        oldest_nccl=(oldest_nccl(python) or nccl.version) if nccl else "",
        gloo=stack.gloo if stack else needs_gloo(versions) if gloo is None else gloo,
        mpi4py="mpi4py" in versions,
        variables=stack.variables if stack else {},
        users_own=stack is None,
    )


def _frameworks(versions: dict[str, str]) -> dict[str, str]:
    found = {
        framework: [versions[name] for name in names if name in versions] for framework, names in FRAMEWORKS.items()
    }
    return {framework: max(candidates) for framework, candidates in found.items() if candidates}
