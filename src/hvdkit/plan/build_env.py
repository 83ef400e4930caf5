"""The variables under which Horovod is compiled."""

import os
from pathlib import Path

from hvdkit.plan import stack_variables
from hvdkit.plan.environment import Environment
from hvdkit.plan.recipe import as_settings, describe_mpi, horovod_variables
from hvdkit.plan.target import Target
from hvdkit.probe.toolchain import Nccl
from hvdkit.settings import Setting, assign, from_site_file, merged, prepend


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
    from_stack = stack_variables.for_compiling(environment.variables)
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
