"""Looks at the ranks of a running job, by starting probe/scripts/watch_ranks.py on each of its nodes."""

import base64
import json
import os
import shlex
import sys
import sysconfig
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ClusterShell.NodeSet import NodeSet

from hvdkit.diagnose.job.rank import Rank
from hvdkit.probe.run import SCRIPTS, Reply, ask, reply_from
from hvdkit.process import capture
from hvdkit.site.schedulers.job_record import WATCHING_STEP_NAME, JobRecord
from hvdkit.site.schedulers.table import schedulers

_SECONDS_TO_START_AND_ANSWER = 30
_SSH_CONNECTIONS = 256
_PYTHON = [sys.executable, "-E", "-s", "-B"]  # whatever module the user has loaded
# Every other variable of Slurm's describes a job around hvdkit, and srun would take it as a request.
_SLURM_SETTINGS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


@dataclass(frozen=True)
class Observation:
    ranks: list[Rank]
    silent_nodes: list[str] = field(default_factory=list)
    problem: str = ""  # what srun or ssh said about those


def watch_job(job: JobRecord, seconds: float) -> Observation:
    nodes = list(NodeSet(job.last.nodes))
    py_spy = str(Path(sysconfig.get_path("scripts"), "py-spy"))
    arguments = [schedulers()[job.scheduler].job_variable, job.id_in_job, str(seconds), py_spy]
    timeout = seconds + _SECONDS_TO_START_AND_ANSWER
    if job.scheduler == "slurm":
        replies = [_through_srun(job, len(nodes), arguments, timeout)]
    else:
        with ThreadPoolExecutor(_SSH_CONNECTIONS) as pool:
            replies = list(pool.map(lambda node: _through_ssh(node, arguments, timeout), nodes))
    by_node = _ranks_by_node(replies)
    problem = next((reply.output for reply in replies if reply.exit_code), "")
    ranks = [rank for own in by_node.values() for rank in own]
    launches = {rank.launch for rank in ranks if rank.names_job}
    ranks = [rank for rank in ranks if rank.names_job or (rank.launch and rank.launch in launches)]
    return Observation(ranks, [node for node in nodes if node not in by_node], problem)


def _through_srun(job: JobRecord, nodes: int, arguments: list[str], timeout: float) -> Reply:
    step = [f"--jobid={job.id_in_job}", f"--job-name={WATCHING_STEP_NAME}", f"--nodes={nodes}", f"--ntasks={nodes}"]
    # The step asks for nothing that the ranks hold, and a node that fails or ends early doesn't end it on the others.
    step += ["--ntasks-per-node=1", "--cpus-per-task=1", "--overlap", "--mem=0", "--gres=none", "--cpu-bind=none"]
    step += ["--mpi=none", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--immediate=15", "--chdir=/"]
    env = {
        name: value
        for name, value in os.environ.items()
        if name in _SLURM_SETTINGS or not name.startswith(("SLURM_", "SRUN_"))
    }
    return ask(["srun", *step, *_PYTHON], "watch_ranks", "", *arguments, env=env, timeout=timeout)


def _through_ssh(node: str, arguments: list[str], timeout: float) -> Reply:
    """PBS's own pbsdsh works only from inside the job."""
    command = shlex.join([*_PYTHON, str(SCRIPTS / "watch_ranks.py"), node, *arguments])
    return reply_from(capture(["ssh", "-oBatchMode=yes", "-oConnectTimeout=10", "--", node, command], timeout=timeout))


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
