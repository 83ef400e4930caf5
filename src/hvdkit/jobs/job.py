"""The one description of a job: what it asks the scheduler for, and how its ranks start.

`hvdkit job` renders it as a script. `verify` and `tune` render it as ReFrame's configuration.
"""

from hvdkit.jobs.launch import with_sizes
from hvdkit.jobs.request import SITE_DEFAULTS, JobRequest
from hvdkit.record import Record
from hvdkit.settings import Setting
from hvdkit.site.schedulers.table import SchedulerRow, Submitting, schedulers, submitting


class Layout(Record):
    """How the ranks share a node."""

    ranks_per_node: int
    cores_per_rank: int | None  # None where the site doesn't say how many cores a node has
    gpus_per_node: int


class Job(Record):
    """For any number of nodes, because one job of the checks launches at several sizes."""

    partition: str  # the site file's name for it
    scheduler: str
    queue: str | None  # the scheduler's name for the partition
    layout: Layout
    network: str | None
    directives: list[str]  # all but the job's name, size and time limit
    variables: list[Setting]  # applied after the module is loaded
    launcher: list[str]
    allocated_nodes: int | None = None  # where hvdkit submits nothing, the size of the job that it runs in
    request: JobRequest = SITE_DEFAULTS

    @property
    def scheduler_row(self) -> SchedulerRow | None:
        """None for a job on this host alone."""
        return schedulers().get(self.scheduler)

    @property
    def submitting(self) -> Submitting | None:
        """None for a job that isn't submitted, but runs where it is started."""
        return submitting(self.scheduler)

    @property
    def defaults(self) -> dict[str, str]:
        """The settings that give way to any value that the job inherits."""
        return {setting.name: setting.value for setting in self.variables if setting.how == "default"}

    def sizes(self, nodes: int) -> dict[str, int]:
        ranks_per_node, cores_per_rank = self.layout.ranks_per_node, self.layout.cores_per_rank or 1
        return {
            "nodes": nodes,
            "ranks": nodes * ranks_per_node,
            "ranks_per_node": ranks_per_node,
            "cores_per_rank": cores_per_rank,
            "cores_per_node": ranks_per_node * cores_per_rank,
        }

    def launch_command(self, nodes: int) -> list[str]:
        return with_sizes(self.launcher, **self.sizes(nodes))
