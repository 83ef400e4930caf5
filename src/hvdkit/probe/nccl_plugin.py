"""Finds NCCL's network plug-in as NCCL does, and says whether it would load, without running it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hvdkit.probe.elf import DamagedLibrary, ldd, section
from hvdkit.probe.mpi import DRIVER_LIBRARIES
from hvdkit.process import Environ, capture

VARIABLE = "NCCL_NET_PLUGIN"
USUAL_NAME = "libnccl-net.so"
_INTERFACE = re.compile(rb"ncclNetPlugin_(v\d+)")
_OF_NETWORK_CARDS = ("libcxi.so.1", "libefa.so.1", "libibverbs.so.1", "librdmacm.so.1")


@dataclass(frozen=True)
class FoundPlugin:
    library: Path | None = None
    problem: str | None = None  # why NCCL would do without it, or without the one that was asked for


def plugin_in(folders: Iterable[Path]) -> Path | None:
    """Under its usual name or, failing that, with a suffix that NCCL must be told."""
    places = list(folders)
    names = (USUAL_NAME, "libnccl-net-ofi.so", "libnccl-net-*.so")
    return next((path for name in names for folder in places for path in sorted(folder.glob(name))), None)


def library_path(env: Environ) -> list[Path]:
    return [Path(folder) for folder in env.get("LD_LIBRARY_PATH", "").split(":") if folder]


def chosen_plugin(env: Environ) -> Path | None:
    """The file that NCCL would open."""
    in_cache = re.findall(r"=> (/.*)/libnccl-net", capture(["/sbin/ldconfig", "--print-cache"]).stdout)
    folders = [*library_path(env), *map(Path, in_cache)]
    places = (folder / name for name in _names(env) for folder in ([Path()] if name.startswith("/") else folders))
    return next(filter(Path.is_file, places), None)


def _names(env: Environ) -> list[str]:
    if not (wanted := env.get(VARIABLE)):
        return [USUAL_NAME]
    return (
        []
        if wanted.lower() == "none"
        else [name for each in wanted.split(",") for name in (each, f"libnccl-net-{each}.so")]
    )


def examine_plugin(nccl: Path, env: Environ) -> FoundPlugin:
    if library := chosen_plugin(env):
        return FoundPlugin(library, _why_it_wouldnt_load(library, nccl, env))
    if env.get(VARIABLE) and _names(env):
        return FoundPlugin(problem=f"{VARIABLE} is set, but the library path has no {' or '.join(_names(env))}")
    return FoundPlugin()


def _why_it_wouldnt_load(library: Path, nccl: Path, env: Environ) -> str | None:
    try:
        offered = _interfaces(section(library, ".dynstr"))
    except DamagedLibrary as error:
        return str(error)
    constants = section(nccl, ".rodata")
    if not set(offered) & set(taken := _interfaces(constants)):
        has = ", ".join(offered) or "in no version"
        return f"{library} has NCCL's interface {has}, but {nccl} takes {', '.join(taken)}"
    # A login node may lack the drivers, and a job has the framework's CUDA runtime before NCCL starts.
    runtimes = [f"libcudart.so.{int(major)}" for major in re.findall(rb"\+cuda(\d+)", constants)]
    provided = [*DRIVER_LIBRARIES, *_OF_NETWORK_CARDS, *runtimes]
    listed = ldd(library, env)
    lacking = re.findall(r"(?m)^\s*(\S+) => not found|version `(\S+)' not found", listed.stdout + listed.stderr)
    if missing := [name for name in dict.fromkeys(map("".join, lacking)) if name not in provided]:
        return f"{library} needs {', '.join(missing)}, which the library path lacks"
    return f"{library} can't be loaded: {listed.stderr.strip()}" if listed.returncode else None


def _interfaces(strings: memoryview) -> list[str]:
    return sorted({name.decode() for name in _INTERFACE.findall(strings)}, key=lambda name: int(name[1:]))
