"""Whether Horovod and its framework share one NCCL, and whether that would load its network plug-in."""

import re
from collections.abc import Iterator
from pathlib import Path

from hvdkit.diagnose.doctor.build_commands import rebuild_command
from hvdkit.diagnose.doctor.installed import Extension, InstalledHorovod
from hvdkit.diagnose.doctor.shell import search_path
from hvdkit.diagnose.finding import Finding
from hvdkit.probe.elf import section
from hvdkit.probe.nccl_plugin import FoundPlugin, examine_plugin
from hvdkit.site.fabrics import fabric_of_this_host

_SONAME = "libnccl.so.2"


def two_nccls(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    if not (used := _nccl_used_by(extension)):
        return
    framework, shared = extension.framework, _shared_nccl(extension)
    wheel = horovod.python.packages[framework.package].parent / "nvidia/nccl/lib"
    folders = [wheel, *extension.links.folders, *search_path(horovod.env, "LD_LIBRARY_PATH")]
    candidates = [*([shared] if shared else []), *(folder / _SONAME for folder in folders)]
    others = [
        path for path in dict.fromkeys(map(Path.resolve, candidates)) if path.is_file() and path != used.resolve()
    ]
    if not others:
        return
    version = _version(used)
    differing = [f"also found: NCCL {other} at {path}" for path in others if (other := _version(path)) != version]
    if not differing:
        return
    if used == extension.path:
        cause = f"Horovod has its own NCCL linked in, beside {framework.title}'s. Two in one process can deadlock."
        fix = f"Build it with the framework's NCCL (with pip, HOROVOD_NCCL_LINK=SHARED):\n{rebuild_command(horovod)}"
    else:
        cause = f"Two versions of NCCL can be found. Horovod and {framework.title} both use whichever loads first."
        fix = f"Unload the unwanted NCCL module, or build with the framework's NCCL:\n{rebuild_command(horovod)}"
    yield Finding("nccl-runtime", "warning", "\n".join([f"used: NCCL {version} at {used}", *differing]), cause, fix)


def plugin_of(horovod: InstalledHorovod, extension: Extension) -> FoundPlugin | None:
    """None where no NCCL loads."""
    return examine_plugin(used, horovod.env) if (used := _nccl_used_by(extension)) else None


def plugin_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    if (plugin := plugin_of(horovod, extension)) is None:
        return
    fix = "Load a module of aws-ofi-nccl that suits this NCCL, or name one as `cuda.nccl_plugin` in the site file."
    if plugin.problem:
        cause = "NCCL wouldn't load its network plug-in. On Slingshot or EFA, it then uses sockets between nodes."
        yield Finding("nccl-runtime", "warning", plugin.problem, cause, fix)
    elif not plugin.library and (fabric := fabric_of_this_host()):
        cause = f"This node has {fabric.title}, but NCCL has no plug-in for it, and will use sockets between nodes."
        yield Finding("nccl-runtime", "warning", "the library path has no libnccl-net.so", cause, fix)


def _version(library: Path) -> str:
    """Read from the library's copy of the line that NCCL_DEBUG=VERSION prints."""
    banner = re.search(rb"NCCL version (\d[\d.]*(\+cuda\d+)?)", section(library, ".rodata"))
    return bytes(banner[1]).decode() if banner else "of an unknown version"


def _shared_nccl(extension: Extension) -> Path | None:
    return next((path for path in extension.trace.loaded if path.name.startswith(_SONAME)), None)


def _nccl_used_by(extension: Extension) -> Path | None:
    """The extension itself, if NCCL is linked into it."""
    if "nccl" not in extension.features:
        return None
    return _shared_nccl(extension) if _SONAME in extension.links.needed else extension.path
