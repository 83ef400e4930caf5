"""The usual route: hvdkit compiles Horovod into a wheel, or takes the one that it compiled before."""

from pathlib import Path

from hvdkit.install.prepare import Prepared, link_nccl
from hvdkit.install.pypi import install_wheels
from hvdkit.install.request import Request
from hvdkit.install.routes.direct.wheel_cache import cached_wheel, keep_wheel, wheel_key
from hvdkit.install.routes.route import BUILD_TOOLS, Compiled, compile_jobs
from hvdkit.install.source import prepare_source
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import horovod_variables, recipe
from hvdkit.settings import applied, prepend

_BUILD_WHEEL = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"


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
