"""What the ranks of one launch saw of one host."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

from .claims import Failed, Skipped, short_list
from .launch import Launch, Report, node_names


class SharedFault(Failed):
    """Any one of the launch's nodes could have caused it."""


@dataclass(frozen=True)
class Node:
    launch: Launch
    reports: list[Report]
    nccl_texts: list[str]

    @property
    def names(self) -> list[str]:
        return node_names(self.reports[0])

    def require_of_each_gpu(self, *tests: Callable[[Report], str | None]) -> None:
        """Each test returns a fault, if any. One counts even if something else can't be read."""
        faults, unread = [], None
        for report, fault_of in product(self.reports, tests):
            try:
                if fault := fault_of(report):
                    faults.append(f"{gpu_name(report)} {fault}")
            except Skipped as why:
                unread = why
        if faults:
            raise Failed(short_list(faults, 2))
        if unread:
            raise unread


def gpu_name(report: Report) -> str:
    gpu = reading(report, "gpu")
    return f"GPU {gpu['bus']} ({gpu['name']})"


def reading(record: Any, *path: str | int) -> Any:
    """Raises Skipped where the rank recorded none, or the reason why it couldn't take it."""
    for key in path:
        if isinstance(key, str) and key not in record:
            raise Skipped("a rank ended before it had read this")
        if isinstance(record := record[key], str):
            raise Skipped(record)
    return record


def increases(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    return {name: count - before[name] for name, count in after.items() if count > before.get(name, count)}


def counted_meanwhile(report: Report, counters: str) -> dict[str, int]:
    return increases(reading(report, "before", counters), reading(report, "after", counters))


def new_errors(counts: dict[str, int]) -> str | None:
    return f"has new {', '.join(f'{name} ({count})' for name, count in counts.items())}" if counts else None
