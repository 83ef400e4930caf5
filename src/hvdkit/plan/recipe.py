"""What `recipes/` says: the source to build, our changes to it, the versions that it supports, and its variables."""

import functools
import platform
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from hvdkit.record import Record, digest
from hvdkit.resources import RECIPES, load_from_recipes, read_table
from hvdkit.settings import Setting, assign, prepend
from hvdkit.site.mpi import Mpi

if TYPE_CHECKING:
    from recipes import horovod_series
    from recipes import horovod_variables as horovod_variables
else:
    horovod_series = load_from_recipes("horovod_series")
    horovod_variables = load_from_recipes("horovod_variables")  # the one source of them, for all routes

T = TypeVar("T")

patches, added_files = horovod_series.patches, horovod_series.added_files

FOLDER = RECIPES / "horovod"
SPACK_REPOSITORY = RECIPES / "spack_repo" / "hvdkit"
TITLES = {"python": "Python", "tensorflow": "TensorFlow", "pytorch": "PyTorch", "gcc": "GCC"}


class CudaLimits(Record):
    gcc: str
    driver: str
    architectures: tuple[int, int]


class BundledCode(Record):
    version: str
    license: str
    purl: str
    only_with_gloo: bool = False


class BreakingRelease(Record):
    package: str
    since: str
    framework: str
    up_to: str


class Recipe(Record):
    version: str
    sha256: str
    requirements: list[str]
    abilities: list[str]
    bundled: dict[str, BundledCode]
    supported: dict[str, tuple[str, str]]
    oldest_gcc: dict[str, dict[str, str]]
    newest_python: dict[str, dict[str, str]]
    cuda_on_pypi: dict[str, dict[str, dict[str, str]]]
    nccl_on_pypi: dict[str, dict[str, str]]
    breaking_releases: list[BreakingRelease]
    cuda: dict[str, CudaLimits]

    def cuda_of_wheels(self, framework: str) -> dict[str, str]:
        """For this machine's processor."""
        return self.cuda_on_pypi.get(platform.machine(), {}).get(framework, {})

    @property
    def archive(self) -> str:
        return f"horovod-{self.version}.tar.gz"


@functools.cache
def recipe() -> Recipe:
    return Recipe(**read_table(FOLDER / "horovod.yml"))


def source_digest() -> str:
    return digest(recipe().sha256, horovod_series.checksum())


def row_for(version: str, rows: Mapping[str, T]) -> T | None:
    """From a table whose keys are the versions from which each row holds."""
    return next((row for first, row in reversed(list(rows.items())) if version and not older(version, first)), None)


def older(version: str, bound: str) -> bool:
    """Compared only as far as both go: 2.22.1 is not newer than 2.22, and an open version is never out of range."""
    left, right = (
        [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", text)[0])] for text in (version, bound)
    )
    shared = min(len(left), len(right))
    return left[:shared] < right[:shared]


def describe_mpi(mpi: Mpi) -> horovod_variables.Mpi:
    return horovod_variables.Mpi(
        mpi.family, mpi.row.model_dump(), str(mpi.prefix), str(mpi.wrapper), mpi.folders, mpi.version
    )


def as_settings(variables: Iterable[horovod_variables.Variable]) -> list[Setting]:
    return [(prepend if each.prepend else assign)(each.name, each.value, each.why) for each in variables]
