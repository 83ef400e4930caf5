"""What one run of `hvdkit verify` found on one partition, as it is stored."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, FiniteFloat, model_validator

from hvdkit.formats import StoredFormat
from hvdkit.record import Record

FORMAT = StoredFormat(1)

Verdict = Literal["pass", "fail", "undecided", "skip"]
State = Literal["fail", "undecided", "pass", "stale", "unverified"]


def worst_state(verdicts: Iterable[str]) -> State:
    present = set(verdicts)
    worst_first: tuple[State, ...] = ("fail", "undecided", "pass", "stale")
    return next((state for state in worst_first if state in present), "unverified")


class Check(Record):
    name: str  # `training:pytorch`, or `compile`
    result: Literal["pass", "fail", "skip"]
    reason: str
    undecided: bool = False  # it ran, and proved nothing. Its result is `skip`, or `fail` where it was required
    suspects: list[str] = []  # the faulty nodes that left it undecided
    untested: bool = False  # undecided, as the run couldn't test the build; the build's verdict stays as it was
    workload: str | None = None  # of a benchmark: the title of the series that it was to measure
    log: Path | None = None  # the folder of its job
    # Where the job's output shows a known failure.
    cause: str | None = None
    fix: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_the_first_release_said_undecided(cls, fields: Any) -> Any:
        too_noisy = isinstance(fields, dict) and "too noisy to judge" in str(fields.get("reason"))
        return {"undecided": True, **fields} if too_noisy else fields

    @classmethod
    def that_tested_nothing(cls, name: str, reason: str, log: Path | None = None) -> "Check":
        return cls(name=name, result="skip", reason=reason, undecided=True, untested=True, log=log)

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @property
    def verdict(self) -> Verdict:
        return "undecided" if self.undecided and self.result == "skip" else self.result

    @property
    def is_unmet(self) -> bool:
        """Whether it failed only because it was required, with no fault found."""
        return self.result == "fail" and self.reason.startswith("required")


class Point(Record):
    nodes: int
    ranks: int
    samples: Annotated[list[FiniteFloat], Field(min_length=1)]  # images a second
    efficiency: float
    low: float
    high: float


class Series(Record):
    benchmark: str
    framework: str
    workload: str
    points: list[Point]
    causes: list[str] = []

    @property
    def title(self) -> str:
        return f"{self.benchmark}, {self.framework}, {self.workload}"


class Message(Record):
    bytes: int
    seconds: Annotated[list[Annotated[FiniteFloat, Field(gt=0)]], Field(min_length=1)]
    bus_bandwidth: float  # bytes a second


class Sweep(Record):
    framework: str
    device: str
    nodes: int
    ranks: int
    messages: list[Message]

    @property
    def title(self) -> str:
        """Of the measurement that `history` follows."""
        return f"allreduce of 1 MiB, {self.framework}, {self.device}"


class LatestCheck(Record):
    """The result that counts for one check, and what a later run must repeat to replace it."""

    check: Check
    time: AwareDatetime
    nodes: int
    workloads: list[str]  # titles of series and sweeps
    node_counts: list[int] = []  # those whose speeds it compared
    benchmarks: Path | None = None  # the tf_cnn_benchmarks that it ran
    from_a_complete_run: bool
    others: list["LatestCheck"] = []  # its failures with other workloads or node counts, which count after this one


class PartitionVerdict(Record):
    """Where a build stands on one partition, after all of its runs there. verdict.py works it out."""

    partition: str | None = None
    last_run: AwareDatetime | None = None
    complete: bool = False  # whether any run had all the checks
    last_complete_run: AwareDatetime | None = None
    checks: list[LatestCheck] = []
    is_stale: bool = Field(default=False, exclude=True)  # depends on the day on which it is read

    @property
    def state(self) -> State:
        return worst_state(map(self.counts_as, self.checks))

    def counts_as(self, latest: LatestCheck) -> Verdict | Literal["stale"]:
        return "stale" if self.is_stale and latest.check.verdict == "pass" else latest.check.verdict

    @property
    def problems(self) -> list[LatestCheck]:
        return [*self.with_verdict("fail"), *self.with_verdict("undecided")]

    def with_verdict(self, verdict: str) -> list[LatestCheck]:
        return [latest for latest in self.checks if self.counts_as(latest) == verdict]


class Run(Record):
    model_config = ConfigDict(serialize_by_alias=True)

    format: int = FORMAT.version
    module: str
    build: str
    partition: str
    started: AwareDatetime
    complete: bool = True  # False where only some checks were selected, or could be run
    accepted: bool = False  # it starts a new reference for later runs
    node_counts: list[int] = []  # those asked for
    benchmarks: Path | None = None  # the folder of tf_cnn_benchmarks
    conditions: dict[str, str] = {}  # what may explain a change of speed, such as the nodes' kernel
    checks: list[Check]
    series: list[Series] = []
    sweeps: list[Sweep] = []
    verdict_so_far: PartitionVerdict | None = Field(default=None, alias="standing")  # of the build, after this run

    @property
    def state(self) -> State:
        return worst_state(check.verdict for check in self.checks)

    @property
    def is_slower(self) -> bool:
        """Than the reference in its history."""
        return any(check.name == "history" and check.result == "fail" and not check.is_unmet for check in self.checks)

    @property
    def earlier_problems(self) -> list[LatestCheck]:
        """Those that still stand after this run, although it didn't meet them itself."""
        met = {(check.name, check.verdict) for check in self.checks}
        problems = self.verdict_so_far.problems if self.verdict_so_far else []
        return [latest for latest in problems if (latest.check.name, latest.check.verdict) not in met]

    @property
    def workloads(self) -> list[str]:
        return [*(series.title for series in self.series), *(sweep.title for sweep in self.sweeps)]

    @property
    def most_nodes(self) -> int:
        return max([1, *self.node_counts, *self.nodes_measured(self.workloads)])

    def nodes_measured(self, workloads: list[str]) -> set[int]:
        in_series = {point.nodes for series in self.series if series.title in workloads for point in series.points}
        return in_series | {sweep.nodes for sweep in self.sweeps if sweep.title in workloads}
