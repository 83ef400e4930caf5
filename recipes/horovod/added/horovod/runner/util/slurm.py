"""The Slurm allocation that horovodrun runs in: its hosts, and how a command is started on one of them."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys

# With any of these, srun gives a step only one task's share of the node. Users set some, and sbatch the others.
_USERS_SHARE = ("SRUN_CPUS_PER_TASK", "SLURM_EXACT")
_JOBS_SHARE = ("SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU")


def in_job() -> bool:
    return bool(os.environ.get("SLURM_JOB_ID")) and os.environ.get("HOROVOD_SLURM") != "0"


def in_allocation() -> bool:
    """True in a batch script and in an interactive shell. A horovodrun that srun has started keeps to its own node."""
    is_a_task = "SLURM_STEP_NUM_TASKS" in os.environ and "SLURM_PTY_PORT" not in os.environ
    has_commands = bool(shutil.which("srun") and shutil.which("scontrol"))  # a container has only the variables
    return in_job() and bool(os.environ.get("SLURM_JOB_NODELIST")) and has_commands and not is_a_task


def hosts_for(ranks: int) -> str:
    """As the argument of -H. The job's own tasks give the layout if there are as many; else the ranks spread evenly."""
    nodes, counts = _nodes(), _tasks_per_node()
    if len(counts) != len(nodes) or sum(counts) != ranks:
        each, left_over = divmod(ranks, len(nodes))
        counts = [each + (index < left_over) for index in range(len(nodes))]
    return ",".join(f"{node}:{counts[index]}" for index, node in enumerate(nodes) if counts[index])


def has_node(host: str) -> bool:
    return in_allocation() and host in _nodes()


def command_on(host: str, quoted_command: str) -> str:
    """A shell command that does what `ssh HOST QUOTED_COMMAND` would, including passing standard input on."""
    unset = [f"--unset={name}" for name in (*_USERS_SHARE, *_JOBS_SHARE)]
    step = ["--nodes=1", "--ntasks=1", "--ntasks-per-node=1", f"--nodelist={host}", "--cpu-bind=none"]
    words = ["env", *unset, "SLURM_OVERLAP=1", "srun", *step, "--mpi=none", "--export=ALL", "--quiet", "sh", "-c"]
    return f"{shlex.join(words)} {quoted_command}"


def for_mpirun(env: dict[str, str]) -> dict[str, str]:
    """So that its srun waits for no other step. Where srun would heed the job's share, Slurm exempts mpirun."""
    return {**{name: value for name, value in env.items() if name not in _USERS_SHARE}, "SLURM_OVERLAP": "1"}


def without_srun_options(env: dict[str, str]) -> dict[str, str]:
    """For a Hydra that is to use ssh. Slurm adds this option to those that Hydra gives whatever starts its daemons."""
    names = ("HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")
    rest = {name: env[name].replace("--external-launcher", "").strip() for name in names if name in env}
    return {name: value for name, value in {**env, **rest}.items() if value or name not in rest}


def for_separate_steps() -> dict[str, str]:
    """On Slingshot, each step has a virtual network of its own or none, so NCCL's plug-in can't join the ranks."""
    if not in_allocation() or len(_nodes()) == 1:
        return {}
    configuration = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True).stdout
    if not re.search(r"(?m)^SwitchType *=.*slingshot", configuration):
        return {}
    if os.environ.get("CUDA_VISIBLE_DEVICES"):
        print(
            "WARNING: with Gloo, Slurm's Slingshot lets NCCL use only sockets between nodes. For speed, use --mpi.",
            file=sys.stderr,
        )
    return {"NCCL_NET": "Socket", "NCCL_NET_PLUGIN": "none"}


def _nodes() -> list[str]:
    return _expanded(os.environ["SLURM_JOB_NODELIST"])


@functools.lru_cache
def _expanded(node_list: str) -> list[str]:
    return subprocess.check_output(["scontrol", "show", "hostnames", node_list], text=True).split()


def _tasks_per_node() -> list[int]:
    """Slurm writes 4, 4 and 2 as `4(x2),2`."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    return [int(tasks) for tasks, repeats in groups for _ in range(int(repeats or 1))]
