"""An MPI known only by its shared library: run-time installations have no compiler wrapper to ask."""

import re
from dataclasses import dataclass
from pathlib import Path

from hvdkit.probe.launcher import Launcher
from hvdkit.probe.run import ask
from hvdkit.process import Environ, capture
from hvdkit.site.families import Family, Question, families

# The C library itself, not its C++, Fortran or GPU companions.
MPI_NAME = re.compile(r"lib(mpi|mpich|mpi_(abi|ibm|(cray|gnu|intel|nvidia|aocc|amd)(_\d+)?))\.so")


@dataclass(frozen=True)
class MpiLibrary:
    path: Path
    text: str  # from MPI_Get_library_version; "" if it doesn't load
    row: Family | None = None
    version: str = ""
    failure: str = ""

    @property
    def title(self) -> str:
        return f"{self.row.title} {self.version}" if self.row else self.text.partition("\n")[0] or "an MPI"

    def __str__(self) -> str:
        return f"{self.title} at {self.path}"

    @property
    def prefix(self) -> Path:
        root = next((up.parent for up in self.path.parents if up.name in ("lib", "lib64")), self.path.parent)
        return root.parent if root.name == "intel64" else root

    def holds(self, question: Question | bool, env: Environ) -> bool:
        if isinstance(question, bool):
            return question
        command = question.command
        said = capture([self.prefix / "bin" / command[0], *command[1:]], env).stdout if command else ""
        return re.search(question.pattern, self.text + said) is not None

    def speaks_with(self, launcher: Launcher) -> bool:
        return self.row is not None and self.row.launch.pmi == launcher.pmi

    def came_with(self, launcher: Launcher) -> bool:
        # MVAPICH's Hydra has the version of the MPICH that it is based on.
        beside = launcher.path.parent.resolve() == self.prefix / "bin"
        return self.speaks_with(launcher) and (beside or self.version.split(".")[:2] == launcher.version.split(".")[:2])


def recognise(path: Path, text: str, env: Environ) -> MpiLibrary:
    unknown = MpiLibrary(path, text.strip())
    for row in families().values():
        if (version := row.version_in(text)) and unknown.holds(row.confirm or True, env):
            return MpiLibrary(path, unknown.text, row, version)
    return unknown


def ask_mpi(python: Path, library: Path, env: Environ, timeout: float) -> MpiLibrary:
    reply = ask([python], "mpi_version", library, env=env, timeout=timeout)
    if not reply.answers:
        return MpiLibrary(library.resolve(), "", failure=reply.output or f"exit code {reply.exit_code}")
    return recognise(library.resolve(), reply.answers[0]["text"], env)
