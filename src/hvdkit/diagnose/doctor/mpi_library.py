"""Identifies an MPI from its shared library alone, since a run-time-only installation has no mpicc to ask."""

import re
from dataclasses import dataclass
from pathlib import Path

from hvdkit.probe.launcher import Launcher
from hvdkit.probe.mpi import with_driver_stubs
from hvdkit.probe.run import ask
from hvdkit.process import Environ
from hvdkit.site.families import Family, recognised

# The C library itself, not its C++, Fortran or GPU companions.
MPI_NAME = re.compile(r"lib(mpi|mpich|mpi_(abi|ibm|(cray|gnu|intel|nvidia|aocc|amd)(_\d+)?))\.so")


@dataclass(frozen=True)
class MpiLibrary:
    path: Path
    text: str  # from MPI_Get_library_version; "" if it doesn't load
    row: Family | None = None  # its row of recipes/mpis.yml, if it is a known MPI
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

    def takes_gpu_buffers(self, env: Environ) -> bool:
        return self.row is not None and self.row.takes_gpu_buffers(self.text, self.path, self.prefix / "bin", env)

    def has_same_pmi_as(self, launcher: Launcher) -> bool:
        return self.row is not None and self.row.launch.pmi == launcher.pmi

    def came_with(self, launcher: Launcher) -> bool:
        # The folder counts too, because MVAPICH's Hydra reports the version of the MPICH that it is based on.
        in_same_prefix = launcher.path.parent.resolve() == self.prefix / "bin"
        same_series = self.version.split(".")[:2] == launcher.version.split(".")[:2]
        return self.has_same_pmi_as(launcher) and (in_same_prefix or same_series)


def recognise(path: Path, text: str, env: Environ) -> MpiLibrary:
    unknown = MpiLibrary(path, text.strip())
    known = recognised(text, path, unknown.prefix / "bin", env)
    return MpiLibrary(path, unknown.text, *known) if known else unknown


def ask_mpi(python: Path, library: Path, env: Environ, timeout: float) -> MpiLibrary:
    env = with_driver_stubs(library, env)
    reply = ask([python], "mpi_version", library, env=env, timeout=timeout)
    if not reply.answers:
        return MpiLibrary(library.resolve(), "", failure=reply.output or f"exit code {reply.exit_code}")
    return recognise(library.resolve(), reply.answers[0]["text"], env)
