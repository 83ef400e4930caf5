"""Which kind of network a site's free-text name stands for, such as `HDR InfiniBand` or `100GbE`."""

import re
from dataclasses import dataclass

from .claims import Skipped


@dataclass(frozen=True)
class Fabric:
    site_names: str  # found anywhere in the site's name
    bypasses_tcp: bool = True
    nccl_networks: str = ".*"  # matches all of what NCCL may then choose, as `NcclChoice.title` spells it


_LIBFABRIC = r"(.*Libfabric|OFI) over "
# Vendors name their plug-ins freely (IBext, SPCX, UCX, gIB), so any name passes but libfabric's for another fabric.
# One that runs over TCP is caught by the bytes on the ranks' sockets.
_VERBS = rf"(?!{_LIBFABRIC}).*|{_LIBFABRIC}(verbs|mlx|ucx|psm3).*"

# The first row that matches counts: `RoCE 100GbE` is RDMA, but `IP over InfiniBand` is not.
FABRICS = (
    Fabric(r"ipoib|\b(ip|tcp) over\b", bypasses_tcp=False),
    Fabric(r"infiniband|\b(ib|[qfehnx]dr)(\b|\d)|roce|iwarp|spectrum\W?x|slingshot\W?10\b", nccl_networks=_VERBS),
    Fabric(r"slingshot|\bcxi\b", nccl_networks=f"{_LIBFABRIC}(cxi|lnx|verbs).*"),
    Fabric(r"\befa(v?\d)?\b", nccl_networks=f"{_LIBFABRIC}efa.*"),
    Fabric(r"\bofi\b|libfabric", nccl_networks=f"{_LIBFABRIC}.*"),
    Fabric(r"rdma|ultra\W?ethernet|omni\W?path"),
    Fabric(r"tcp|socket|ethernet|eth\d*\b|g(b|ig)?e\b", bypasses_tcp=False),
    Fabric(r""),  # any other name, such as BXI, need only avoid sockets
)
_ONLY_A_SPEED = re.compile(r"(\d+ ?x ?)?[\d.]+ ?([mgt](b|bits?)?(/s|ps)?)?", re.IGNORECASE)


def is_fast(network: str | None) -> bool:
    """Whether the name promises something better than TCP."""
    try:
        return promised_fabric(network).bypasses_tcp
    except Skipped:
        return False


def promised_fabric(network: str | None) -> Fabric:
    """Raises Skipped where the name promises nothing that a check could hold the site to."""
    if not network:
        raise Skipped("the site doesn't say which network the partition has")
    if _ONLY_A_SPEED.fullmatch(network.strip()):
        raise Skipped(f"the site's network, {network}, is only a speed; name its kind, such as infiniband or ethernet")
    words = network.replace("_", " ")
    return next(fabric for fabric in FABRICS if re.search(fabric.site_names, words, re.IGNORECASE))
