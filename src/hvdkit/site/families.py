"""The MPI table, `recipes/mpis.yml`: all that differs between MPIs."""

import functools
import re
from pathlib import Path
from typing import Literal

from hvdkit.process import Environ, capture
from hvdkit.record import Record
from hvdkit.resources import RECIPES, read_table
from hvdkit.site.values import squashed


class Variable(Record):
    name: str
    why: str
    value: str = ""
    folders: list[str] = []
    when: Literal["always", "gpu-mpi"] = "always"
    release: str | None = None
    without: str | None = None


class Question(Record):
    """True where the pattern is found in the library's version text, or in what the command prints."""

    command: list[str] = []
    pattern: str
    or_in_library: str | None = None  # text in the library's file that proves it too

    def holds(self, text: str, library: Path, programs: Path, env: Environ) -> bool:
        if self.or_in_library and self.or_in_library.encode() in library.read_bytes():
            return True
        said = capture([programs / self.command[0], *self.command[1:]], env).stdout if self.command else ""
        return re.search(self.pattern, text + said) is not None


class Package(Record):
    version: str
    conda: list[str] = []
    pypi: list[str] = []


class LaunchCommands(Record):
    alone: list[str]
    as_root: list[str] = []
    in_system_folder: list[str] = []
    pmi: str
    other_pmis: list[str] = []
    pmi2_library: str | None = None
    hosts_file: str | None = None
    across_nodes: list[str]
    local_rank: str | None = None
    forward: str | None = None
    label: list[str] = []


class Family(Record):
    name: str
    title: str
    version: str
    confirm: Question | None = None
    modules: str
    root_variable: str | None = None
    compiler: str | None = None
    package: Package | None = None
    spack: list[str]
    conda_abi: list[str]
    cuda_aware: Question | bool = False
    build_env: list[Variable] = []
    run_env: list[Variable] = []
    yield_when_idle: dict[str, str] = {}
    launch: LaunchCommands

    def version_in(self, text: str) -> str | None:
        match = re.match(self.version, text.strip())
        return match[1] if match else None

    def takes_gpu_buffers(self, text: str, library: Path, programs: Path, env: Environ) -> bool:
        aware = self.cuda_aware
        return aware if isinstance(aware, bool) else aware.holds(text, library, programs, env)


@functools.cache
def families() -> dict[str, Family]:
    table = read_table(RECIPES / "mpis.yml")
    return {name: Family(name=name, **row) for name, row in table.items()}


def recognised(text: str, library: Path, programs: Path, env: Environ) -> tuple[Family, str] | None:
    """The family and version of the library that gave this version text."""
    for row in families().values():
        if (version := row.version_in(text)) and (not row.confirm or row.confirm.holds(text, library, programs, env)):
            return row, version
    return None


def family_named(name: str) -> Family | None:
    return next((family for family in families().values() if squashed(name) == squashed(family.name)), None)
