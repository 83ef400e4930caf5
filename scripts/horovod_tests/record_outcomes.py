"""A pytest plugin. Each rank writes every outcome at once, so that a crash or a hang loses none."""

import json
import os
from pathlib import Path

import pytest

_FILE = Path(os.environ["OUTCOMES"], f"{os.getpid()}.jsonl")  # read now, as some tests empty the environment


def _record(test: str, outcome: str, why: str = "") -> None:
    with _FILE.open("a") as file:
        print(json.dumps([test.partition("::")[2], outcome, why]), file=file)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    left_out = os.environ.get("LEFT_OUT", "").split()
    items[:] = [item for item in items if f"{item.path.parent.name}/{item.path.name}::{item.name}" not in left_out]


def pytest_collection_finish(session: pytest.Session) -> None:
    _FILE.touch()
    for item in session.items:
        _record(item.nodeid, "collected")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _record("::(import)", report.outcome, report.longreprtext.rpartition("\n")[2])


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Called for each subtest too."""
    if not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        _record(report.nodeid, report.outcome, crash.message if crash else report.longreprtext)
    if report.when == "teardown":
        _record(report.nodeid, "ended")
