"""For the routes whose tool installs Horovod outside the Python environment, which they never change.

`hvdkit spack` and `hvdkit easybuild` only make a folder with a recipe and all that it points at, for the user to build.
"""

import contextlib
import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.like import warn_of_differences
from hvdkit.install.prepare import Prepared, prepare
from hvdkit.install.pypi import install_wheels
from hvdkit.install.request import Request
from hvdkit.install.routes.route import BUILD_TOOLS
from hvdkit.journal import Journal
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import recipe
from hvdkit.plan.resolve import resolve
from hvdkit.plan.target import Places
from hvdkit.probe.interpreter import Distribution, probe_interpreter
from hvdkit.settings import Setting, merged, prepend
from hvdkit.site.shell import clean_env

log = logging.getLogger(__name__)

PYTHON_TOOLS = ("pip", "wheel")  # Spack and EasyBuild build every Python package with these


@dataclass(frozen=True)
class Extras:
    tools: dict[str, Distribution]  # in the build's `tools` folder
    requirements: dict[str, Distribution]  # those of Horovod that the environment lacks

    @property
    def run_settings(self) -> list[Setting]:
        folders = {each.folder for each in self.requirements.values()}
        return [prepend("PYTHONPATH", folder, "Horovod's requirements") for folder in sorted(folders)]


def install_extras(prepared: Prepared) -> Extras:
    folder = prepared.target.places.folder
    prepared.journal.step("Installing the build tools")
    missing = [name for name in recipe().requirements if name not in prepared.python.distributions]
    return Extras(
        tools=_install([*BUILD_TOOLS, *PYTHON_TOOLS], folder / "tools", prepared),
        requirements=_install(missing, folder / "requirements", prepared),
    )


def horovod_under(prefix: Path) -> Path | None:
    return next(prefix.glob("lib*/python3*/site-packages/horovod"), None)


def with_horovod_at(plan: Plan, package: Path, why: str, needed: list[Setting]) -> Plan:
    """The plan of a module that points at this package. The tool keeps the record of the build's variables."""
    finding = [prepend("PYTHONPATH", package.parent, why), prepend("PATH", package.parents[3] / "bin", why)]
    outcome = {
        "environment": plan.environment.model_copy(update={"site_packages": package.parent}),
        "build_env": [],
        "run_env": merged([*plan.run_env, *needed, *finding]),
    }
    return plan.model_copy(update=outcome)


def _install(packages: list[str], prefix: Path, prepared: Prepared) -> dict[str, Distribution]:
    if not packages:
        return {}
    python = prepared.python.path
    install_wheels(packages, python, prepared.sources, prepared.journal, "--no-deps", "--prefix", prefix, into=prefix)
    search_path = ":".join(map(str, prefix.glob("lib*/python3*/site-packages")))
    seen = probe_interpreter(python, clean_env() | {"PYTHONPATH": search_path}).distributions
    return {name: found for name, found in seen.items() if found.folder.is_relative_to(prefix)}


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """Nothing is left in it if the work fails."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and an installed Horovod may depend on it. Name another with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


@contextlib.contextmanager
def prepared_folder(
    request: Request, folder: Path | None, tool: str, check: Callable[[Plan, Path], None]
) -> Iterator[Prepared]:
    """With no folder, one named after the tool and the module is made here. `check` refuses what the tool can't do."""
    expected = resolve(request.site, request.spec, Places()).plan
    for warning in expected.warnings:
        log.warning(warning)
    warn_of_differences(request.earlier_plan, expected)
    folder = (folder or Path(f"{tool}-{expected.module.partition('-')[2]}")).expanduser().resolve()
    check(expected, folder)
    with new_folder(folder):
        journal = Journal(request.folders.cache / "logs" / f"{folder.name}.log")
        yield prepare(request, Places(folder, scratch=folder), journal)
    journal.path.unlink()
