"""What the checks share: their variables, a job made of launches, and claims that are judged one by one."""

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

FRAMEWORKS = ["tensorflow", "pytorch"]
Unset = type(None)

SITE_FACTS = (
    *("ranks_per_node", "cores_per_rank", "gpus_per_node", "network", "launcher"),
    *("features", "horovod_dir", "mpi_library", "mpi_version"),
)
COUNTS = ("stall_seconds", "sweep_kib", "ranks_per_node", "cores_per_rank", "batch", "steps", "repeats", "rounds")
SECONDS_TO_REPORT = 20  # launches end this long before the job's limit, so that the reason gets written

# Every launch leaves its output and exit code in its folder: without accounting, Slurm reports no exit code.
LAUNCH_FUNCTION = """\
launch() {{
    local folder=$1 left=$(({deadline} - SECONDS)); shift
    timeout --foreground --kill-after=10 $((left > 0 ? left : 1)) "$@" </dev/null >"$folder/output.txt" 2>&1
    local code=$?
    [ $code != 137 ] || [ $SECONDS -lt {deadline} ] || code=124  # it took the second signal to end it
    echo $code >"$folder/exit"
    cat "$folder/output.txt"
    [ $code = 0 ] || exit 0
}}"""


class HorovodCheck(rfm.RunOnlyRegressionTest):
    #: The node counts to run on. With none, the checks use the smallest job that has two ranks.
    nodes = variable(typ.List[int], value=[])
    #: A rank that makes no progress for this long has hung.
    stall_seconds = variable(int, value=300)
    #: The allreduce sweep goes from 1 KiB up to this size.
    sweep_kib = variable(int, value=65536)
    python = variable(str, value="python3")

    # The rest are facts about the site. Those left unset come from the table `horovod` in the `extras` of the
    # environment or the partition, then from the partition's `processor` and `devices`.
    ranks_per_node = variable(int, Unset, value=None)
    cores_per_rank = variable(int, Unset, value=None)
    gpus_per_node = variable(int, Unset, value=None)
    #: Such as `infiniband` or `ethernet`. Anything faster than TCP must not be seen to use TCP.
    network = variable(str, Unset, value=None)
    #: A command line in place of the partition's launcher; it may use {nodes}, {ranks}, {ranks_per_node} and
    #: {cores_per_rank}.
    launcher = variable(str, Unset, value=None)
    #: Exactly what the extensions must be built with, out of mpi, gloo, nccl, cuda and ccl.
    features = variable(typ.List[str], Unset, value=None)
    #: The folder from which Horovod must load, and the file and version of the MPI that must load with it.
    horovod_dir = variable(str, Unset, value=None)
    mpi_library = variable(str, Unset, value=None)
    mpi_version = variable(str, Unset, value=None)

    # Results, which ReFrame's report carries.
    verdicts = variable(list, value=[], loggable=True)
    measurements = variable(dict, value={}, loggable=True)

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
        """Call `add_launch` for each, or `skip_all`."""
        raise NotImplementedError

    def claims(self, launches: list[Launch]) -> Claims:
        raise NotImplementedError

    @run_after("init")
    def refuse_impossible_numbers(self) -> None:
        counts = {name: getattr(self, name, None) for name in COUNTS} | {"nodes": min(self.nodes, default=None)}
        if wrong := [name for name, count in counts.items() if count is not None and count < 1]:
            raise ValueError(f"{wrong[0]} must be at least 1")

    @run_after("init")
    def select_by_framework(self) -> None:
        self.tags = {*self.tags, self.framework}
        if self.valid_prog_environs == ["+horovod"]:
            names_none = " ".join(f"-{name}" for name in FRAMEWORKS)
            self.valid_prog_environs = [f"+horovod +{self.framework}", f"+horovod {names_none}"]

    @run_after("setup")
    def learn_the_site(self) -> None:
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
        """The largest node count, stretched if need be: one rank would prove nothing."""
        nodes = max(self.nodes, default=1)
        if nodes * self.ranks_per_node > 1:
            return int(nodes)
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
            if job.launcher.registered_name.startswith("srun"):  # it would take the whole job's size
                line += f" --nodes={nodes} --ntasks={ranks} --kill-on-bad-exit=1"
        # By its full path, since some launchers put their own folder first on PATH, and that may be /usr/bin.
        python = shlex.quote(self.python)
        return f'{line} "$(command -v {python} || echo {python})" -m programs.{program}'

    @sanity_function
    def all_claims_hold(self) -> Any:
        launches = [Launch.read(folder) for folder in self.folders]
        self._skip_a_framework_that_isnt_there(launches)
        self.verdicts = decide(self.claims(launches))
        failures = [f"{found['name']}: {found['reason']}" for found in self.verdicts if found["result"] == "fail"]
        # ReFrame treats the message as a format string.
        return sn.assert_false(failures, msg="; ".join(failures).replace("{", "{{").replace("}", "}}"))

    def _skip_a_framework_that_isnt_there(self, launches: list[Launch]) -> None:
        absent = {f"ModuleNotFoundError: No module named '{name}'" for name in ("tensorflow", "torch")}
        errors = {report.get("error") for launch in launches for report in launch.reports}
        if errors & absent and self.framework not in self.current_environ.features:
            self.skip_all(f"the environment has no {self.framework}")
