"""What a scheduler says about its queues and nodes, in the same terms for each scheduler."""

from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.site.schedulers.job_record import scheduler_command
from hvdkit.text import whole_words

_IN_SERVICE = ("idle", "alloc", "mix", "comp", "plan", "reserved")


@dataclass(frozen=True)
class NodeKind:
    """What one job can have of a node, which may be less than the hardware has."""

    cores: int | None = None
    threads_per_core: int = 1
    memory_mib: int | None = None  # 0 where the scheduler doesn't hand out memory
    gpus: int = 0
    gpu_models: tuple[str, ...] = ()
    has_mig_slices: bool = False

    @property
    def threads(self) -> int:
        return (self.cores or 0) * self.threads_per_core


@dataclass(frozen=True)
class Limits:
    """The most that one job can get. None where there is no limit, or it isn't known."""

    nodes: int | None = None
    gpus_per_node: int | None = None
    seconds: int | None = None


@dataclass(frozen=True)
class Queue:
    name: str
    kinds: list[NodeKind] = field(default_factory=list)
    is_default: bool = False
    closed: str | None = None  # why it takes no jobs, or not everybody's
    limits: Limits = Limits()


@dataclass
class Survey:
    queues: list[Queue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def queue(self, name: str | None) -> Queue | None:
        """The queue of that name, or the default one."""
        return next((queue for queue in self.queues if (queue.name == name if name else queue.is_default)), None)

    def ask(self, *command: str) -> str:
        """What the command prints. If it fails, a note says so."""
        done = scheduler_command(*command)
        if done.returncode:
            reason = done.stderr.strip().splitlines()[-1:] or [f"exit code {done.returncode}"]
            self.notes.append(f"`{' '.join(command)}` failed, so the partitions may be incomplete: {reason[0]}")
        return done.stdout

    def not_understood(self, command: str, lines: list[str]) -> None:
        if lines:
            first = whole_words(lines[0], 0, 200)
            more = f", and {len(lines) - 1} more" if len(lines) > 1 else ""
            self.notes.append(f"Left out what hvdkit can't interpret in the output of {command}: {first!r}{more}")


@dataclass(frozen=True)
class Allocation:
    """The job that hvdkit itself runs in, under a scheduler that it submits no jobs to."""

    nodes: int
    queue: str | None


@dataclass(frozen=True)
class Availability:
    """What a scheduler can give a job today. Planning a job is a pure function of this and the site file."""

    survey: Survey = field(default_factory=Survey)
    allocation: Allocation | None = None
    pmis: list[str] | None = None  # those that its launcher speaks; None if it can't be asked
    pmi2_library: Path | None = None
    # Where the scheduler hands out access to the fast network, a step on one node may have to ask for it, or get none.
    one_node_option: str | None = None
    one_node_is_cut_off: bool = False


@dataclass(frozen=True)
class NodeState:
    state: str  # such as `idle`, `drained` or `down*`; a star means that the node doesn't answer
    reason: str

    @property
    def is_dead(self) -> bool:
        return "*" in self.state or self.state.startswith(("down", "fail"))

    @property
    def takes_jobs(self) -> bool:
        return self.state.startswith(_IN_SERVICE) and not self.is_dead

    @property
    def is_idle(self) -> bool:
        return self.state == "idle"

    def __str__(self) -> str:
        said = f"Slurm has it as {self.state.replace('*', ' and not responding')}"
        return said if self.reason == "none" else f"{said} ({self.reason})"


def whole_number(text: str | None) -> int | None:
    """None for UNLIMITED, N/A and the like."""
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 19 else None
