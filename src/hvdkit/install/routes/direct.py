"""The usual route: hvdkit compiles Horovod into a wheel, or takes the one that it compiled before."""

import platform
import re
import shutil
import zipfile
import zlib
from pathlib import Path

from hvdkit.files import replacing
from hvdkit.install.environment import conda_packages
from hvdkit.install.prepare import Prepared, link_nccl
from hvdkit.install.pypi import install_wheels
from hvdkit.install.request import Request
from hvdkit.install.routes.route import BUILD_TOOLS, Compiled, compile_jobs
from hvdkit.install.source import prepare_source
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import horovod_variables, recipe, source_digest
from hvdkit.plan.target import Target
from hvdkit.probe.interpreter import FRAMEWORK_DISTRIBUTIONS, Interpreter
from hvdkit.record import digest
from hvdkit.settings import applied, prepend

_BUILD_WHEEL = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"

_AFFECTS_THE_WHEEL = re.compile(r".*(torch|tensorflow|mpi|mvapich|nccl|abseil|protobuf)|cmake")


class DirectRoute:
    keeps_toolchain = False

    def check(self, request: Request, plan: Plan) -> None:
        pass

    def recipe_digest(self) -> str:
        return ""

    def compile(self, prepared: Prepared, request: Request) -> Compiled:
        cache, key = prepared.sources.cache, wheel_key(prepared.plan, prepared.target, prepared.python)
        if request.wheel_cache and (wheel := cached_wheel(cache, key)):
            prepared.journal.step("Using the wheel that was compiled before from the same inputs")
        else:
            wheel = compile_wheel(prepared, request.jobs)
            keep_wheel(cache, key, wheel)
        return Compiled(prepared.plan, wheel)


def compile_wheel(prepared: Prepared, jobs: int | None) -> Path:
    plan, target, python = prepared.plan, prepared.target, prepared.python
    sources, journal = prepared.sources, prepared.journal
    scratch = target.places.scratch
    tree = prepare_source(scratch, sources, journal)
    jobs = jobs or compile_jobs()
    journal.step(f"Compiling Horovod {plan.horovod} with {plan.mpi.title}, {jobs} at a time")
    # The tools go beside the environment, so that a user's own environment gains no package that it doesn't need.
    tools = scratch / "tools"
    install_wheels([*BUILD_TOOLS, *recipe().requirements], python.path, sources, journal, "--target", tools, into=tools)
    # The frameworks hand CMake their folders unquoted, so it sees the environment under a plain name.
    (scratch / "python").symlink_to(python.prefix)
    inside = python.path.is_relative_to(python.prefix)
    interpreter = scratch / "python" / python.path.relative_to(python.prefix) if inside else python.path
    link_nccl(prepared)
    env = {name: value for name, value in target.env.items() if not horovod_variables.LEAKS.fullmatch(name)}
    # A stack that pins its own CMake gets it. The compiler's folder has the binutils that go with it.
    own_cmake = [] if plan.environment.users_own else [interpreter.parent]
    programs = [plan.compiler.path.parent, tools / "bin", *own_cmake]
    env = applied([*(prepend("PATH", folder, "") for folder in programs), *plan.build_env], env)
    from_modules = target.env.get("PYTHONPATH") if plan.environment.users_own else None  # may hold the framework
    env["PYTHONPATH"] = f"{tools}:{from_modules}" if from_modules else str(tools)
    env |= {"CMAKE_GENERATOR": "Ninja", "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs)}
    env |= {"MAKEFLAGS": f"-j{jobs}", "CCACHE_DISABLE": "1", "TMPDIR": str(scratch), "PYTHONNOUSERSITE": "1"}
    journal.write("\n".join(f"{name}={value}" for name, value in applied(plan.build_env).items()))
    journal.run(["cmake", "--version"], env)
    journal.run([interpreter, "-c", _BUILD_WHEEL, scratch / "dist"], env, cwd=tree)
    return next((scratch / "dist").glob("*.whl"))


def wheel_key(plan: Plan, target: Target, python: Interpreter) -> str:
    def without_folder_names(text: object) -> str:
        # Every build has folders of its own, and the wheel refers to neither.
        return str(text).replace(str(target.places.folder), "<build>").replace(str(target.places.scratch), "<scratch>")

    from_modules = [
        setting for setting in target.modules.settings if not horovod_variables.LEAKS.fullmatch(setting.name)
    ]
    return digest(
        source_digest(),
        {name: without_folder_names(value) for name, value in applied([*from_modules, *plan.build_env]).items()},
        [platform.machine(), platform.libc_ver(), python.abi, plan.environment.cuda],
        {name: python.distributions[name].version for name in FRAMEWORK_DISTRIBUTIONS if name in python.distributions},
        [package for package in conda_packages(python.prefix) if _AFFECTS_THE_WHEEL.match(package)],
        [plan.mpi.version, "" if plan.mpi.packaged else plan.mpi.sha256],  # conda rewrites its own MPI
        [plan.compiler.kind, plan.compiler.version, plan.cuda and plan.cuda.version, plan.nccl and plan.nccl.version],
    )


def cached_wheel(cache: Path, key: str) -> Path | None:
    """A damaged wheel counts as none."""
    for wheel in (cache / "wheels" / key).glob("*.whl"):
        try:
            with zipfile.ZipFile(wheel) as archive:
                return wheel if archive.testzip() is None else None
        except (zipfile.BadZipFile, zlib.error, OSError, EOFError):
            return None
    return None


def keep_wheel(cache: Path, key: str, wheel: Path) -> None:
    with replacing(cache / "wheels" / key / wheel.name) as draft:
        shutil.copyfile(wheel, draft)
