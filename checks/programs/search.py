"""Runs inside the tuning job: launches the benchmark with one set of variables after another, within a time budget.

Its arguments are the launch line, then the search's folder. Each trial gets a subfolder, laid out like any launch's.
"""

from __future__ import annotations

import contextlib
import json
import math
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from .knobs import Reports, Settings, alternatives

FEWEST_ROUNDS = 2
MIN_SPEEDUP = 1.03  # a smaller gain is within the noise, and isn't worth setting one more variable
LAUNCH_SCRIPT = Path(__file__).with_name("launch.sh")


def images_per_second(reports: list[dict[str, Any]], batch: int) -> float:
    """Ranks that train together run at the speed of the slowest. The speeds of independent ranks add up."""
    if all("alone" in report for report in reports):
        return float(sum(batch / median(report["alone"]) for report in reports))
    steps = [max(repeat) for repeat in zip(*(report["together"] for report in reports))]
    return float(len(reports) * batch / median(steps))


class Trials:
    def __init__(self, folder: Path, launch_line: list[str]) -> None:
        self.folder, self.launch_line = folder, launch_line
        self.options: dict[str, Any] = json.loads((folder / "options.json").read_text())
        self.deadline: float = time.monotonic() + self.options["budget"]
        self.durations: list[float] = []  # in seconds, of the trials that succeeded
        self.count = 0

    def have_time_for(self, launches: int) -> bool:
        # The first trial is left out if there are others: it read everything from a cold disk.
        seconds_per_launch = max(self.durations[1:] or self.durations, default=0)
        return time.monotonic() + launches * seconds_per_launch <= self.deadline

    def run(self, role: str, settings: Settings) -> Reports:
        """Every rank's report, or none if the launch went wrong."""
        self.count += 1
        folder = self.folder / f"trial-{self.count:03}"
        folder.mkdir()
        measure = "alone" if role == "unconnected" else "together"
        options = {**self.options, "role": role, "environment": settings, "measure": [measure]}
        (folder / "options.json").write_text(json.dumps(options))
        start = time.monotonic()
        # A setting that makes the ranks hang must not use up the budget.
        limit = 60 + 3 * max(self.durations) if self.durations else self.options["budget"]
        code = subprocess.call(["bash", LAUNCH_SCRIPT, str(math.ceil(limit)), folder, *self.launch_line, folder])
        reports = [_read(path) for path in folder.glob("*.jsonl")]
        ranks = options["ranks"]
        good = [report for report in reports if report.get("finished") and report.get("size", ranks) == ranks]
        if code or len(good) != ranks:
            return []
        self.durations.append(time.monotonic() - start)
        return good


def _read(path: Path) -> dict[str, Any]:
    report: dict[str, Any] = {}
    for line in path.read_text().splitlines():
        with contextlib.suppress(json.JSONDecodeError):  # the rank was killed while it wrote this line
            report.update(json.loads(line))
    return report


def search(options: dict[str, Any], run: Callable[[str, Settings], Reports], has_time: Callable[[], bool]) -> Settings:
    """Varies one knob at a time, keeping the best settings found so far for the others."""
    seen = run("search", {})
    if not seen:
        return {}
    best: Settings = {}
    speeds = {frozenset(best.items()): images_per_second(seen, options["batch"])}

    def consider(settings: Settings) -> None:
        nonlocal best
        key = frozenset(settings.items())
        if key not in speeds:
            speeds[key] = images_per_second(run("search", settings), options["batch"])
        if speeds[key] > speeds[frozenset(best.items())] * MIN_SPEEDUP:
            best = settings

    consider(options["start"])
    for choices in alternatives(options, seen):
        names = {name for choice in choices for name in choice}
        others = {name: value for name, value in best.items() if name not in names}
        for choice in choices:
            if not has_time():
                return best
            consider({**others, **choice})
    return best


def main() -> None:
    trials = Trials(Path(sys.argv[-1]).absolute(), sys.argv[1:-1])
    options = trials.options
    roles = ["defaults", "tuned", *(["unconnected"] if options["unconnected"] else [])]
    best = options["start"]
    if options["knobs"]:
        best = search(options, trials.run, lambda: trials.have_time_for(1 + options["rounds"] * len(roles)))
    # The best settings may have won by luck, so measure them again against the defaults, rotating the order.
    for number in range(options["rounds"] if best else 0):
        if not trials.have_time_for(len(roles) * max(1, FEWEST_ROUNDS - number)):
            break
        turn = number % len(roles)
        if not all(trials.run(role, best if role == "tuned" else {}) for role in roles[turn:] + roles[:turn]):
            break
    (trials.folder / "best.json").write_text(json.dumps(best))


if __name__ == "__main__":
    main()
