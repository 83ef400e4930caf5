"""Finds an MPI installation and establishes the facts about it."""

import os
import shutil
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.probe.checksums import sha256_of
from hvdkit.probe.elf import dependencies
from hvdkit.probe.launcher import SCHEDULERS_LAUNCHER, probe_launcher
from hvdkit.probe.mpi import find_library, library_version, with_driver_stubs
from hvdkit.process import Environ
from hvdkit.record import Record
from hvdkit.settings import applied, prepend
from hvdkit.site.families import Family, families, recognised

FABRIC_LIBRARIES = ("libucp.", "libucs.", "libfabric.")
_WRAPPERS = ("mpicxx", "mpic++", "mpiCC")
_TIMEOUT_SECONDS = 30


class Mpi(Record):
    name: str  # the site's name for it, which is part of the module's
    family: str
    version: str
    prefix: Path
    wrapper: Path
    library: Path
    sha256: str = ""
    packaged: bool = False
    cuda_aware: bool | None = None  # None where it wasn't asked
    folders: list[str] = []  # those of the MPI table's folders that exist under the prefix
    library_path: list[Path] = []  # what it needs on LD_LIBRARY_PATH, beyond what its modules put there
    dependencies: dict[str, Path] = {}
    why_no_launcher: str | None = None  # None where a launcher of its own can start ranks on one host

    @property
    def row(self) -> Family:
        return families()[self.family]

    @property
    def title(self) -> str:
        return f"{self.row.title} {self.version}"


def find_wrapper(search_path: str, env: Environ) -> Path | None:
    """The C++ wrapper of the first MPI on a search path, unless a module names its root outright."""
    roots = [env.get(row.root_variable or "") for row in families().values() if row.compiler]
    for folder in (*(f"{root}/bin" for root in roots if root), *search_path.split(":")):
        for name in _WRAPPERS:
            if folder and (found := shutil.which(name, path=folder)):
                return Path(os.path.abspath(found))
    return None


def identify(
    wrapper: Path,
    env: Environ,
    name: str | None = None,
    *,
    user_library_path: str = "",
    cuda_prefix: Path | None = None,
    ask_cuda: bool = False,
) -> Mpi:
    # Intel's 2019 and 2020 releases have one more level: <root>/intel64/bin.
    prefix = wrapper.parents[2 if wrapper.parents[1].name == "intel64" else 1]
    env = {**env, **{row.root_variable: str(prefix) for row in families().values() if row.root_variable}}
    own = [str(folder) for folder in (wrapper.parents[1] / "lib", wrapper.parents[1] / "lib64") if folder.is_dir()]
    library = find_library(wrapper, wrapper.parents[1], with_library_path(env, own))
    library_path = _needed_library_path(library, env, user_library_path)
    env = with_library_path(env, [str(folder) for folder in library_path])
    found = dependencies(library, env)
    env = with_driver_stubs(library, env, cuda_prefix)
    text = library_version(library, env)
    known = recognised(text, library, wrapper.parent, env)
    if known is None:
        first_line = text.strip().partition("\n")[0]
        titles = ", ".join(row.title for row in families().values())
        raise InputError(
            f"{library} calls itself '{first_line}', which is none of the MPIs that hvdkit knows: {titles}."
        )
    row, version = known
    listed = {folder for variable in row.run_env for folder in variable.folders}
    return Mpi(
        name=name or row.name,
        family=row.name,
        version=version,
        prefix=prefix,
        wrapper=wrapper,
        library=library,
        sha256=sha256_of(library),
        cuda_aware=row.takes_gpu_buffers(text, library, wrapper.parent, env) if ask_cuda else None,
        folders=sorted(folder for folder in listed if (prefix / folder).is_dir()),
        library_path=library_path,
        dependencies={
            soname: path.resolve() for soname, path in found.items() if path and soname.startswith(FABRIC_LIBRARIES)
        },
        why_no_launcher=why_no_launcher(row, wrapper.parent, env),
    )


def with_library_path(env: Environ, folders: list[str]) -> dict[str, str]:
    return applied((prepend("LD_LIBRARY_PATH", folder, "") for folder in reversed(folders)), env)


def _needed_library_path(library: Path, env: Environ, user_library_path: str) -> list[Path]:
    """The folders without which the library's dependencies resolve differently. Any more would shadow the system's."""
    offered = [Path(entry) for entry in user_library_path.split(":") if entry.startswith("/")]
    # A folder with an MPI in it is either this one's or a stray one's.
    candidates = [library.parent, *(folder for folder in offered if not any(folder.glob("libmpi.so*")))]
    without = dependencies(library, env)
    supplied = {
        path.parent
        for soname, path in dependencies(library, with_library_path(env, list(map(str, candidates)))).items()
        if path and path.resolve() != (without.get(soname) or Path()).resolve()
    }
    return [folder for folder in dict.fromkeys(candidates) if folder in supplied]


def why_no_launcher(row: Family, programs: Path, env: Environ) -> str | None:
    """None where it has one in the folder `programs`. PATH is not searched: what it offers may be another MPI's."""
    path = programs / row.launch.alone[0]
    if SCHEDULERS_LAUNCHER.fullmatch(path.name):
        return f"{row.title} has no launcher of its own"
    if not path.exists():
        return f"this {row.title} has no {path.name} in {programs}"
    launcher = probe_launcher(path, env, _TIMEOUT_SECONDS)
    if launcher.submits_jobs:
        return f"{path} stands for {launcher.title}, which would submit a job"
    return f"{path} belongs to {launcher.title}" if launcher.pmi not in (None, row.launch.pmi) else None
