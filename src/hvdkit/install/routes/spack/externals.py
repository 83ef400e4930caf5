"""What the site and the frameworks' environment already have, as entries of Spack's `packages` section."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hvdkit.errors import InputError
from hvdkit.plan.plan import Plan
from hvdkit.plan.target import Target
from hvdkit.plan.variables import overriding_settings
from hvdkit.probe.interpreter import FRAMEWORKS, Distribution, Interpreter
from hvdkit.record import Record
from hvdkit.settings import Setting, applied, prepend
from hvdkit.site.families import Question

_NCCL_WHEELS = {"12": "nvidia-nccl-cu12", "13": "nvidia-nccl-cu13"}  # those that have a recipe
_FRAMEWORK_PACKAGES = {"tensorflow": "py-tensorflow", "pytorch": "py-torch"}
_COMPILERS = {"gcc": ("gcc", "languages=c,c++"), "clang": ("llvm", "+clang ~flang")}
_C_DRIVERS = {"clang++": "clang", "g++": "gcc", "c++": "cc", "CC": "cc"}


class External(Record):
    name: str
    version: str
    prefix: Path
    details: str = ""  # the rest of its spec
    attributes: dict[str, Any] = {}


def checked_path(path: Path) -> Path:
    if found := re.search(r"[^\w/.+@-]", str(path)):
        raise InputError(f"{str(path)!r} holds {found[0]!r}, which Spack's compiler wrapper can't take.")
    return path


def packages_section(externals: Iterable[External]) -> dict[str, Any]:
    """A key that ends in a colon replaces whatever the user's own configuration says of that package."""
    section = {}
    for external in externals:
        entry: dict[str, Any] = {
            "spec": f"{external.name}@{external.version} {external.details}".strip(),
            "prefix": str(checked_path(external.prefix)),
        }
        if external.attributes:
            entry["extra_attributes"] = external.attributes
        section[f"{external.name}:"] = {"buildable": False, "externals": [entry]}
    return section


def modifications(settings: list[Setting]) -> dict[str, dict[str, str]]:
    """Settings in the form that Spack's configuration takes."""
    assigned = {setting.name for setting in settings if setting.how == "set"}
    groups: dict[str, dict[str, str]] = {}
    for name, value in applied(settings).items():
        groups.setdefault("set" if name in assigned else "prepend_path", {})[name] = value
    return groups


def cuda_variants(plan: Plan) -> str:
    return f"+cuda cuda_arch={','.join(map(str, plan.cuda_arch))}" if plan.cuda else "~cuda"


def nccl_wheel(plan: Plan, python: Interpreter) -> str | None:
    name = _NCCL_WHEELS.get(plan.cuda.major) if plan.cuda else None
    return name if plan.nccl and plan.nccl.from_wheel and name in python.distributions else None


def compiler_external(target: Target) -> External:
    compiler, mpi = target.compiler, target.mpi
    cxx = compiler.path
    driver = next((name for name in _C_DRIVERS if name in cxx.name), "")
    c = driver and shutil.which(cxx.name.replace(driver, _C_DRIVERS[driver]), path=f"{cxx.parent}:{target.env['PATH']}")
    if not c or compiler.kind not in _COMPILERS:
        raise InputError(f"Spack needs the C compiler that goes with {cxx}. Name a g++ or a clang++ with --compiler.")
    name, details = _COMPILERS[compiler.kind]
    attributes: dict[str, Any] = {"compilers": {"c": c, "cxx": str(cxx)}}
    if target.modules.settings:
        attributes["environment"] = modifications(target.modules.settings)
    # Without these, conda's Python would hand the MPI another UCX or libfabric than its own.
    folders = dict.fromkeys(library.parent for library in (mpi.library, *mpi.dependencies.values()))
    attributes["extra_rpaths"] = [str(folder) for folder in sorted(folders, key=lambda at: at.is_relative_to("/usr"))]
    return External(name=name, version=compiler.version, prefix=cxx.parents[1], details=details, attributes=attributes)


def mpi_external(plan: Plan, target: Target, folder: Path) -> External:
    mpi = target.mpi
    name, prefix, details = mpi.row.spack[0], mpi.prefix, ""
    if target.gpu == "mpi" and isinstance(mpi.row.cuda_aware, Question):
        details = "+cuda"
    if name == "intel-oneapi-mpi":
        # Its recipe looks in <prefix>/mpi/<release>, a layout that only some of Intel's installers leave.
        layout = re.match(r"2021\.[1-9]\d|20(2[2-9]|[3-9]\d)\.\d+", mpi.version)
        prefix, details = folder / "oneapi", "~envmods +generic-names"
        link = prefix / "mpi" / (layout[0] if layout else mpi.version)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(mpi.prefix)
    attributes: dict[str, Any] = {}
    if needed := [*target.modules.settings, *(prepend("LD_LIBRARY_PATH", each, "") for each in mpi.library_path)]:
        attributes["environment"] = modifications(needed)
    if own := overriding_settings(target, plan.environment):
        attributes["horovod_build_env"] = json.dumps([[each.name, each.value, each.how == "prepend"] for each in own])
    return External(name=name, version=mpi.version, prefix=prefix, details=details, attributes=attributes)


def gpu_externals(plan: Plan, python: Interpreter) -> list[External]:
    externals = [External(name="cuda", version=plan.cuda.version, prefix=plan.cuda.prefix)] if plan.cuda else []
    if plan.nccl and not nccl_wheel(plan, python):
        nccl = plan.nccl
        externals.append(
            External(name="nccl", version=nccl.version, prefix=nccl.include.parent, details=cuda_variants(plan))
        )
    return externals


def python_externals(plan: Plan, python: Interpreter, others: dict[str, Distribution]) -> list[External]:
    """The interpreter with its frameworks, and the other distributions that the recipe depends on."""
    have = python.distributions
    found = {f"py-{name}": (distribution, "") for name, distribution in others.items()}
    for framework in plan.environment.frameworks:
        distribution = next(have[name] for name in FRAMEWORKS[framework] if name in have)
        found[_FRAMEWORK_PACKAGES[framework]] = (distribution, cuda_variants(plan))
    if "tensorflow" in plan.environment.frameworks and (keras := have.get("keras")):
        found["py-keras"] = (keras, "" if keras.version.startswith("2.") else "backend=tensorflow")
    if wheel := nccl_wheel(plan, python):
        found[f"py-{wheel}"] = (have[wheel], "")
    return [
        External(name="python", version=python.version, prefix=python.prefix),
        *(
            External(
                name=name,
                version=distribution.version.partition("+")[0],
                prefix=distribution.folder.parents[2],  # above lib/python3.x/site-packages
                details=f"{details} ^python@{python.version}".strip(),
            )
            for name, (distribution, details) in sorted(found.items())
        ),
    ]
