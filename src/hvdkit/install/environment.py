"""Creates a stack's environment, and the packaged compiler, CUDA and MPI that a plan calls for."""

import importlib.metadata
import platform
import re
import shlex
from pathlib import Path

import yaml
from packaging.utils import canonicalize_name

from hvdkit.install.pins import Pins
from hvdkit.install.pypi import install_wheels
from hvdkit.install.sources import Sources
from hvdkit.install.stack_wheels import MPI_WHEEL, install_stack_wheels
from hvdkit.journal import Journal, redact
from hvdkit.plan.stack_cuda import with_gpu_packages
from hvdkit.plan.target import Target
from hvdkit.settings import Setting
from hvdkit.site.families import Package
from hvdkit.site.mpi import Mpi
from hvdkit.site.shell import clean_env, environment_after, meaningful_changes
from hvdkit.spec.stack import GLOO_VARIABLE, Stack

# A process keeps the first libstdc++ that it loads. PyPI's frameworks would take the system's, which may be too old
# for the conda packages and for Horovod. LD_LIBRARY_PATH would fix that too, but would affect every other program.
_LOAD_OWN_LIBSTDCXX = "import _ctypes, sys; _ctypes.dlopen(sys.base_prefix + '/lib/libstdc++.so.6')\n"


def _mpi_package(target: Target) -> Package:
    return (target.mpi.packaged and target.mpi.row.package) or Package(version="")


def create_environment(stack: Stack, target: Target, pins: Pins, sources: Sources, journal: Journal) -> None:
    """Also leaves `<stack>.yml` in the build's folder: the same stack with every package pinned."""
    from hvdkit.install import conda

    places = target.places
    stack = with_gpu_packages(stack, target.gpu)
    journal.step(f"Creating the environment from {stack.path.name}")
    mpi = target.mpi
    abi = [spec.format(major=mpi.version.partition(".")[0]) for spec in mpi.row.conda_abi]
    records = conda.solve_stack(stack, _mpi_package(target).conda, abi, pins, sources, journal)
    conda.install(records, places.env, sources, journal)
    python = places.env / "bin" / "python"
    for site_packages in places.env.glob("lib/python3.*/site-packages"):
        (site_packages / "hvdkit-libstdcxx.pth").write_text(_LOAD_OWN_LIBSTDCXX)
    wheels = install_stack_wheels(stack, python, pins, sources, journal, into=places.env)
    wheels += install_mpi_wheels(python, list(filter(MPI_WHEEL.match, stack.pip)), target, pins, sources, journal)
    pinned = sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records)
    options = re.findall(r"-\S+(?: [^-].*?)?(?= -|$)", shlex.join(stack.pip_options))  # one option on each line
    record = {
        "channels": stack.channels,
        "dependencies": [*pinned, {"pip": [*options, *wheels]}],
        "variables": stack.variables | ({GLOO_VARIABLE: "1"} if stack.gloo else {}),
    }
    (places.folder / f"{stack.name}.yml").write_text(redact(yaml.safe_dump(record)), encoding="utf-8")
    if toolchain := [*target.compiler.packages, *(target.cuda.packages if target.cuda else [])]:
        journal.step("Installing the toolchain from conda-forge")
        records = conda.solve(toolchain, [], sources, journal, [*pins.toolchain.values()])
        conda.install(records, places.toolchain, sources, journal)
        _link_cuda_folders(places.toolchain)


def install_mpi_wheels(
    python: Path, from_stack: list[str], target: Target, pins: Pins, sources: Sources, journal: Journal
) -> list[str]:
    wheels, prefix = _mpi_package(target).pypi, target.mpi.prefix
    if not wheels:
        return []
    journal.step(f"Installing {target.mpi.row.title}")
    wanted, held = [*wheels, *from_stack], [*pins.python.values()]
    return install_wheels(wanted, python, sources, journal, "--prefix", prefix, pins=held, into=prefix)


def mpi_wheels(mpi: Mpi) -> dict[str, str]:
    """The versions of what `install_mpi_wheels` installed."""
    from_wheels = mpi.packaged and mpi.row.package and mpi.row.package.pypi
    folders = [str(folder) for folder in mpi.prefix.glob("lib/python3.*/site-packages")] if from_wheels else []
    return {canonicalize_name(found.name): found.version for found in importlib.metadata.distributions(path=folders)}


def conda_packages(prefix: Path) -> list[str]:
    return sorted(path.stem for path in (prefix / "conda-meta").glob("*.json"))


def activation_settings(root: Path) -> list[Setting]:
    """What `conda activate` would set for these packages, such as JAVA_HOME."""
    before = clean_env() | {"CONDA_PREFIX": str(root)}
    scripts = sorted(root.glob("etc/conda/activate.d/*.sh"))
    after, _ = environment_after('for script; do . "$script"; done', scripts, before)
    return meaningful_changes(before, after, "set by the stack's conda packages")


def _link_cuda_folders(toolchain: Path) -> None:
    """conda-forge keeps the toolkit under targets/, and CMake looks for it beside bin/."""
    for folder in toolchain.glob(f"targets/{'sbsa' if platform.machine() == 'aarch64' else '*'}-linux"):
        (toolchain / "include").mkdir(exist_ok=True)
        for header in (folder / "include").iterdir():
            if not (toolchain / "include" / header.name).exists():
                (toolchain / "include" / header.name).symlink_to(header)
        if not (toolchain / "lib64").exists():
            (toolchain / "lib64").symlink_to(folder / "lib")
