"""Writes a Spack environment in which Horovod is all that is left to compile."""

import shutil
from pathlib import Path
from typing import Any

import archspec.cpu
import yaml

from hvdkit.install.prepare import Prepared
from hvdkit.install.routes.outside import PYTHON_TOOLS, install_extras
from hvdkit.install.routes.spack import externals
from hvdkit.install.routes.spack.externals import External
from hvdkit.install.source import fetch_archive
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import SPACK_REPOSITORY, recipe
from hvdkit.plan.target import Target
from hvdkit.plan.variables import settings_for_the_mpi
from hvdkit.probe.interpreter import Interpreter
from hvdkit.resources import RECIPES, read_table
from hvdkit.settings import Setting

_SPACK_HEADER = """\
# Written by hvdkit. `spack -e FOLDER install` builds it. A key that ends in a colon overrides your own configuration.
"""
_FRAMEWORKS_HEADER = """\
# Python, the frameworks and the build tools, ready-made. Spack builds whatever you delete here from source.
"""


def write_environment(folder: Path, prepared: Prepared, *, modules: bool) -> list[Setting]:
    """`modules` has Spack write module files. Returns what a run needs beyond the plan and Horovod itself."""
    plan, target, python = prepared.plan, prepared.target, prepared.python
    sources, journal = prepared.sources, prepared.journal
    compiler, mpi = externals.compiler_external(target), externals.mpi_external(plan, target, folder)
    extras = install_extras(prepared)
    tools, added = extras.tools, extras.requirements
    needed = {name: added.get(name) or python.distributions[name] for name in recipe().requirements}
    needed |= {name: tools[name] for name in ("setuptools", *PYTHON_TOOLS)}
    ready_made = [
        *externals.python_externals(plan, python, needed),
        External(name="cmake", version=tools["cmake"].version, prefix=tools["cmake"].folder / "cmake" / "data"),
        External(name="ninja", version=tools["ninja"].version, prefix=folder / "tools"),
    ]
    _write(folder / "frameworks.yaml", _FRAMEWORKS_HEADER, {"packages": externals.packages_section(ready_made)})

    # Spack then needs no network, and the site's mirror or an offline bundle serves it too.
    mirrored = folder / "mirror/_source-cache/archive" / recipe().sha256[:2] / f"{recipe().sha256}.tar.gz"
    mirrored.parent.mkdir(parents=True)
    shutil.copyfile(fetch_archive(sources, journal), mirrored)

    common = read_table(RECIPES / "environments" / "common.yaml")
    site = externals.packages_section([compiler, mpi, *externals.gpu_externals(plan, python)])
    providers = {"mpi:": mpi.name, "c:": compiler.name, "cxx:": compiler.name}
    cpu = cpu_target(target)
    if not archspec.cpu.TARGETS[cpu] <= archspec.cpu.host():
        common["concretizer"]["targets"] = {"host_compatible": False}
    content = {
        "specs": [f"{horovod_spec(plan, python)} target={cpu} ^{mpi.name}"],
        "include": ["frameworks.yaml"],
        "repos": {"hvdkit": str(externals.checked_path(SPACK_REPOSITORY))},
        "mirrors": {"hvdkit": {"url": (folder / "mirror").as_uri(), "binary": False}},
        "view": False,
        "concretizer": common["concretizer"],
        "packages": {virtual: {"require": [name]} for virtual, name in providers.items()} | site,
        "modules": _module_settings(common["modules"], plan, target) if modules else {"default": {"enable:": []}},
    }
    if modules:  # Spack writes module files only for what it installs, so nothing may be installed already
        content |= {"config": {"install_tree": {"root": "$env/store"}}, "upstreams:": {}}
    _write(folder / "spack.yaml", _SPACK_HEADER, {"spack": content})
    return extras.run_settings


def horovod_spec(plan: Plan, python: Interpreter) -> str:
    words = [
        f"hvdkit.py-horovod@{plan.horovod}",
        f"frameworks={','.join(plan.environment.frameworks)}",
        f"controllers={'mpi,gloo' if plan.environment.gloo else 'mpi'}",
        externals.cuda_variants(plan),
        f"gpu_operations={plan.gpu}",
    ]
    if plan.nccl:
        words.append(f"nccl_from={'wheel' if externals.nccl_wheel(plan, python) else 'nccl'}")
    return " ".join(words)


def cpu_target(target: Target) -> str:
    """The oldest processor that has what the plan compiles for and whose code all compute nodes run."""
    cpus = [archspec.cpu.TARGETS[name] if name else archspec.cpu.host() for name in target.cpus]
    common = [kind for kind in (cpus[0], *cpus[0].ancestors) if all(kind <= cpu for cpu in cpus)]
    best = max(common, key=lambda kind: (sum(flag[2:] in kind for flag in target.cpu_flags), -len(kind.ancestors)))
    return str(best.name)


def _module_settings(common: dict[str, Any], plan: Plan, target: Target) -> dict[str, Any]:
    """The recipe sets what the MPI table has; the site's modules and the other variables are added here."""
    in_recipe = settings_for_the_mpi(target)
    settings = [each for each in plan.run_env if each not in in_recipe and each.name != "HVDKIT_BUILD"]
    settings = [each for each in settings if not Path(each.value).is_relative_to(target.places.packages)]
    tcl = common["default"]["tcl"]
    tcl["projections"]["py-horovod"] = plan.module
    tcl["py-horovod"] |= {"load": plan.modules, "environment": externals.modifications(settings)}
    return common


def _write(path: Path, header: str, content: dict[str, Any]) -> None:
    path.write_text(header + yaml.safe_dump(content, sort_keys=False, width=1000), encoding="utf-8")
