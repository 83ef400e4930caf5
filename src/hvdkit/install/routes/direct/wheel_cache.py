"""Built wheels, kept under a hash of all that affects them."""

import platform
import re
import shutil
import zipfile
import zlib
from pathlib import Path

from hvdkit.files import replacing
from hvdkit.install.environment import conda_packages
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import horovod_variables, source_digest
from hvdkit.plan.target import Target
from hvdkit.probe.interpreter import FRAMEWORKS, Interpreter
from hvdkit.record import digest
from hvdkit.settings import applied

_AFFECTS_THE_WHEEL = re.compile(r".*(torch|tensorflow|mpi|mvapich|nccl|abseil|protobuf)|cmake")


def wheel_key(plan: Plan, target: Target, python: Interpreter) -> str:
    def without_folder_names(text: object) -> str:
        # Every build has folders of its own, and the wheel refers to neither.
        return str(text).replace(str(target.places.folder), "<build>").replace(str(target.places.scratch), "<scratch>")

    from_modules = [
        setting for setting in target.modules.settings if not horovod_variables.LEAKS.fullmatch(setting.name)
    ]
    names = [name for candidates in FRAMEWORKS.values() for name in candidates]
    return digest(
        source_digest(),
        {name: without_folder_names(value) for name, value in applied([*from_modules, *plan.build_env]).items()},
        [platform.machine(), platform.libc_ver(), python.abi, plan.environment.cuda],
        {name: python.distributions[name].version for name in names if name in python.distributions},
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
