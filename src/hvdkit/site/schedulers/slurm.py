"""Slurm. Its partitions are read in slurm_partitions.py, and its jobs in slurm_job.py."""

import functools
import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

from hvdkit.errors import InputError
from hvdkit.process import Environ, capture, user_name
from hvdkit.site.schedulers.job_record import (
    WATCHING_STEP_NAME,
    ActiveJob,
    ActiveJobs,
    Attempt,
    JobRecord,
    JobResources,
    scheduler_answer,
    scheduler_command,
    timestamp,
    without_filters,
)
from hvdkit.site.schedulers.scheduler import CommandFor, Scheduler
from hvdkit.site.schedulers.slurm_job import slurm_jobs, slurm_request
from hvdkit.site.schedulers.slurm_partitions import survey_slurm
from hvdkit.site.schedulers.survey import Availability, NodeState, Survey

_LIBRARY_FOLDERS = ("lib64", "lib", "lib/*-linux-gnu", "lib64/slurm*", "lib/slurm*")
# Every other variable of Slurm's describes a job around hvdkit, and srun would take it as a request.
_SETTINGS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# The controller ends a node's jobs as it marks the node down, but requeues them only once their processes have gone.
_SECONDS_UNTIL_THE_END = range(-2, 61)

# A job that is pending for one of these reasons would wait for ever. ReqNodeNotAvail and PartitionDown aren't among
# them: a job has those before and during maintenance, and runs afterwards. `max_pending` ends a wait that is too long.
_HOPELESS_REASONS = [
    *("PartitionConfig", "PartitionInactive", "PartitionNodeLimit", "PartitionTimeLimit", "MaxMemPerLimit"),
    *("AccountNotAllowed", "QOSNotAllowed", "QOSMinCpuNotSatisfied", "QOSMinGRES", "QOSMinNode"),
    *(f"{whose}Max{what}PerJobLimit" for whose in ("QOS", "Assoc") for what in ("WallDuration", "Node", "Cpu")),
    *("QOSMaxMemoryPerJob", "QOSMaxMemoryPerNode", "AssocMaxMemPerJob", "AssocMaxMemPerNode"),
    *("QOSMaxCpuPerNode", "QOSMaxGRESPerJob", "QOSMaxGRESPerNode"),
    *("AssocMaxCpuPerNode", "AssocMaxGRESPerJob", "AssocMaxGRESPerNode"),
]

# ReFrame hides every SBATCH_ variable from sbatch. These say who pays and where a job may run, not what it looks
# like, so they are let through. Each would override its option, so it passes only where the site file gives none.
_SBATCH_OPTIONS = {
    "SBATCH_ACCOUNT": "--account|-A",
    "SBATCH_QOS": "--qos|-q",
    "SBATCH_PARTITION": "--partition|-p",
    "SBATCH_CONSTRAINT": "--constraint|-C",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_WCKEY": "--wckey",
    "SBATCH_NETWORK": "--network",
}


class Slurm(Scheduler):
    chooses_nodes = True
    compares_requests = True

    def survey(self) -> Survey:
        return survey_slurm()

    def availability(self) -> Availability:
        pmis = _offered_pmis()
        vni = _single_node_vni()
        return Availability(
            self.survey(),
            pmis=pmis,
            pmi2_library=_pmi2_library() if pmis else None,
            one_node_option="single_node_vni" if vni == "user" else None,  # elsewhere, asking for it is an error
            one_node_is_cut_off=vni == "none",
        )

    def network(self) -> str | None:
        return "Slingshot" if _single_node_vni() else None

    def node_states(self, queue: str | None) -> dict[str, NodeState]:
        partition = [f"--partition={queue}"] if queue else []
        lines = scheduler_command("sinfo", "--noheader", "--Node", "--format=%N|%T|%E", *partition).stdout
        rows = (line.split("|", 2) for line in lines.splitlines() if line.count("|") >= 2)
        return {node: NodeState(state, reason) for node, state, reason in rows}

    def directives_avoiding(self, nodes: Collection[str], directives: list[str]) -> list[str]:
        """Only the last --exclude counts, so the site's own is merged into it."""
        own = [line for line in directives if line.startswith(("--exclude=", "--exclude ", "-x "))]
        lists = [line.split("=" if "=" in line else None, 1)[1].strip("'") for line in own]
        excluded = NodeSet.fromlist([*lists, *nodes], resolver=RESOLVER_NOGROUP)
        return [*(line for line in directives if line not in own), f"--exclude={excluded}"]

    def reframe_backend(self) -> str:
        """ReFrame's `slurm` asks sacct, and without accounting fails while printing PASSED."""
        return "squeue" if scheduler_command("sacct", "--noheader", "--jobs=1").returncode else "slurm"

    def reframe_options(self, directives: list[str]) -> dict[str, Any]:
        options = _SBATCH_OPTIONS.items()
        unstated = [name for name, option in options if not any(re.match(option, line) for line in directives)]
        return {
            "use_nodes_option": True,
            "slurm_job_cancel_reasons": _HOPELESS_REASONS,
            "slurm_envvar_whitelist": unstated,
        }

    def variables_for_submitting(self, env: Environ) -> dict[str, str]:
        return without_filters(_outside_any_job(env) if self.job_variable in env else env)

    def jobs_started_in(self, folder: Path) -> list[str] | None:
        try:
            answer = scheduler_answer("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%i|%Z")
        except InputError:
            return None
        rows = (line.partition("|") for line in answer.splitlines())
        return [job for job, _, where in rows if Path(where).is_relative_to(folder)]

    def active_jobs(self) -> ActiveJobs:
        rows = map(str.split, scheduler_answer("squeue", "--all", "--noheader", "--format=%A %u %T %V").splitlines())
        jobs = [ActiveJob(row[0], row[1], row[2].lower(), timestamp(row[3])) for row in rows if len(row) == 4]
        is_private = re.search(r"(?m)^PrivateData *=.*\bjobs\b", _configuration()) and not _is_operator()
        return ActiveJobs(jobs, "Slurm's PrivateData hides other users' jobs from you" if is_private else None)

    def batch_script(self, job: ActiveJob) -> str | None:
        if job.owner != user_name(os.getuid()) and not _is_operator():
            return None
        return capture(["scontrol", "write", "batch_script", job.id, "-"]).stdout or None

    def read_jobs(self, job_id: str) -> list[JobRecord]:
        return slurm_jobs(job_id)

    def request_of(self, job: JobRecord) -> JobResources | None:
        return slurm_request(job)

    def default_pmi(self) -> str:
        named = re.search(r"(?m)^MpiDefault *= *(\w+)", capture(["scontrol", "show", "config"], timeout=20).stdout)
        return named[1] if named else "none"

    def with_failed_nodes(self, job: JobRecord, attempt: Attempt) -> Attempt:
        """Looks for a node that went down just then. The job's record names it only from 23.02 on, and never why."""
        end = attempt.end or job.submitted  # a requeue submits the job anew
        if attempt.state != "node-failure" or not end:
            return attempt
        for command in (
            ("sinfo", "--list-reasons", "--noheader", "--format=%N|%H|%E"),
            ("sacctmgr", "-nP", "show", "event", f"start={attempt.start or end}", "format=NodeName,TimeStart,Reason"),
        ):
            with suppress(InputError):  # there is no accounting, or its events are private
                for line in scheduler_answer(*command).splitlines():
                    with suppress(ValueError):
                        names, time, reason = line.split("|", 2)
                        until_the_end = datetime.fromisoformat(end) - datetime.fromisoformat(time)
                        nodes = NodeSet(names) & NodeSet(attempt.failed_nodes or attempt.nodes or names)
                        if nodes and int(until_the_end.total_seconds()) in _SECONDS_UNTIL_THE_END:
                            return replace(attempt, failed_nodes=f"{nodes} ({reason.strip()})")
        return attempt

    def why_cancelled(self, job: JobRecord) -> tuple[str, str]:
        reason, _, dependency = job.reason.partition(" ")
        if reason == "DependencyNeverSatisfied":  # with --kill-on-invalid-dep
            why = f"It depended on another job ({dependency}), which didn't end in the way that it required."
            return why, "Find out what happened to that job, and then submit both again."
        return "", "Only accounting, or the controller's log, tells who cancelled it."

    def run_beside(
        self, job: JobRecord, nodes: list[str], command_for: CommandFor, timeout: float
    ) -> "list[CompletedProcess[str]]":
        size = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", "--ntasks-per-node=1", "--cpus-per-task=1"]
        # The step asks for nothing that the ranks hold, and a node that fails or ends early doesn't end the others.
        step = [f"--jobid={job.id_in_job}", f"--job-name={WATCHING_STEP_NAME}", *size, "--overlap", "--mem=0"]
        step += ["--gres=none", "--cpu-bind=none", "--mpi=none", "--no-kill", "--kill-on-bad-exit=0", "--wait=0"]
        env = _outside_any_job(os.environ)
        return [capture(["srun", *step, "--immediate=15", "--chdir=/", *command_for("")], env, timeout)]


def _outside_any_job(env: Environ) -> dict[str, str]:
    return {name: env[name] for name in env if name in _SETTINGS or not name.startswith(("SLURM_", "SRUN_"))}


def _single_node_vni() -> str | None:
    """Which steps on one node get one of Slingshot's virtual networks: all, user or none. None on another network."""
    configuration = scheduler_command("scontrol", "show", "config").stdout.lower()
    if not re.search(r"(?m)^switchtype *=.*slingshot", configuration):
        return None
    found = re.search(r"(?m)^switchparameters *=.*\bsingle_node_vni(?:=(\w+))?", configuration)
    return (found[1] or "all") if found else "none"


def _configuration() -> str:
    return scheduler_answer("scontrol", "show", "config")


@functools.cache
def _is_operator() -> bool:
    """Slurm shows these every job, with its script."""
    if os.getuid() == 0 or re.search(rf"(?m)^SlurmUser *=.*\({os.getuid()}\)", _configuration()):
        return True
    level = capture(["sacctmgr", "-nP", "show", "user", user_name(os.getuid()), "format=AdminLevel"]).stdout
    return level.strip() in ("Operator", "Administrator")


def _offered_pmis() -> list[str] | None:
    """Those that this Slurm was built with; None if it can't be asked."""
    done = capture(["srun", "--mpi=list"], timeout=20)
    # Before 22.05 the list goes to standard error, each line after `srun: `.
    heading = re.search(r"MPI (?:plugin )?types are\.\.\.(.*)", done.stdout + done.stderr, re.DOTALL)
    if heading is None:
        return None
    names = heading[1].replace("specific pmix plugin versions available:", "").replace("srun:", "")
    return re.findall(r"\w+", names)


def _pmi2_library() -> Path | None:
    """It lies with Slurm, if anywhere. PMIx once shipped a library of the same name, which needs its own server."""
    if srun := shutil.which("srun"):
        prefix = Path(srun).resolve().parents[1]
        for library in (path for folder in _LIBRARY_FOLDERS for path in sorted(prefix.glob(f"{folder}/libpmi2.so.0"))):
            if library.is_file() and b"PMIx_" not in library.read_bytes():
                return library
    return None
