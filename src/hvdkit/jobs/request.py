"""What a user asks of one job with the flags of `hvdkit job`. It wins over what the site file says."""

from hvdkit.errors import InputError
from hvdkit.jobs.option_words import Option
from hvdkit.record import Record
from hvdkit.site.model import Partition
from hvdkit.site.schedulers.table import Submitting
from hvdkit.site.values import memory_mib, memory_size

INDEX = "{index}"  # in the command or the log's name, it stands for the task of a job array


class JobRequest(Record):
    name: str = "horovod"
    account: str | None = None
    memory_mib: int | None = None  # 0 asks for none
    gpus_per_node: int | None = None
    ranks_per_node: int | None = None
    output: str | None = None
    constraint: str | None = None
    array: str | None = None
    signal_seconds: int | None = None  # before the time limit
    requeue: bool = False
    directives: list[Option] = []
    label: bool = False
    profile: bool = False

    def output_pattern(self, row: Submitting) -> str | None:
        """The log's name, with the scheduler's own sign for the task of an array."""
        return self.output.replace(INDEX, row.index_in_output) if self.output and self.array else self.output

    def why_it_does_not_fit(self, name: str, partition: Partition) -> str | None:
        if partition.gpus_per_node and (self.gpus_per_node or 0) > partition.gpus_per_node:
            return f"--gpus-per-node: the nodes of {name} have {partition.gpus_per_node} GPUs."
        if partition.cores_per_node and (self.ranks_per_node or 0) > partition.cores_per_node:
            return f"--ranks-per-node: the nodes of {name} have {partition.cores_per_node} cores."
        return None

    def partitions_that_fit(self, partitions: dict[str, Partition]) -> dict[str, Partition]:
        reasons = {name: self.why_it_does_not_fit(name, partition) for name, partition in partitions.items()}
        if all(reasons.values()):
            raise InputError("\n".join(filter(None, reasons.values())))
        return {name: partition for name, partition in partitions.items() if not reasons[name]}

    def share_of(self, partition: Partition) -> Partition:
        """What the job takes of each node. Some of a node's GPUs come with the same share of its cores and memory."""
        changes: dict[str, object] = {}
        if self.gpus_per_node is not None:
            changes |= {"gpus_per_node": self.gpus_per_node, "ranks_per_node": None}
        if self.gpus_per_node and partition.gpus_per_node:
            share = self.gpus_per_node / partition.gpus_per_node
            if partition.cores_per_node:
                changes["cores_per_node"] = max(1, int(partition.cores_per_node * share))
            if partition.memory_per_node:
                changes["memory_per_node"] = memory_size(int(memory_mib(partition.memory_per_node) * share))
        if self.ranks_per_node:
            changes["ranks_per_node"] = self.ranks_per_node
        if self.memory_mib is not None:
            changes["memory_per_node"] = memory_size(self.memory_mib)
        return partition.model_copy(update=changes)


SITE_DEFAULTS = JobRequest()  # as for the jobs of `verify` and `tune`
