"""Ranks, times and sizes as the findings about a job write them."""

from collections.abc import Iterable

from ClusterShell.NodeSet import NodeSet

from hvdkit.diagnose.finding import rank_ranges

_LONGEST_HOST_LIST = 60


def host_list(nodes: Iterable[str]) -> str:
    hosts = NodeSet.fromlist(list(nodes))
    return str(hosts) if len(str(hosts)) <= _LONGEST_HOST_LIST else f"{len(hosts)} nodes, {hosts[0]} among them"


def ranks_on_nodes(nodes_by_rank: dict[int, str]) -> str:
    """Such as "rank 1 on node2"."""
    noun = "rank" if len(nodes_by_rank) == 1 else "ranks"
    return f"{noun} {rank_ranges(nodes_by_rank)} on {host_list(set(nodes_by_rank.values()))}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 2:
        return f"{round(seconds)} s"
    hours, minutes = divmod(minutes, 60)
    return " ".join(
        f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min"), (not hours and rest, "s")) if count
    )


def memory(mib: int) -> str:
    return f"{mib / 1024:.1f} GiB" if mib >= 1024 else f"{mib} MiB"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
