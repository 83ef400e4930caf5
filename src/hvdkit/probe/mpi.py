"""Finds the library behind an MPI compiler wrapper, and asks it for its version: different MPIs share sonames."""

import filecmp
import importlib
import os
import re
import shutil
import sys
from pathlib import Path

import psutil

from hvdkit.errors import InputError
from hvdkit.probe.elf import dependencies
from hvdkit.probe.run import Reply, ask
from hvdkit.process import Environ, Words, capture

_LIBRARY_FOLDERS = ("lib/release", "lib", "lib64")
_LIBRARY_NAMES = ("libmpi.so", "libmpich.so", "libmpi_cray.so")
DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")


def find_library(wrapper: Path, prefix: Path, env: Environ) -> Path:
    shown = capture([wrapper, "-show"], env).stdout
    folders = [Path(quoted or bare) for quoted, bare in re.findall(r'(?<!\S)-L(?:"([^"]+)"|(\S+))', shown)]
    folders += [prefix / name for name in _LIBRARY_FOLDERS]
    folders += sorted(prefix.glob("lib/*-linux-gnu"))
    for folder in folders:
        for name in _LIBRARY_NAMES:
            if (folder / name).exists():
                # The loader uses the versioned name (libmpi.so.12), which in Intel's wheels is a copy, not a link.
                numbered = [path for path in folder.glob(f"{name}.*") if path.suffix[1:].isdigit()]
                same = [path for path in sorted(numbered) if filecmp.cmp(path, folder / name, shallow=False)]
                return next(iter(same), folder / name).resolve()
    raise InputError(
        f"{wrapper} has no shared MPI library: no libmpi.so in {', '.join(map(str, folders))}. "
        "Horovod needs a shared MPI with its development files."
    )


def library_version(library: Path, env: Environ) -> str:
    reply = _ask_this_python([], "mpi_version", library, env)
    if not reply.answers:
        cause = reply.output.rpartition("\n")[2] or f"exit code {reply.exit_code}"
        advice = "Does it need another module, such as its compiler's?"
        if any(name in cause for name in DRIVER_LIBRARIES):
            advice = "This node has no GPU driver. Load a CUDA toolkit's module too, whose stubs can stand in for it."
        raise InputError(f"{library} does not load: {cause}\n{advice}")
    return str(reply.answers[0]["text"])


def start_plain_ranks(library: Path, launch: Words, env: Environ) -> Reply:
    """Only MPI_Init and MPI_Finalize, under a launcher with its rank count."""
    return _ask_this_python(launch, "mpi_start", library, env)


def _ask_this_python(launch: Words, script: str, library: Path, env: Environ) -> Reply:
    folders = ":".join(filter(None, [env.get("LD_LIBRARY_PATH"), *_needed_by_this_python()]))
    return ask([*launch, sys.executable, "-I", "-S"], script, library, env={**env, "LD_LIBRARY_PATH": folders})


def _needed_by_this_python() -> list[str]:
    """A Python from a module may find libpython and libffi only through LD_LIBRARY_PATH."""
    if not (folders := os.environ.get("LD_LIBRARY_PATH")):
        return []
    importlib.import_module("ctypes")
    used = {os.path.dirname(mapped.path) for mapped in psutil.Process().memory_maps()}
    return [folder for folder in folders.split(":") if folder and os.path.realpath(folder) in used]


def missing_driver_libraries(library: Path, env: Environ) -> list[str]:
    return [name for name, path in dependencies(library, env).items() if name in DRIVER_LIBRARIES and path is None]


def with_driver_stubs(library: Path, env: Environ, toolkit: Path | None = None) -> dict[str, str]:
    """`env`, with a CUDA toolkit's stubs preloaded for what is missing. They serve to load it, never to run ranks."""
    missing = missing_driver_libraries(library, env)
    folders = _stub_folders(library, env, toolkit) if missing else []
    found = [[stub for folder in folders if (stub := folder / name.removesuffix(".1")).exists()] for name in missing]
    preloaded = ":".join(filter(None, [*(str(stubs[0]) for stubs in found if stubs), env.get("LD_PRELOAD")]))
    return {**env, "LD_PRELOAD": preloaded} if preloaded else dict(env)


def _stub_folders(library: Path, env: Environ, toolkit: Path | None) -> list[Path]:
    # Such an MPI also links the CUDA runtime, so its own toolkit is in reach even where the build uses no CUDA.
    runtimes = [path for name, path in dependencies(library, env).items() if path and name.startswith("libcudart.")]
    nvcc = shutil.which("nvcc", path=env.get("PATH", ""))
    roots = [toolkit, env.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1]]
    return [
        *(runtime.resolve().parent / "stubs" for runtime in runtimes),
        *(folder for root in roots if root for folder in sorted(Path(root).glob("lib*/stubs"))),
    ]
