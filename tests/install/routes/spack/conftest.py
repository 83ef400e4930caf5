import shutil
from pathlib import Path

import pytest

from hvdkit.plan.environment import Environment
from hvdkit.plan.target import Places, Target, cpu_flags
from hvdkit.plan.variables import build_settings, run_settings
from hvdkit.probe.toolchain import Compiler, Cuda, Nccl
from hvdkit.settings import applied
from hvdkit.site.families import families
from hvdkit.site.model import MpiEntry, Site
from hvdkit.site.modules import LoadedModules
from hvdkit.site.mpi import Mpi
from hvdkit.site.mpi_choice import MpiChoice
from support.commands import run


@pytest.fixture(scope="session")
def spack_env(tmp_path_factory):
    """Variables under which the user's Spack, with its own configuration, installs into a store of the tests'."""
    if not shutil.which("spack"):
        pytest.skip("there is no `spack` on PATH")
    folder = tmp_path_factory.mktemp("spack")
    (folder / "config.yaml").write_text(f"config:\n  install_tree:\n    root: {folder}/store\n")
    return {"SPACK_SYSTEM_CONFIG_PATH": folder, "SPACK_ENV": None}


@pytest.fixture(scope="session")
def spack(spack_env):
    return lambda *words, env=None, **options: run("spack", *words, env={**spack_env, **(env or {})}, **options)


def _comparable(build, running):
    """Less what must differ: in Spack, its wrapper is the compiler, and it sets the search paths and the run path."""
    cmake = [word for word in build["CMAKE_ARGS"].split() if "-DCMAKE_INSTALL_RPATH=" not in word]
    build = {**build, "CMAKE_ARGS": cmake}
    for name in {"HOROVOD_NCCL_INCLUDE", "HOROVOD_NCCL_LIB"} & build.keys():  # the plan's are links in scratch space
        build[name] = Path(build[name]).name
    own = {"CXX", "PATH", "HVDKIT_BUILD", "PYTHONNOUSERSITE", "CMAKE_GENERATOR", "CMAKE_BUILD_PARALLEL_LEVEL"}
    return [{name: value for name, value in variables.items() if name not in own} for variables in (build, running)]


@pytest.fixture(scope="session")
def assert_as_planned():
    """Compares the build and run variables that the recipe arrived at with the plan's, for the same site."""

    def compare(build, running, *, family, prefix, gpu, cuda, cuda_arch, cxx, cpu, frameworks, gloo=False):
        listed = {folder for variable in families()[family].run_env for folder in variable.folders}
        mpi = Mpi(
            name=family,
            family=family,
            version="1",
            prefix=prefix,
            wrapper=prefix / "bin/mpicxx",
            library=prefix / "lib/libmpi.so",
            folders=[folder for folder in listed if (prefix / folder).is_dir()],
        )
        target = Target(
            site=Site(),
            mpi_choice=MpiChoice(None, MpiEntry()),
            places=Places(),
            modules=LoadedModules(),
            mpi=mpi,
            compiler=Compiler(path=cxx, kind="gcc", version="12"),
            cpus=[cpu],
            cpu_flags=cpu_flags([cpu]),
            notes=[],
            gpu=gpu,
            cuda=None if gpu == "none" else Cuda(prefix=cuda, version="12.9"),
            cuda_arch=[] if gpu == "none" else cuda_arch,
        )
        environment = Environment(
            name="env",
            python="/env/bin/python",
            python_version="3.13",
            site_packages="/env/lib/python3.13/site-packages",
            frameworks=dict.fromkeys(frameworks, ""),
            gloo=gloo,
        )
        nccl = Nccl(include="/nccl/include", library="/nccl/lib/libnccl.so.2") if gpu == "nccl" else None
        planned = (applied(settings(target, environment, nccl)) for settings in (build_settings, run_settings))
        assert _comparable(build, running) == _comparable(*planned)

    return compare
