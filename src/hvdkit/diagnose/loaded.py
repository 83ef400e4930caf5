"""Finds faults in what loaded extensions and running ranks report. `install` and `doctor` both use it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hvdkit.probe.extension import Loaded
from hvdkit.site.mpi import FABRIC_LIBRARIES

RANKS = 2


def joined(loaded: Loaded, count: int = RANKS) -> bool:
    """Whether the ranks formed one job: they are numbered 0 to count - 1, and each knows the right size."""
    return [(rank.rank, rank.size) for rank in loaded.ranks] == [(number, count) for number in range(count)]


def rank_problems(loaded: Loaded, count: int = RANKS) -> Iterator[str]:
    if not joined(loaded, count):
        reported = ", ".join(f"{rank.rank} of {rank.size}" for rank in loaded.ranks)
        yield f"{count} ranks were started, but they report {reported}: the launcher doesn't belong to this MPI"
    elif wrong := [rank.sum for rank in loaded.ranks if rank.sum != sum(range(1, count + 1))]:
        yield f"allreduce of 1 {'and' if count == 2 else 'to'} {count} gave {wrong[0]:g}"


def foreign_fabrics(
    loaded: Iterable[Path], title: str, mpi: Path, dependencies: Mapping[str, Path], python: Path
) -> Iterator[str]:
    """Describes each UCX or libfabric library in the process that is not the one the MPI would load by itself."""
    python_root = python.parents[1].resolve()
    for library in (path.resolve() for path in loaded if path.name.startswith(FABRIC_LIBRARIES)):
        stem = library.name.partition(".so")[0]
        own = [path.resolve() for soname, path in dependencies.items() if soname.startswith(f"{stem}.so")]
        # If the MPI opens this library only at run time, its own copy is unknown. Then only a copy from the Python
        # environment counts as a fault.
        from_python = library.is_relative_to(python_root) and not mpi.is_relative_to(python_root)
        if library not in own and (own or (from_python and python_root != Path("/usr"))):
            yield f"{title} gets {library} instead of its own" + (f" {own[0]}" if own else "")
