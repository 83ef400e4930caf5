"""All that hvdkit asks of a scheduler. A row of table.yml is enough for one; a subclass adds what needs code."""

import os
import shlex
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, ClassVar

from hvdkit.errors import InputError
from hvdkit.process import Environ, capture
from hvdkit.site.schedulers.job_record import ActiveJob, ActiveJobs, Attempt, JobRecord, JobResources, scheduler_command
from hvdkit.site.schedulers.survey import Allocation, Availability, NodeState, Survey, whole_number
from hvdkit.site.schedulers.table import LOCAL, SchedulerRow

_SSH_CONNECTIONS = 256

CommandFor = Callable[[str], list[str]]  # from a node's name, which is empty where each node can tell its own


class Scheduler(SchedulerRow):
    chooses_nodes: ClassVar[bool] = False  # whether a job can be sent to named nodes, or kept off them
    copies_output_at_the_end: ClassVar[bool] = False
    compares_requests: ClassVar[bool] = False  # whether `explain` reads the sizes that its scripts ask for
    hides_limits_in_exit_status: ClassVar[bool] = False  # a job ended for a limit may show only the signal

    @property
    def is_local(self) -> bool:
        return self.name == LOCAL

    @property
    def launcher_needs_a_pmi(self) -> bool:
        return self.launcher is not None and "{pmi}" in " ".join(self.launcher.words)

    # For planning and running jobs.

    def survey(self) -> Survey:
        return Survey()

    def availability(self) -> Availability:
        return Availability(self.survey(), self._current_allocation())

    def network(self) -> str | None:
        """The fast network, where the scheduler manages it."""
        return None

    def node_states(self, queue: str | None) -> dict[str, NodeState]:
        return {}

    def directives_avoiding(self, nodes: Collection[str], directives: list[str]) -> list[str]:
        """A job's directives, changed to keep it off these nodes. Only where it `chooses_nodes`."""
        return directives

    def reframe_backend(self) -> str:
        return self.reframe if self.submit else "local"

    def reframe_options(self, directives: list[str]) -> dict[str, Any]:
        """ReFrame's `sched_options`, for jobs that have these directives."""
        return {}

    def variables_for_submitting(self, env: Environ) -> dict[str, str]:
        """Without those that would hide new jobs from their submitter, or describe another job to them."""
        return dict(env)

    def cancel(self, job_ids: Collection[str]) -> None:
        if self.submit and job_ids:
            scheduler_command(self.submit.cancel, *job_ids)

    def jobs_started_in(self, folder: Path) -> list[str] | None:
        """This user's unfinished jobs from below that folder, where that can be asked. None if there is no answer."""
        return []

    def how_to_verify(self) -> str | None:
        """For a scheduler that hvdkit submits no jobs to."""
        if self.allocation is None:
            return None
        return (
            f"hvdkit doesn't submit jobs to {self.title}. There are two ways to check a build across nodes:\n"
            f"  - Get whole nodes (`{self.allocation.example}`, or a batch job), and run `hvdkit verify --nodes 1,2`.\n"
            f"  - Run `reframe -c checks/` with your own ReFrame configuration (scheduler `{self.reframe}`).\n"
            "docs/reference.md#schedulers leads to both. `hvdkit verify --local` checks it on this host alone."
        )

    # For `remove`.

    def active_jobs(self) -> ActiveJobs:
        """Everyone's. Raises InputError if the scheduler doesn't answer."""
        return ActiveJobs([], None if self.is_local else f"hvdkit can't list the jobs of {self.title}")

    def batch_script(self, job: ActiveJob) -> str | None:
        """None unless the scheduler hands it out to this user."""
        return None

    # For `explain --job`.

    def read_jobs(self, job_id: str) -> list[JobRecord]:
        """The job, or each element of an array. Raises UnknownJobError, or InputError if it can't be asked."""
        raise InputError(f"hvdkit can look up jobs of Slurm and PBS, but this site has {self.title}.")

    def request_of(self, job: JobRecord) -> JobResources | None:
        return None

    def script_of(self, job: JobRecord) -> str:
        """For a job of which there is no request."""
        return ""

    def default_pmi(self) -> str:
        return "none"

    def with_failed_nodes(self, job: JobRecord, attempt: Attempt) -> Attempt:
        return attempt

    def why_cancelled(self, job: JobRecord) -> tuple[str, str]:
        """What is known where nobody is named as having done it, and what to do."""
        return job.reason, ""

    def run_beside(
        self, job: JobRecord, nodes: list[str], command_for: CommandFor, timeout: float
    ) -> "list[CompletedProcess[str]]":
        """Runs a command on each node of a running job, from outside it, where PBS's own pbsdsh doesn't work."""
        ssh = ["ssh", "-oBatchMode=yes", "-oConnectTimeout=10", "--"]
        commands = [[*ssh, node, shlex.join(command_for(node))] for node in nodes]
        with ThreadPoolExecutor(_SSH_CONNECTIONS) as pool:
            return list(pool.map(lambda command: capture(command, timeout=timeout), commands))

    def _current_allocation(self) -> Allocation | None:
        if self.allocation is None or self.job_variable not in os.environ:
            return None
        if self.allocation.hosts:
            nodes = len(_hosts_in(self.allocation.hosts))
        else:
            nodes = whole_number(capture(self.allocation.node_count).stdout.strip()) or 0
        return Allocation(nodes, os.environ.get(self.allocation.queue or "")) if nodes else None


def _hosts_in(variable: str) -> set[str]:
    try:
        text = Path(os.environ.get(variable) or os.devnull).read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"${variable} is {error.filename}: {error.strerror}. Run this on the job's first node."
        ) from error
    return {line.split()[0] for line in text.splitlines() if line.strip()}
