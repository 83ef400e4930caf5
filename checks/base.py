"""The base class of the checks.

A check submits one job, which starts the MPI launcher once or several times. Each such *launch* runs a program from
`programs/`, whose ranks record what they see. Functions from `judge/` then test the check's *claims* (such as "all
ranks joined") against those records, and each claim gets a verdict of its own.
"""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
import reframe.utility.typecheck as typ
from reframe.core.backends import getlauncher
from reframe.core.builtins import run_after, run_before, sanity_function, variable

from .judge.claims import Claims, decide
from .judge.launch import Launch
from .judge.nodes import NCCL_SUBSYSTEMS, node_verdicts

FRAMEWORKS = ["tensorflow", "pytorch"]
Unset = type(None)

SITE_FACTS = (
    *("ranks_per_node", "cores_per_rank", "gpus_per_node", "allocated_nodes", "network", "bandwidth", "launcher"),
    *("features", "horovod_dir", "mpi_library", "mpi_version"),
)
POSITIVE = (
    *("stall_seconds", "sweep_kib", "ranks_per_node", "cores_per_rank"),
    *("batch", "steps", "repeats", "rounds", "longer"),
)
SECONDS_TO_REPORT = 20  # launches are stopped this long before the job's time limit, to record why they ended

# Each launch gets the time that the job has left. A failed launch ends the job with exit code 0, so that ReFrame goes
# on to judge the claims, which name the cause.
LAUNCH_FUNCTION = """\
find launch-* -mindepth 1 -maxdepth 1 ! -name options.json -exec rm -r {{}} +  # a requeued job starts afresh
launch() {{
    local folder=$1 seconds_left=$(({deadline} - SECONDS)) code
    bash programs/launch.sh $((seconds_left > 0 ? seconds_left : 1)) "$@"
    code=$?
    cat "$folder/output.txt"
    [ $code = 0 ] || exit 0
}}"""


class HorovodCheck(rfm.RunOnlyRegressionTest):
    #: The node counts to run on. With none, the checks use the smallest job that has two ranks.
    nodes = variable(typ.List[int], value=[])
    #: A rank that makes no progress for this many seconds counts as hung.
    stall_seconds = variable(int, value=300)
    #: The allreduce sweep times messages from 1 KiB up to this size, in KiB.
    sweep_kib = variable(int, value=65536)
    python = variable(str, value="python3")

    # The rest are facts about the site. Those left unset come from the table `horovod` in the `extras` of the
    # environment or the partition, then from the partition's `processor` and `devices`.
    ranks_per_node = variable(int, Unset, value=None)
    cores_per_rank = variable(int, Unset, value=None)
    gpus_per_node = variable(int, Unset, value=None)
    #: Where ReFrame itself runs inside a job, with its `local` scheduler: how many nodes that job has.
    allocated_nodes = variable(int, Unset, value=None)
    #: Such as `infiniband` or `ethernet`. If it names a fast network, the checks fail when the data goes over TCP.
    network = variable(str, Unset, value=None)
    #: The bus bandwidth that an allreduce across nodes should reach, in bytes a second.
    bandwidth = variable(float, Unset, value=None)
    #: A command line in place of the partition's launcher; it may use {nodes}, {ranks}, {ranks_per_node} and
    #: {cores_per_rank}.
    launcher = variable(str, Unset, value=None)
    #: Exactly what the extensions must be built with, out of mpi, gloo, nccl, cuda and ccl.
    features = variable(typ.List[str], Unset, value=None)
    #: The folder that Horovod must be loaded from, and the library file and version of the MPI that it must load.
    horovod_dir = variable(str, Unset, value=None)
    mpi_library = variable(str, Unset, value=None)
    mpi_version = variable(str, Unset, value=None)

    # The results. They are variables so that ReFrame writes them into its report.
    verdicts = variable(list, value=[], loggable=True)
    node_verdicts = variable(list, value=[], loggable=True)
    measurements = variable(dict, value={}, loggable=True)
    hosts = variable(list, value=[], loggable=True)
    conditions = variable(dict, value={}, loggable=True)

    valid_systems = ["*"]
    valid_prog_environs = ["+horovod"]
    sourcesdir = None
    time_limit = "30m"
    keep_files = ["launch-*"]
    tags = {"horovod"}

    framework: str
    prerun_cmds: list[str]
    extra_resources: dict[str, Any]
    claim_names: tuple[str, ...] = ()

    def plan_launches(self) -> None:
        """Call `add_launch` once for each launch of the job, or `skip_all` if the check can't run here."""
        raise NotImplementedError

    def claims(self, launches: list[Launch]) -> Claims:
        raise NotImplementedError

    def verdict_details(self) -> dict[str, Any]:
        """What each verdict records besides its result."""
        return {}

    @run_after("init")
    def refuse_impossible_numbers(self) -> None:
        counts = {name: getattr(self, name, None) for name in POSITIVE} | {"nodes": min(self.nodes, default=None)}
        if wrong := [name for name, count in counts.items() if count is not None and count < 1]:
            raise ValueError(f"{wrong[0]} must be at least 1")

    @run_after("init")
    def select_by_framework(self) -> None:
        self.tags = {*self.tags, self.framework}
        if self.valid_prog_environs == ["+horovod"]:
            no_framework_feature = " ".join(f"-{name}" for name in FRAMEWORKS)
            self.valid_prog_environs = [f"+horovod +{self.framework}", f"+horovod {no_framework_feature}"]

    @run_after("setup")
    def fill_in_site_facts(self) -> None:
        partition = self.current_partition
        declared = {**partition.extras.get("horovod", {}), **self.current_environ.extras.get("horovod", {})}
        for name in SITE_FACTS:
            if getattr(self, name) is None:
                setattr(self, name, declared.get(name))
        if self.gpus_per_node is None:
            self.gpus_per_node = sum(device.num_devices for device in partition.select_devices("gpu"))
        self.ranks_per_node = self.ranks_per_node or self.gpus_per_node or (2 if self.job.scheduler.is_local else 1)
        if self.cores_per_rank is None and (cores := self._cores_per_node()):
            self.cores_per_rank = cores // self.ranks_per_node or None

    def _cores_per_node(self) -> int | None:
        return (
            len(os.sched_getaffinity(0)) if self.job.scheduler.is_local else self.current_partition.processor.num_cores
        )

    @property
    def device(self) -> str:
        return "gpu" if self.gpus_per_node and "cuda" in (self.features or ["cuda"]) else "cpu"

    def nodes_for_two_ranks(self, device: str) -> int:
        """The largest node count asked for. Where that gives one rank, which proves nothing, add a node or a rank."""
        nodes = max(self.nodes, default=1)
        if nodes * self.ranks_per_node > 1:
            return int(nodes)
        if (self.allocated_nodes or 1) > 1:
            return 2
        if not self.job.scheduler.is_local and (self.gpus_per_node or self.cores_per_rank == 1):
            return 2
        if device == "cpu":  # two ranks can't share the only GPU
            self.ranks_per_node, self.cores_per_rank = 2, (self.cores_per_rank or 0) // 2 or None
        return 1

    def skip_all(self, reason: str) -> None:
        self.verdicts = [{"name": name, "result": "skip", "reason": reason} for name in self.claim_names]
        self.skip(reason)

    @run_before("run")
    def write_the_job(self) -> None:
        self.folders: list[Path] = []
        deadline = max(1, int(self.time_limit) - SECONDS_TO_REPORT)
        self.prerun_cmds = [*self.prerun_cmds, LAUNCH_FUNCTION.format(deadline=deadline)]
        self.num_tasks = 1
        self.plan_launches()
        shutil.copytree(Path(__file__).parent / "programs", Path(self.stagedir, "programs"), dirs_exist_ok=True)
        self.num_tasks_per_node, self.num_cpus_per_task = self.ranks_per_node, self.cores_per_rank
        # ReFrame tells Grid Engine a job's size only through a resource that the site defines.
        self.extra_resources = {
            "mpi": {"num_slots": self.num_tasks * (self.cores_per_rank or 1)},
            **self.extra_resources,
        }
        if self.gpus_per_node:
            self.num_gpus_per_node = self.gpus_per_node
            self.extra_resources = {"gpu": {"num_gpus_per_node": self.gpus_per_node}, **self.extra_resources}
        self.job.launcher, self.executable = getlauncher("local")(), "true"

    def add_launch(self, program: str, nodes: int, **options: Any) -> None:
        folder = Path(self.stagedir, f"launch-{len(self.folders) + 1}")
        folder.mkdir(exist_ok=True)
        (folder / "options.json").write_text(json.dumps(self.launch_options(nodes) | options))
        self.folders.append(folder)
        self.num_tasks = max(self.num_tasks, nodes * self.ranks_per_node)
        self.prerun_cmds += [f"launch {folder.name} {self.launch_line(program, nodes)} {folder.name}"]

    def add_launch_that_examines_nodes(self, program: str, nodes: int, **options: Any) -> None:
        """The cycle time is unset, because a long, tuned one would look like a slow link."""
        log = f"launch-{len(self.folders) + 1}/%h.%p.nccl"
        logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": NCCL_SUBSYSTEMS, "NCCL_DEBUG_FILE": log}
        suits_the_partition = self.device == "gpu" or not self.gpus_per_node  # no CPU build reaches what GPUs do
        options |= {"examine_nodes": True, "bandwidth": self.bandwidth if suits_the_partition else None}
        self.add_launch(program, nodes, **options, environment=logging | {"HOROVOD_CYCLE_TIME": None})

    def launch_options(self, nodes: int) -> dict[str, Any]:
        shared = ("framework", "device", "stall_seconds", "sweep_kib", "cores_per_rank", "gpus_per_node", "network")
        return {"nodes": nodes, "ranks": nodes * self.ranks_per_node} | {name: getattr(self, name) for name in shared}

    def launch_line(self, program: str, nodes: int) -> str:
        job, ranks = self.job, nodes * self.ranks_per_node
        if line := self.launcher:
            sizes = {"nodes": nodes, "ranks": ranks, "ranks_per_node": self.ranks_per_node}
            for name, value in (sizes | {"cores_per_rank": self.cores_per_rank or 1}).items():
                line = line.replace(f"{{{name}}}", str(value))
        else:
            job.num_tasks, job.num_tasks_per_node = ranks, self.ranks_per_node
            job.num_cpus_per_task = self.cores_per_rank
            line = job.launcher.run_command(job)
            if job.launcher.registered_name.startswith("srun"):  # srun would otherwise use the whole allocation
                line += f" --nodes={nodes} --ntasks={ranks} --kill-on-bad-exit=1"
        # Python is named by its full path: some launchers put their own folder, which may be /usr/bin, first on PATH.
        python = shlex.quote(self.python)
        return f'{line} "$(command -v {python} || echo {python})" -m programs.{program}'

    @sanity_function
    def all_claims_hold(self) -> Any:
        launches = [Launch.read(folder) for folder in self.folders]
        self._skip_if_framework_is_not_installed(launches)
        self.hosts = sorted({host for launch in launches for host in launch.hosts})
        self.conditions = {name: value for launch in launches for name, value in launch.conditions.items()}
        self.verdicts = [verdict | self.verdict_details() for verdict in decide(self.claims(launches))]
        failures = [f"{found['name']}: {found['reason']}" for found in self.verdicts if found["result"] == "fail"]
        self.node_verdicts = [verdict for launch in launches for verdict in node_verdicts(launch)]
        failures += [
            f"{found['name']} on {found['node'][0]}: {found['reason']}"
            for found in self.node_verdicts
            if found["result"] == "fail"
        ]
        # ReFrame treats the message as a format string.
        return sn.assert_false(failures, msg="; ".join(failures).replace("{", "{{").replace("}", "}}"))

    def _skip_if_framework_is_not_installed(self, launches: list[Launch]) -> None:
        absent = {f"ModuleNotFoundError: No module named '{name}'" for name in ("tensorflow", "torch")}
        errors = {report.get("error") for launch in launches for report in launch.reports}
        if errors & absent and self.framework not in self.current_environ.features:
            self.skip_all(f"the environment has no {self.framework}")
