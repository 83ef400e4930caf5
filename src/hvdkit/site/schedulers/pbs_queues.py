"""The queues of PBS Pro, OpenPBS and Torque, whose qstat prints them alike."""

import getpass
import re
from collections import defaultdict

from hvdkit.site.schedulers.job_record import duration_seconds
from hvdkit.site.schedulers.survey import Limits, NodeKind, Queue, Survey, whole_number

Attributes = dict[str, str]

_TABLE_ROW = re.compile(r"(?P<name>\S+) +\S+ +\S+ +(?P<enabled>yes|no) +(?P<started>yes|no) .*")
_TABLE_HEADING = re.compile(r"Queue +Max .*|[- ]*")
_RESERVATION = re.compile(r"[RSM]\d+")  # advance, standing and maintenance


def survey_pbs() -> Survey:
    survey = Survey()
    queues = _queues(survey)
    if queues:
        servers = attribute_records(survey.ask("qstat", "-Bf"), "Server: ").values()
        default = next((server.get("default_queue") for server in servers), None)
        hosts = _hosts(attribute_records(survey.ask("pbsnodes", "-av"), ""))
        for name, queue in queues.items():
            kinds, limits = _kinds(name, queues, hosts), _limits(name, queues, hosts)
            survey.queues.append(Queue(name, kinds, name == default, _why_closed(name, queue), limits))
    return survey


def survey_torque() -> Survey:
    """Only the names: hvdkit submits no jobs to Torque."""
    survey = Survey()
    survey.queues = [Queue(name, closed=_why_closed(name, queue)) for name, queue in _queues(survey).items()]
    return survey


def _queues(survey: Survey) -> dict[str, Attributes]:
    if in_full := attribute_records(survey.ask("qstat", "-Qf"), "Queue: "):
        return in_full
    # Some sites put a wrapper in qstat's place that knows only the short table.
    lines = [line for line in survey.ask("qstat", "-Q").splitlines() if not _TABLE_HEADING.fullmatch(line)]
    rows = {line: _TABLE_ROW.fullmatch(line) for line in lines}
    whole = {line: row for line, row in rows.items() if row and not row["name"].endswith("*")}  # `*`: the name is cut
    survey.not_understood("qstat -Q", [line for line in lines if line not in whole])
    return {row["name"]: {"enabled": row["enabled"], "started": row["started"]} for row in whole.values()}


def attribute_records(text: str, heading: str) -> dict[str, Attributes]:
    """Each is a heading with a name, then indented `key = value` lines. A long value goes on after a tab."""
    blocks = re.findall(rf"(?m)^{heading}(\S+) *\n((?: +\S.*\n)*)", text.replace("\n\t", "") + "\n")
    return {name: dict(re.findall(r"(?m)^ +(\S+) = (.*?) *$", body)) for name, body in blocks}


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes")


def _why_closed(name: str, queue: Attributes) -> str | None:
    if _RESERVATION.fullmatch(name):
        return "it is a reservation"
    if not _is_true(queue.get("enabled", "")):
        return "it is disabled"
    if not _is_true(queue.get("started", "")):
        return "it is stopped, so it runs no jobs"
    if _is_true(queue.get("from_route_only", "")):
        return "it takes jobs only from a routing queue"
    users = [entry.lstrip("+").partition("@")[0] for entry in queue.get("acl_users", "").split(",")]
    if _is_true(queue.get("acl_user_enable", "")) and not {getpass.getuser(), "*"} & set(users):
        return f"it takes jobs only from these users: {queue.get('acl_users', 'none')}"
    if _is_true(queue.get("acl_group_enable", "")):
        return f"it takes jobs only from these groups: {queue.get('acl_groups', 'none')}"
    return None


def _hosts(vnodes: dict[str, Attributes]) -> list[tuple[set[str], NodeKind]]:
    """Each host's own queues and its size. A host may be split into vnodes, one for each socket, say."""
    by_host = defaultdict(list)
    for name, vnode in vnodes.items():
        by_host[vnode.get("resources_available.host", name)].append(vnode)
    hosts = []
    for parts in by_host.values():
        # Qlist isn't built in, but is what sites usually call a vnode's list of queues.
        lists = [part[key] for part in parts for key in ("queue", "resources_available.Qlist") if key in part]
        if kind := _size(parts, "resources_available"):
            hosts.append(({name for names in lists for name in names.split(",")}, kind))
    return hosts


def _size(parts: list[Attributes], table: str) -> NodeKind | None:
    cores, gpus = (sum(whole_number(part.get(f"{table}.{key}")) or 0 for part in parts) for key in ("ncpus", "ngpus"))
    memory = sum(_bytes(part.get(f"{table}.mem", "")) for part in parts) >> 20
    return NodeKind(cores=cores or None, gpus=gpus, memory_mib=memory or None) if cores or gpus else None


def _bytes(size: str) -> int:
    match = re.fullmatch(r"(\d{1,18})([kmgt]?)b?", size.lower())
    return int(match[1]) << 10 * ("kmgt".index(match[2]) + 1 if match[2] else 0) if match else 0


def _own_hosts(name: str, queues: dict[str, Attributes], hosts: list[tuple[set[str], NodeKind]]) -> list[NodeKind]:
    served = {name, *queues[name].get("route_destinations", "").split(",")}
    return [kind for assigned, kind in hosts if assigned & served]


def _limits(name: str, queues: dict[str, Attributes], hosts: list[tuple[set[str], NodeKind]]) -> Limits:
    usable = _own_hosts(name, queues, hosts) or [kind for assigned, kind in hosts if not assigned]
    nodes = filter(None, (len(usable), whole_number(queues[name].get("resources_max.nodect"))))
    gpus = max((kind.gpus for kind in usable), default=0) or None  # a site may count them under another name
    return Limits(min(nodes, default=None), gpus, duration_seconds(queues[name].get("resources_max.walltime")))


def _kinds(name: str, queues: dict[str, Attributes], hosts: list[tuple[set[str], NodeKind]]) -> list[NodeKind]:
    """The queue's own hosts; else its default chunk, if that is more than PBS's one core; else the shared hosts."""
    own = _own_hosts(name, queues, hosts)
    chunk = _size([queues[name]], "default_chunk")
    if not own and chunk and (chunk.gpus or chunk.cores != 1):
        return [chunk]
    return list(dict.fromkeys(own or [kind for assigned, kind in hosts if not assigned]))
