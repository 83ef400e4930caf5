"""The scheduler table, `table.yml` beside this file, whose header explains the columns."""

import functools
import re
from pathlib import Path
from typing import Any

from hvdkit.errors import InputError
from hvdkit.record import Record
from hvdkit.resources import read_table
from hvdkit.site.values import squashed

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
    rank_variables: tuple[str, str]
    first_host: str | None = None


class StagingTools(Record):
    copy_to_nodes: list[str]
    background_step: list[str]


class Sign(Record):
    command: tuple[str, ...]
    pattern: str = ""
    variable: str | None = None


class Submitting(Record):
    directive: str
    cancel: str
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
    joined: list[str] = []
    network: str | None = None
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


class Wording(Record):
    more_memory: str = ""
    more_time: str = ""
    peak_memory_of: str = "the whole job"
    keep_each_output: str = ""


class SchedulerRow(Record):
    name: str
    title: str
    other_names: list[str] = []
    version: Sign | None = None
    without_version: Sign | None = None
    job_variable: str = ""
    hosts_file: str | None = None
    submit: Submitting | None = None
    allocation: InAllocation | None = None
    setup: list[SetupCommand] = []
    launcher: SchedulerLauncher | None = None
    staging: StagingTools | None = None
    avoiding_nodes: dict[str, str] = {}
    wording: Wording = Wording()
    reframe: str


@functools.cache
def rows() -> dict[str, dict[str, Any]]:
    table = read_table(Path(__file__).with_name("table.yml"))
    return {name: {"name": name, **row} for name, row in table.items()}


def usual_name(name: str) -> str:
    """Raises ValueError if no scheduler is called so."""
    for usual, row in rows().items():
        if squashed(name) in (usual, *row.get("other_names", ())):
            return usual
    raise ValueError(f"'{name}' is not one of {', '.join(rows())}")
