"""The scheduler table, `table.yml` beside this file, whose header explains the columns."""

import functools
import re
from pathlib import Path

import yaml

from hvdkit.errors import InputError
from hvdkit.record import Record

LOCAL = "local"  # no scheduler: the ranks run on this host


class Conditional(Record):
    unless: str | None = None
    only_with: str = ""

    def is_needed(self, options: str) -> bool:
        return bool(re.search(self.only_with, options)) and not (self.unless and re.search(self.unless, options))


class JobOption(Conditional):
    words: list[str]
    accepts: str = r"(?s).*\S.*"
    expected: str = "a value"

    def checked(self, value: str, flag: str) -> str:
        if not re.fullmatch(self.accepts, value):
            raise InputError(f"{flag}: this scheduler takes {self.expected}, but got {value!r}.")
        return value


class AtTimeLimit(Record):
    signal: list[str] = []
    requeue: list[str]
    requeues_so_far: str
    again: str
    next_output: str = ""


class SetupCommand(Conditional):
    command: str


class SchedulerLauncher(Record):
    words: list[str]
    bound: list[str] = []
    unbound: list[str] = []
    last: list[str] = []
    label: list[str] = []


class StagingTools(Record):
    copy_to_nodes: list[str]
    background_step: list[str]


class VersionQuestion(Record):
    command: tuple[str, ...]
    pattern: str


class Submitting(Record):
    directive: str
    name: JobOption
    time: str
    size: list[str]
    size_whole_nodes: list[str]
    account: JobOption
    queue: JobOption
    gpus: JobOption
    memory: JobOption
    all_memory: JobOption | None = None
    whole_cores: JobOption | None = None
    always: list[JobOption] = []
    joined: str | None = None
    script_start: list[str] = []
    node_sizes_are_limits: bool = False
    default_queue_variable: str | None = None
    backslash_escapes_in_quotes: bool = False
    output: JobOption
    constraint: JobOption
    both_constraints: str = ":"
    array: JobOption
    before_gpu_count: str
    index_variable: str
    index_in_output: str
    output_differs_by_task: str
    any_option: str
    set_by_flags: dict[str, str]
    time_limit: AtTimeLimit


class InAllocation(Record):
    example: str
    hosts: str | None = None
    node_count: list[str] = []
    queue: str | None = None


class SchedulerRow(Record):
    title: str
    other_names: list[str] = []
    version: VersionQuestion
    job_variable: str
    hosts_file: str | None = None
    submit: Submitting | None = None
    allocation: InAllocation | None = None
    setup: list[SetupCommand] = []
    launcher: SchedulerLauncher | None = None
    staging: StagingTools | None = None
    reframe: str

    @property
    def launcher_needs_a_pmi(self) -> bool:
        return self.launcher is not None and "{pmi}" in " ".join(self.launcher.words)


@functools.cache
def schedulers() -> dict[str, SchedulerRow]:
    table = yaml.load(Path(__file__).with_name("table.yml").read_bytes(), yaml.CSafeLoader)
    return {name: SchedulerRow(**row) for name, row in table.items()}


def submitting(scheduler: str) -> Submitting | None:
    """None where hvdkit submits nothing, and ranks start from where it runs."""
    return schedulers()[scheduler].submit if scheduler != LOCAL else None
