"""Reads from NCCL's log (NCCL_DEBUG=INFO) which network each process chose, and how it reaches its peers."""

import functools
import re
from dataclasses import dataclass

_LINE = re.compile(r"(?P<host>\S+?):(?P<pid>\d+):\d+ \[\d+\] .*?NCCL (?:INFO|WARN) (?P<text>.*\S)")
_PROVIDER = re.compile(r"NET/OFI Selected [Pp]rovider is ([^\s,]+)")
_WHY_NOT = re.compile(r"NET/(IB|OFI)\b.*(No device|Could not|Unable|[Ff]ailed)|Failed to open libibverbs")
_CONNECTION = re.compile(r"Channel \S+ : (\d+)\[\w+\] -> (\d+)\[\w+\] (?:\[\w+\] )?via (.+)")
_SOCKET_PROVIDERS = ("tcp", "sockets", "udp", "net")


@dataclass(frozen=True)
class NcclChoice:
    host: str
    network: str  # NCCL's name for it, or its plug-in's
    provider: str | None  # what libfabric runs over
    why_not_faster: str | None  # the log's own words

    @property
    def title(self) -> str:
        return f"{self.network} over {self.provider}" if self.provider else self.network

    @property
    def provider_unknown(self) -> bool:
        return _is_libfabric(self.network) and not self.provider

    @property
    def uses_sockets(self) -> bool:
        # A layered provider is named after its core: `tcp;ofi_rxm`.
        return self.network == "Socket" or (self.provider or "").partition(";")[0] in _SOCKET_PROVIDERS


@dataclass(frozen=True)
class Connection:
    ranks: tuple[int, int]
    transport: str  # such as P2P/IPC, SHM/direct or NET/IB/0/GDRDMA


def connections(texts: list[str]) -> list[Connection]:
    return [Connection((int(found[1]), int(found[2])), found[3]) for found in map(_CONNECTION.match, texts) if found]


def rdma_ports(texts: list[str]) -> set[str]:
    """Those that NCCL may use, such as `mlx5_0:1`. A plug-in may name none."""
    return {port for text in texts if text.startswith("NET/IB : Using") for port in re.findall(r"(\w+:\d+)/", text)}


def texts_by_host(log: str) -> dict[str, list[str]]:
    by_host: dict[str, list[str]] = {}
    for (host, _), texts in _texts_by_process(log).items():
        by_host.setdefault(host, []).extend(texts)
    return by_host


def _texts_by_process(log: str) -> dict[tuple[str, str], list[str]]:
    by_process: dict[tuple[str, str], list[str]] = {}
    for line in log.splitlines():
        if found := _LINE.search(line):
            by_process.setdefault((found["host"], found["pid"]), []).append(found["text"])
    return by_process


@functools.lru_cache(maxsize=1)  # it is asked again for each of a job's nodes
def nccl_choices(log: str) -> list[NcclChoice]:
    return [
        _choice(host, text.removeprefix("Using network "), texts)
        for (host, _), texts in _texts_by_process(log).items()
        for text in texts
        if text.startswith("Using network ")
    ]


def _choice(host: str, network: str, texts: list[str]) -> NcclChoice:
    if _is_libfabric(network) and (selected := next(filter(None, map(_PROVIDER.match, texts)), None)):
        return NcclChoice(host, network, selected[1], selected[0])
    return NcclChoice(host, network, None, next(filter(_WHY_NOT.match, texts), None))


def _is_libfabric(network: str) -> bool:
    return network in ("Libfabric", "AWS Libfabric", "OFI")
