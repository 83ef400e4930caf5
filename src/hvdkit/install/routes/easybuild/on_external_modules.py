"""An easyconfig for a Python, an MPI and a compiler that EasyBuild didn't build, and modules that provide them."""

import re
import shlex
import shutil
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.prepare import Prepared, link_nccl
from hvdkit.install.routes.easybuild.easyconfig import NAME, TEMPLATES, Easyconfig, Written, write_easyconfig
from hvdkit.install.routes.outside import install_extras
from hvdkit.install.source import fetch_archive
from hvdkit.jobs.launch import launch_alone
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import recipe
from hvdkit.plan.variables import build_settings
from hvdkit.publish.render import render, summary
from hvdkit.settings import Setting, merged, prepend
from hvdkit.site.shell import is_on_system_path
from hvdkit.text import minor_release


def check_path(path: Path) -> None:
    if found := re.search(r"[^\w/.+@-]", str(path)):
        raise InputError(f"{str(path)!r} holds {found[0]!r}, which EasyBuild would hand to a shell unquoted.")


def check_plan(plan: Plan, folder: Path) -> None:
    check_path(folder)
    python = plan.environment.python
    if plan.environment.users_own:
        check_path(python)
        if python.with_name("python").resolve() != python.resolve():
            raise InputError(f"EasyBuild runs `python`, but in {python.parent} that isn't {python.name}.")
    for setting in plan.build_env:
        if found := re.search(r"%\(\w+\)s", setting.value):
            raise InputError(f"The value of {setting.name} holds {found[0]}, which EasyBuild takes for a template.")


def write_with_external_modules(prepared: Prepared) -> Written:
    plan, target, folder = prepared.plan, prepared.target, prepared.target.places.folder
    extras = install_extras(prepared)
    link_nccl(prepared)
    # EasyBuild then needs no network, and the site's mirror or an offline bundle serves it too.
    shutil.copyfile(fetch_archive(prepared.sources, prepared.journal), folder / recipe().archive)

    label, modulepath = plan.module.partition("-")[2], folder / "modules"
    tools, environment = f"{NAME}-build-tools/{label}", f"{NAME}-environment/{label}"
    finding_tools = [
        prepend("PATH", folder / "tools" / "bin", "CMake and Ninja"),
        prepend("PYTHONPATH", extras.tools["pip"].folder, "pip and setuptools"),
    ]
    _write_module(modulepath / tools, "What compiling Horovod needs", [], finding_tools)
    _write_module(modulepath / environment, summary(plan), plan.modules, _run_settings(prepared, extras.run_settings))

    easyconfig = Easyconfig(
        toolchain=None,
        versionsuffix=f"-{label}",
        built_with=summary(plan),
        build_dependencies=[f"({tools!r}, EXTERNAL_MODULE)"],
        dependencies=[f"({environment!r}, EXTERNAL_MODULE)"],
        build_settings=_build_settings(prepared),
        quote=shlex.quote,
        frameworks=list(plan.environment.frameworks),
        features=plan.features,
        launcher=launch_alone(plan.mpi, target.entry),
        python=str(plan.environment.python),
        python_release=minor_release(prepared.python.version),
    )
    return Written(easyconfig, write_easyconfig(easyconfig, folder), modulepath, extras.run_settings)


def _build_settings(prepared: Prepared) -> list[Setting]:
    plan = prepared.plan
    # As for an environment that isn't part of the build: no run path may be relative to where Horovod will be.
    settings = build_settings(prepared.target, plan.environment.model_copy(update={"users_own": True}), plan.nccl)
    compilers = plan.compiler.path.parent
    if is_on_system_path(compilers):
        return settings
    return [prepend("PATH", compilers, "the binutils that go with the compiler"), *settings]


def _run_settings(prepared: Prepared, extra: list[Setting]) -> list[Setting]:
    """The plan's, less those that are about a build of hvdkit's own."""
    plan, packages = prepared.plan, prepared.target.places.packages
    kept = [each for each in plan.run_env if each.name != "HVDKIT_BUILD"]
    kept = [each for each in kept if not Path(each.value).is_relative_to(packages)]
    return merged([*kept, *extra, prepend("PATH", plan.environment.python.parent, "the Python with the framework")])


def _write_module(path: Path, description: str, modules: list[str], settings: list[Setting]) -> None:
    path.parent.mkdir(parents=True)
    text = render(TEMPLATES / "external-module.tcl.j2", description=description, modules=modules, settings=settings)
    path.write_text(text, encoding="utf-8")
