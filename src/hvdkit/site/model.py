"""The site file's format. docs/reference.md describes every key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from hvdkit.errors import InputError
from hvdkit.formats import StoredFormat
from hvdkit.record import Record
from hvdkit.site.schedulers.table import LOCAL, usual_name
from hvdkit.site.values import (
    Architectures,
    CpuTarget,
    Days,
    Folder,
    FolderOrUrl,
    GpuRequest,
    Lower,
    MemorySize,
    Minutes,
    Modules,
    Names,
    NodeCounts,
    Rate,
    Share,
    Variables,
    Words,
    squashed,
    suggestion,
)

FORMAT = StoredFormat(1)

GpuMode = Literal["none", "nccl", "mpi"]


class Section(Record):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)


class Overrides(Section):
    """What an MPI, a partition, or an MPI on one partition adds to a job."""

    env: Variables = {}
    launcher: Words = []  # replaces the whole launch command
    launcher_options: Words = []
    scheduler_options: Words = []
    pmi: Annotated[str, Lower] | None = None


class MpiEntry(Overrides):
    modules: Modules = []
    prefix: Folder | None = None
    packaged: str | None = None
    modulepath: Folder | None = None  # the folder that its module adds to MODULEPATH, in a hierarchy
    build_env: Variables = {}
    gpu: Annotated[GpuMode, Lower] | None = None
    cuda_aware: bool | None = None

    @model_validator(mode="after")
    def _one_source(self) -> "MpiEntry":
        if self.packaged and self.prefix:
            raise ValueError("give either `prefix` or `packaged`, not both")
        return self


def _by_mpi_name(table: Any) -> Any:
    """Names end up in module names, so `Open MPI` becomes `openmpi`."""
    if not isinstance(table, dict):
        return table
    names = [re.sub(r"\s", "", name).lower() for name in table]
    if bad := [name for name in names if not re.fullmatch(r"[a-z0-9][a-z0-9_.+-]*", name) or name == "all"]:
        raise ValueError(f"'{bad[0]}' can't name an MPI; use letters, digits, '.', '_' and '-'")
    if len({squashed(name) for name in names}) < len(names):
        raise ValueError(f"two of {', '.join(table)} are the same name")
    return dict(zip(names, table.values(), strict=True))


class Partition(Overrides):
    queue: str | None = None  # the scheduler's name for it, where that differs
    cores_per_node: PositiveInt | None = None
    threads_per_core: PositiveInt = 1  # as the scheduler counts them
    memory_per_node: MemorySize | None = None
    ranks_per_node: PositiveInt | None = None
    gpus_per_node: Annotated[int, Field(ge=0)] = 0
    gpu_request: GpuRequest | None = None
    cpu: CpuTarget | None = None
    cuda_arch: Architectures = []
    network: str | None = None
    bandwidth: Rate | None = None  # the bus bandwidth that an allreduce across nodes should reach
    mpi: Annotated[dict[str, Overrides], BeforeValidator(_by_mpi_name)] = {}


class SchedulerSection(Section):
    kind: Annotated[str, AfterValidator(usual_name)] = LOCAL
    account: str | None = None
    gpu_request: GpuRequest | None = None
    options: Words = []


class CudaEntry(Section):
    modules: Modules = []
    prefix: Folder | None = None
    arch: Architectures = []
    driver: Annotated[str, Field(pattern=r"^\d+(\.\d+)*$")] | None = None
    nccl: Folder | None = None
    nccl_plugin: Folder | None = None


class Mirrors(Section):
    conda: str | None = None
    pypi: str | None = None


class Verify(Section):
    results: Folder | None = None
    nodes: NodeCounts = []
    require: Names = []
    benchmarks: FolderOrUrl | None = None
    min_efficiency: Share = 0.75
    max_drop: Share = 0.1
    time_limit: Minutes | None = None  # of each job
    max_pending: Minutes = 360  # in the queue
    max_age: Days = 30  # of a pass that still counts
    variables: Variables = {}  # of the checks, as `reframe -S` takes them
    reframe_config: Folder | None = None  # a file, whose handlers of performance logs `verify` uses too


class Site(Section):
    format: int = FORMAT.version
    prefix: Folder | None = None
    cache_dir: Folder | None = None
    build_dir: Folder | None = None
    keep_unused_days: Annotated[int, Field(ge=1, le=36500)] = 30
    modules: Modules = []
    compiler: str | None = None
    cpu: CpuTarget | None = None
    env: Variables = {}
    build_env: Variables = {}
    mirrors: Mirrors = Mirrors()
    cuda: CudaEntry = CudaEntry()
    scheduler: SchedulerSection = SchedulerSection()
    verify: Verify = Verify()
    mpi: Annotated[dict[str, MpiEntry], BeforeValidator(_by_mpi_name)] = {}
    partition: dict[str, Partition] = {}

    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """Where this was read from; None for a site that has no file."""
        return self._file

    @property
    def names_gpu_architectures(self) -> bool:
        return bool(self.cuda.arch) or any(partition.cuda_arch for partition in self.partition.values())

    def shareable(self) -> dict[str, Any]:
        """What was declared, less the URLs, which may hold passwords."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"mirrors": True, "verify": {"benchmarks"}})

    @model_validator(mode="after")
    def _partitions_name_known_mpis(self) -> "Site":
        for name, partition in self.partition.items():
            if self.mpi and (unknown := sorted(partition.mpi.keys() - self.mpi.keys())):
                raise ValueError(f"partition.{name}.mpi.{unknown[0]}: no such MPI; {suggestion(unknown[0], self.mpi)}")
        return self

    def partitions(self, name: str | None) -> dict[str, Partition]:
        """The partition of that name, or all of them."""
        if name is None:
            return self.partition
        if name not in self.partition:
            raise InputError(f"The site has no partition '{name}'; {suggestion(name, self.partition)}")
        return {name: self.partition[name]}
