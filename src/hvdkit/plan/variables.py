"""The variables under which Horovod is compiled, and those that the module sets."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hvdkit.plan.environment import Environment
from hvdkit.plan.recipe import as_settings, describe_mpi, horovod_variables
from hvdkit.plan.stack_cuda import GPU_VARIABLE
from hvdkit.plan.target import Target
from hvdkit.probe.toolchain import Nccl
from hvdkit.settings import Setting, assign, from_site_file, merged, prepend
from hvdkit.site.shell import SYSTEM_PATH, is_on_system_path
from hvdkit.spec.options import GpuMode
from hvdkit.spec.stack import is_switched_on

_FROM_THE_STACK = "from the stack"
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


def build_settings(target: Target, environment: Environment, nccl: Nccl | None) -> list[Setting]:
    compiler, mpi = target.compiler, target.mpi
    build = horovod_variables.Build(
        frameworks=environment.frameworks,
        gloo=environment.gloo,
        mpi=describe_mpi(mpi),
        gpu=describe_gpu(target),
        cxx=str(compiler.path),
        cpu_flags=target.cpu_flags,
        rpath=_rpath(target, environment, nccl),
        ldflags=target.env.get("LDFLAGS", ""),
    )
    return merged(
        [
            assign("CXX", compiler.path, f"{compiler.kind} {compiler.version}"),
            *(prepend("LD_LIBRARY_PATH", folder, "the MPI's compiler wrapper needs it") for folder in mpi.library_path),
            *as_settings(horovod_variables.build_variables(build)),
            *overriding_settings(target, environment),
        ]
    )


def overriding_settings(target: Target, environment: Environment) -> list[Setting]:
    """What the stack and the site file set for compiling. These have the last word on every route."""
    from_stack = _stack_variables_for_compiling(environment.variables)
    return [*from_stack, *from_site_file(target.site.build_env, target.entry.build_env)]


def describe_gpu(target: Target) -> horovod_variables.Gpu | None:
    if target.cuda is None:
        return None
    include, lib = (str(target.places.nccl_links / name) for name in ("include", "lib"))
    return horovod_variables.Gpu(target.gpu, str(target.cuda.prefix), target.cuda_arch, include, lib)


def _rpath(target: Target, environment: Environment, nccl: Nccl | None) -> list[str]:
    """These folders win over the RPATH of conda's Python too, so the MPI keeps its own UCX and libfabric."""
    libraries = [target.mpi.library, *target.mpi.dependencies.values(), *([nccl.library] if nccl else [])]
    # The loader's default folders go last, so that they hide none of the others.
    folders = sorted(dict.fromkeys(library.parent for library in libraries), key=_is_system_folder)
    extension_folder = environment.site_packages / "horovod" / "framework"
    # Folders inside the build are relative, so that the next build can use the same wheel.
    return [
        f"$ORIGIN/{os.path.relpath(folder, extension_folder)}"
        if folder.is_relative_to(target.places.folder) and not environment.users_own
        else str(folder)
        for folder in folders
    ]


def _is_system_folder(folder: Path) -> bool:
    return folder.is_relative_to("/usr") and not folder.is_relative_to("/usr/local")


def run_settings(target: Target, environment: Environment, nccl: Nccl | None) -> list[Setting]:
    mpi = target.mpi
    settings = [assign("HVDKIT_BUILD", target.places.folder, "the build that is loaded")]
    if str(mpi.wrapper.parent) not in f"{target.env['PATH']}:{SYSTEM_PATH}".split(":"):
        settings.append(prepend("PATH", mpi.wrapper.parent, f"the launcher of {mpi.row.title}"))
    settings += _python_settings(environment)
    settings += [prepend("LD_LIBRARY_PATH", folder, "the MPI's libraries need it") for folder in mpi.library_path]
    if environment.mpi4py and not mpi.packaged and not is_on_system_path(mpi.wrapper.parent):
        settings.append(prepend("LD_LIBRARY_PATH", mpi.library.parent, "mpi4py must find the same MPI"))
    if nccl and target.nccl:
        settings.append(prepend("LD_LIBRARY_PATH", nccl.library.parent, "the framework must load the site's NCCL too"))
    settings += [*target.network.settings, *settings_for_the_mpi(target)]
    settings += _stack_variables_for_the_module(environment.variables)
    return merged([*settings, *from_site_file(target.site.env, target.entry.env)])


def settings_for_the_mpi(target: Target) -> list[Setting]:
    """Those of the MPI table."""
    return as_settings(horovod_variables.run_variables(describe_mpi(target.mpi), describe_gpu(target)))


def settings_for_packages(folder: Path) -> list[Setting]:
    why = "this build's Horovod, for a Python that hvdkit didn't make"
    return [prepend("PATH", folder / "bin", why), prepend("PYTHONPATH", folder, why)]


def _python_settings(environment: Environment) -> list[Setting]:
    programs = environment.python.parent
    if environment.shared:
        python = [] if is_on_system_path(programs) else [prepend("PATH", programs, "the site's Python")]
        return [*python, *settings_for_packages(environment.site_packages)]
    settings = [prepend("PATH", programs, "Python with Horovod")]
    if environment.copied_to:
        settings += settings_for_packages(environment.site_packages)
    if not environment.users_own:
        settings.append(assign("PYTHONNOUSERSITE", 1, "a framework in ~/.local would hide the one that was built for"))
    return settings


def _stack_variables_for_compiling(variables: dict[str, str]) -> list[Setting]:
    return [assign(name, 1, _FROM_THE_STACK) for name in _COMPILE_SWITCHES if is_switched_on(variables.get(name, ""))]


def _stack_variables_for_the_module(variables: dict[str, str]) -> list[Setting]:
    return [
        assign(name, value, _FROM_THE_STACK)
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
