"""The one description of a job: what it asks the scheduler for, and how its ranks start.

`hvdkit job` renders it as a script. `verify` and `tune` render it as ReFrame's configuration.
"""

from hvdkit.errors import InputError
from hvdkit.jobs.launch import Placement, with_sizes
from hvdkit.jobs.request import SITE_DEFAULTS, JobRequest
from hvdkit.record import Record
from hvdkit.settings import Setting
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.survey import Limits
from hvdkit.site.schedulers.table import Submitting


class Layout(Record):
    """How the ranks share a node."""

    ranks_per_node: int
    cores_per_rank: int | None  # None where the site doesn't say how many cores a node has
    gpus_per_node: int


class Job(Record):
    """For any number of nodes, because one job of the checks launches at several sizes."""

    partition: str  # the site file's name for it
    scheduler: Scheduler
    queue: str | None  # the scheduler's name for the partition
    layout: Layout
    network: str | None
    directives: list[str]  # all but the job's name, size and time limit
    variables: list[Setting]  # applied after the module is loaded
    launcher: list[str]
    placement: Placement | None = None
    allocated_nodes: int | None = None  # where hvdkit submits nothing, the size of the job that it runs in
    bandwidth: float | None = None  # that the partition should reach, in bytes a second
    limits: Limits = Limits()  # of its queue
    request: JobRequest = SITE_DEFAULTS

    @property
    def submitting(self) -> Submitting | None:
        """None for a job that isn't submitted, but runs where it is started."""
        return self.scheduler.submit

    @property
    def defaults(self) -> dict[str, str]:
        """The settings that give way to any value that the job inherits."""
        return {setting.name: setting.value for setting in self.variables if setting.how == "default"}

    @property
    def placing_launcher(self) -> list[str]:
        """For use after the job's first commands, on which it depends."""
        return [*self.launcher, *(self.placement.words if self.placement else [])]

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

    def check_allocation(self, nodes: int) -> None:
        """Refuses to start ranks on a login node, or on more nodes than there are."""
        title, advice = self.scheduler.title, self.scheduler.how_to_verify()
        if advice and self.allocated_nodes is None:
            raise InputError(f"This shell is not inside a parallel job of {title}.\n{advice}")
        if self.allocated_nodes and nodes > self.allocated_nodes:
            raise InputError(f"The run needs {nodes} nodes, but this {title} job has {self.allocated_nodes}.")
