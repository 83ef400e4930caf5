"""Looks at the ranks of a running job, by starting probe/scripts/watch_ranks.py on each of its nodes."""

import base64
import json
import sys
import sysconfig
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ClusterShell.NodeSet import NodeSet

from hvdkit.diagnose.job.rank import Rank
from hvdkit.probe.run import SCRIPTS, Reply, reply_from
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import JobRecord

_SECONDS_TO_START_AND_ANSWER = 30
_PYTHON = [sys.executable, "-E", "-s", "-B"]  # whatever module the user has loaded


@dataclass(frozen=True)
class Observation:
    ranks: list[Rank]
    silent_nodes: list[str] = field(default_factory=list)
    problem: str = ""  # what srun or ssh said about those


def watch_job(job: JobRecord, seconds: float) -> Observation:
    nodes = list(NodeSet(job.last.nodes))
    py_spy = str(Path(sysconfig.get_path("scripts"), "py-spy"))
    scheduler = scheduler_named(job.scheduler)

    def command_for(node: str) -> list[str]:
        arguments = [node, scheduler.job_variable, job.id_in_job, str(seconds), py_spy]
        return [*_PYTHON, str(SCRIPTS / "watch_ranks.py"), *arguments]

    replies = [*map(reply_from, scheduler.run_beside(job, nodes, command_for, seconds + _SECONDS_TO_START_AND_ANSWER))]
    by_node = _ranks_by_node(replies)
    problem = next((reply.output for reply in replies if reply.exit_code), "")
    ranks = [rank for own in by_node.values() for rank in own]
    launches = {rank.launch for rank in ranks if rank.names_job}
    ranks = [rank for rank in ranks if rank.names_job or (rank.launch and rank.launch in launches)]
    return Observation(ranks, [node for node in nodes if node not in by_node], problem)


def _ranks_by_node(replies: list[Reply]) -> dict[str, list[Rank]]:
    """Only of the nodes whose answer has arrived whole."""
    packed: dict[str, str] = defaultdict(str)
    ranks = {}
    for answer in (answer for reply in replies for answer in reply.answers):
        node = answer["node"]
        packed[node] += answer["piece"]
        if answer["last"]:
            reports = json.loads(zlib.decompress(base64.b64decode(packed[node])))
            ranks[node] = [Rank(node=node, **report) for report in reports]
    return ranks
