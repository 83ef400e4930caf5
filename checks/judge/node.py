"""What the ranks of one launch saw of one host."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

from .claims import Failed, Skipped, short_list
from .launch import Launch, Report, node_names

# New errors a minute that the hardware repairs, and that a healthy node may count; of any other kind, one is a fault.
HARMLESS_ERRORS = {"corrected ECC errors": 10, "PCIe replays": 8, "NVLink CRC errors": 6000}  # as in NVIDIA's DCGM
HARMLESS_ERRORS |= dict.fromkeys(("symbol_error", "port_rcv_errors", "rx_crc_errors", "rx_frame_errors"), 2)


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


def of_the_same_model(report: Report, launch: Launch) -> list[Report]:
    """The reports of all the launch's ranks with such a GPU."""
    return [each for each in launch.reports if each.get("gpu", {}).get("name") == reading(report, "gpu")["name"]]


def reading(record: Any, *path: str | int) -> Any:
    """Raises Skipped where the rank recorded none, or the reason why it couldn't take it."""
    for key in path:
        if isinstance(key, str) and key not in record:
            raise Skipped("a rank ended before it had read this")
        if isinstance(record := record[key], str):
            raise Skipped(record)
    return record


def new_errors(report: Report, *counters: str) -> str | None:
    """`counters` is their path in the readings before and after the run."""
    before, after = (reading(report, when, *counters) for when in ("before", "after"))
    minutes = max(1, (report["after"]["clock"] - report["before"]["clock"]) / 60)
    new = {name: count - before.get(name, count) for name, count in after.items()}
    many = [f"{name} ({count})" for name, count in new.items() if count > HARMLESS_ERRORS.get(name, 0) * minutes]
    return f"has new {', '.join(many)}" if many else None
