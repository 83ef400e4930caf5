"""One rank of a running job, as it was seen over some seconds."""

import re

from hvdkit.diagnose.job.stacks import Frame, in_tensorflow_graph, outermost_horovod_call
from hvdkit.record import Record
from hvdkit.text import whole_words

_BUSY_SHARE_OF_A_CORE = 0.25


class Operation(Record):
    kind: str  # only "collective" for PyTorch's own back ends, whose `seconds` count from the first look
    name: str
    started: bool  # all ranks have enqueued it
    seconds: float  # since this rank enqueued it


class Rank(Record):
    node: str
    launcher_rank: int
    horovod_rank: int = -1  # both are -1 unless Horovod has answered
    size: int = -1
    launch: str = ""
    names_job: bool = True
    has_horovod: bool = True
    state: str = "S"  # as `ps` shows it, or "ended"
    seconds: float  # for how long it was watched
    source: str | None = None
    stack: list[Frame] = []
    problem: str = ""  # why there is no stack
    moved: bool = False
    finished_some: bool | None = None  # whether an operation has ended; None if that can't be told
    unfinished: list[Operation] = []
    tensor: str | None = None  # the `name` that py-spy saw in a call to Horovod
    busy_cores: float = 0
    main_thread_busy: float = 0

    @property
    def number(self) -> int:
        return self.horovod_rank if self.size > 1 else self.launcher_rank

    @property
    def stuck_operation(self) -> Operation | None:
        """The oldest one, if the rank has finished none and has had this one all the while."""
        oldest = self.unfinished[0] if self.unfinished and not self.finished_some else None
        return oldest if oldest and oldest.seconds >= self.seconds else None

    @property
    def waits_in(self) -> str | None:
        """Such as "allreduce 'val_loss'"; None unless it has waited in Horovod all the while."""
        if operation := self.stuck_operation:
            name = operation.name.removeprefix(f"{operation.kind}.")
            is_named = not re.match(r"(\w+\.)?noname\b", name) and operation.kind not in ("barrier", "join")
            return f"{operation.kind} '{whole_words(name, 0, 80)}'" if is_named else operation.kind
        call = None if self.moved or self.finished_some or self.unfinished else outermost_horovod_call(self.stack)
        owner = "Horovod" if any("/horovod/" in file for file, _, _ in self.stack) else "PyTorch"
        return call and (f"{call} '{self.tensor}'" if self.tensor else f"{owner}'s {call}()")

    @property
    def is_busy(self) -> bool:
        """Horovod's own thread can use a core while the rank sleeps, so other threads count only inside a graph."""
        cores = self.busy_cores if in_tensorflow_graph(self.stack) else self.main_thread_busy
        return self.moved or cores > _BUSY_SHARE_OF_A_CORE
