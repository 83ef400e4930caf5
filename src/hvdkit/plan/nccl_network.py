"""How a build's NCCL reaches the site's network: the plug-in, and the fabric's settings."""

from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.probe.nccl_plugin import USUAL_NAME, VARIABLE, chosen_plugin, library_path, plugin_in
from hvdkit.process import Environ
from hvdkit.record import Record
from hvdkit.settings import Setting, assign, prepend
from hvdkit.site.fabrics import fabric_named
from hvdkit.site.model import Partition


class NcclPlugin(Record):
    library: Path
    required: bool  # else it merely came with a module, and NCCL's own transport will do


@dataclass(frozen=True)
class NcclNetwork:
    plugin: NcclPlugin | None = None
    settings: list[Setting] = field(default_factory=list)  # for the module
    warnings: list[str] = field(default_factory=list)


def nccl_network(named: Path | None, partitions: dict[str, Partition], env: Environ) -> NcclNetwork:
    """`named` is the site file's plug-in, and `env` has the site's modules and variables."""
    by_partition = {name: fabric_named(partition.network) for name, partition in partitions.items()}
    needing = {name: fabric for name, fabric in by_partition.items() if fabric}
    library = _named_plugin(named) if named else chosen_plugin(env)
    if library is None and needing and VARIABLE not in env:
        library = plugin_in(library_path(env))
    if library is None:
        advice = "Name aws-ofi-nccl's folder as `cuda.nccl_plugin` in the site file, or its module in `cuda.modules`."
        return NcclNetwork(
            warnings=[
                f"NCCL has no plug-in for {fabric.title}, so on {name} it will use sockets. {advice}"
                for name, fabric in needing.items()
            ]
        )
    settings = [prepend("LD_LIBRARY_PATH", library.parent, "NCCL finds its network plug-in there")] if named else []
    if library.name != USUAL_NAME and (named or VARIABLE not in env):
        # Only a suffix is understood by every NCCL.
        suffix = library.name.removeprefix("libnccl-net-").removesuffix(".so")
        settings.append(assign(VARIABLE, suffix, f"NCCL looks only for {USUAL_NAME} unless told"))
    first, *others = by_partition.values() or [None]
    if first and all(other is first for other in others):  # else each job sets those of its own partition
        settings += first.settings()
    return NcclNetwork(NcclPlugin(library=library, required=bool(named or needing)), settings)


def _named_plugin(path: Path) -> Path:
    if path.is_file() and (path.name == USUAL_NAME or path.match("libnccl-net-*.so")):
        return path
    if found := plugin_in([path, *sorted(path.glob("lib*")), *path.glob("lib/*-linux-gnu")]):
        return found
    raise InputError(f"cuda.nccl_plugin: {path} neither is nor holds a {USUAL_NAME} or libnccl-net-NAME.so.")
