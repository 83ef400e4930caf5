"""`install --via spack` has the user's own Spack compile Horovod. `hvdkit spack` only writes the environment."""

import json
import os
import re
import shutil
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.prepare import Prepared
from hvdkit.install.request import Request
from hvdkit.install.routes.outside import horovod_under, prepared_folder, with_horovod_at
from hvdkit.install.routes.route import Compiled, compile_jobs
from hvdkit.install.routes.spack.environment import write_environment
from hvdkit.install.routes.spack.externals import checked_path
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import SPACK_REPOSITORY
from hvdkit.process import capture
from hvdkit.publish.manifest import SpackPackage
from hvdkit.record import digest


class SpackRoute:
    keeps_toolchain = True  # Spack's record and run paths name it

    def check(self, request: Request, plan: Plan) -> None:
        checked_path(request.folders.prefix)
        spack_version()

    def recipe_digest(self) -> str:
        return digest([path.read_text(encoding="utf-8") for path in sorted(SPACK_REPOSITORY.rglob("*.py"))])

    def compile(self, prepared: Prepared, request: Request) -> Compiled:
        """Horovod ends up in Spack's store, and the module points there."""
        plan, journal, folder = prepared.plan, prepared.journal, prepared.target.places.folder
        needed = write_environment(folder, prepared, modules=False)
        spack = [str(find_spack()), "--color=never", "--env-dir", str(folder)]
        env, version, jobs = _spack_env(), spack_version(), request.jobs or compile_jobs()
        journal.step(f"Concretizing with Spack {version}")
        journal.run([*spack, "concretize"], env)
        journal.step(f"Compiling Horovod {plan.horovod} with {plan.mpi.title} in Spack, {jobs} at a time")
        journal.run([*spack, "install", "--verbose", "--fail-fast", "--no-cache", f"--jobs={jobs}"], env)

        spec_hash = json.loads((folder / "spack.lock").read_bytes())["roots"][0]["hash"]
        located = capture([*spack, "location", "--install-dir", f"/{spec_hash}"], env, timeout=600)
        prefix = Path(located.stdout.strip())
        installed = None if located.returncode else horovod_under(prefix)
        if installed is None:
            raise journal.failure("Spack doesn't say where it put Horovod", located.stdout + located.stderr)
        plan = with_horovod_at(plan, installed, "Horovod, in Spack's store", needed)
        package = SpackPackage(spack=version, hash=spec_hash, prefix=prefix)
        return Compiled(plan, manifest_entries={"spack": package})


def find_spack() -> Path:
    found = shutil.which("spack")
    if found is None:
        raise InputError(
            "--via spack needs Spack, but there is no `spack` on PATH. Run `. SPACK/share/spack/setup-env.sh` first, "
            "or leave the option out: hvdkit builds the same Horovod by itself."
        )
    return Path(found).absolute()


def spack_version() -> str:
    done = capture([find_spack(), "--version"], _spack_env())
    version = re.match(r"(\d+)\.\S+", done.stdout)
    if not version or int(version[1]) < 1:
        said = (done.stdout + done.stderr).strip()
        raise InputError(f"The recipes need Spack 1.0 or later, but `{find_spack()} --version` says: {said}")
    return version[0]


def _spack_env() -> dict[str, str]:
    """The user's, since their configuration and proxies are in it. Spack cleans it for the build."""
    return {name: value for name, value in os.environ.items() if name != "SPACK_ENV"}


def write_folder(request: Request, folder: Path | None) -> tuple[Plan, Path]:
    with prepared_folder(request, folder, "spack", _check) as prepared:
        write_environment(prepared.target.places.folder, prepared, modules=True)
    return prepared.plan, prepared.target.places.folder


def _check(plan: Plan, folder: Path) -> None:
    checked_path(folder)
    for setting in plan.run_env:
        if found := re.search(r"[{}\\\n]|:$", setting.value):
            raise InputError(f"The value of {setting.name} holds {found[0]!r}, which Spack's module files can't take.")
