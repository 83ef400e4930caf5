"""Slurm's partitions. sinfo lists their kinds of node; scontrol knows how much of a node Slurm keeps back."""

import re
from dataclasses import replace

from hvdkit.site.schedulers.job_record import duration_seconds
from hvdkit.site.schedulers.survey import Limits, NodeKind, Queue, Survey, whole_number

Fields = dict[str, str]

_SINFO_ROW = re.compile(r"(?P<name>[^|*\s]+)(?P<default>\*?)\|(?P<cpus>\d{1,9})\+?\|(?P<gres>[^|]*)")
_GPU_GRES = re.compile(r"gpu(?::(?!no_consume)(?P<model>[\w.+-]+))??(?::no_consume)?:(?P<count>\d{1,9})")
_MIG_PROFILE = re.compile(r"\dg[._]\d+gb|(^|[_-])mig($|[_-])", re.IGNORECASE)


def survey_slurm() -> Survey:
    survey = Survey()
    listing = survey.ask("sinfo", "--noheader", "--exact", "--format=%P|%c|%G")
    rows = {line: _SINFO_ROW.fullmatch(line.strip()) for line in listing.splitlines() if line.strip()}
    survey.not_understood("sinfo", [line for line, row in rows.items() if not row])
    understood = [row for row in rows.values() if row]
    if not understood:
        return survey
    gpu_gres = dict.fromkeys(gres for row in understood for gres in _gpu_gres(row["gres"]))
    survey.not_understood("sinfo", [gres for gres in gpu_gres if not _GPU_GRES.fullmatch(gres)])

    nodes = _records(survey.ask("scontrol", "show", "node"), "NodeName")
    partitions = _records(survey.ask("scontrol", "show", "partition"), "PartitionName")
    config = dict(re.findall(r"(?m)^(\w+) += (.*?) *$", survey.ask("scontrol", "show", "config")))
    for name in dict.fromkeys(row["name"] for row in understood):
        own_rows = [row for row in understood if row["name"] == name]
        settings = next((each for each in partitions if each["PartitionName"] == name), {})
        own_nodes = [node for node in nodes if name in node.get("Partitions", "").split(",")]
        kinds = [kind for row in own_rows for kind in _kinds(int(row["cpus"]), row["gres"], own_nodes)]
        kinds = [_within_limits(kind, settings, config) for kind in kinds]
        closed = _why_closed(settings) if kinds else "it has no nodes"
        survey.queues.append(Queue(name, kinds, bool(own_rows[0]["default"]), closed, _limits(settings, kinds)))
    return survey


def _limits(partition: Fields, kinds: list[NodeKind]) -> Limits:
    nodes = filter(None, (whole_number(partition.get(key)) for key in ("MaxNodes", "TotalNodes")))
    gpus = None if any(kind.has_mig_slices for kind in kinds) else max((kind.gpus for kind in kinds), default=None)
    return Limits(min(nodes, default=None), gpus, duration_seconds(partition.get("MaxTime")))


def _records(text: str, first_key: str) -> list[Fields]:
    """scontrol's KEY=VALUE words. A node's free-text Reason or Comment comes late, so a key's first value counts."""
    blocks = re.split(rf"(?m)^(?={first_key}=\S)", text)[1:]
    return [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", block))) for block in blocks]


def _gpu_gres(gres: str) -> list[str]:
    """Not `gpumem`, `shard` or `mps`, and without the sockets that follow in brackets."""
    return [each for each in re.sub(r"\([^)]*\)", "", gres).split(",") if each.split(":")[0] == "gpu"]


def _kinds(cpus: int, gres: str, nodes: list[Fields]) -> list[NodeKind]:
    if not cpus:
        return []
    listed = _gpu_gres(gres)
    found = [match for each in listed if (match := _GPU_GRES.fullmatch(each))]
    whole = [match for match in found if not _MIG_PROFILE.search(match["model"] or "")]
    kind = NodeKind(
        cores=cpus,
        gpus=sum(int(match["count"]) for match in whole),
        gpu_models=tuple(sorted({match["model"] for match in whole if match["model"]})),
        has_mig_slices=len(whole) < len(found),
    )
    alike = [node for node in nodes if node.get("CPUTot") == str(cpus) and _gpu_gres(node.get("Gres", "")) == listed]
    return list(dict.fromkeys(_less_what_slurm_keeps(kind, cpus, node) for node in alike)) or [kind]


def _less_what_slurm_keeps(kind: NodeKind, cpus: int, node: Fields) -> NodeKind:
    def number(key: str) -> int:
        return whole_number(node.get(key)) or 0

    # Not ThreadsPerCore: a site may define a node's CPUs as its cores, although each has two threads.
    threads = max(1, cpus // (number("Sockets") * number("CoresPerSocket") or cpus))
    usable = number("CPUEfctv") or cpus - number("CoreSpecCount") * threads  # CPUEfctv is new in Slurm 22.05
    memory = number("RealMemory") - number("MemSpecLimit")
    # RealMemory is 1 where the site never declared it.
    return replace(
        kind, cores=max(1, usable // threads), threads_per_core=threads, memory_mib=memory if memory > 1 else 0
    )


def _within_limits(kind: NodeKind, partition: Fields, config: Fields) -> NodeKind:
    cpus = min(kind.threads, whole_number(partition.get("MaxCPUsPerNode")) or kind.threads)
    cores = max(1, cpus // kind.threads_per_core)
    if not _limits_memory(partition, config):
        return replace(kind, cores=cores, memory_mib=0)
    memory = kind.memory_mib and kind.memory_mib * cpus // kind.threads
    limit = _memory_limit(partition, cores) or _memory_limit(config, cores)
    return replace(kind, cores=cores, memory_mib=memory and min(memory, limit or memory))


def _memory_limit(settings: Fields, cpus: int) -> int | None:
    return (
        whole_number(settings.get("MaxMemPerNode")) or (whole_number(settings.get("MaxMemPerCPU")) or 0) * cpus or None
    )


def _limits_memory(partition: Fields, config: Fields) -> bool:
    """Where jobs get all the memory anyway, the site may refuse those that ask for some."""
    if "SelectTypeParameters" not in config:
        return True
    return any(
        "MEMORY" in settings.get("SelectTypeParameters", "").upper()
        or any(whole_number(settings.get(key)) for key in ("DefMemPerCPU", "DefMemPerNode"))
        for settings in (partition, config)
    )


def _why_closed(partition: Fields) -> str | None:
    if (state := partition.get("State", "UP")) != "UP":
        return f"its state is {state}, so it runs no new jobs"
    if partition.get("ReqResv") == "YES":
        return "it takes jobs only in a reservation"
    if partition.get("RootOnly") == "YES":
        return "it takes only root's jobs"
    for key, whom in (("AllowAccounts", "accounts"), ("AllowGroups", "groups")):
        if partition.get(key, "ALL") != "ALL":
            return f"it takes jobs only from these {whom}: {partition[key]}"
    return None
