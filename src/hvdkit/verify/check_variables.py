"""The variables of the checks: their names, and values that are spelt as in the site file.

ReFrame silently ignores an unknown -S variable, so hvdkit checks the names before it runs anything.
"""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hvdkit.errors import InputError, StepError
from hvdkit.process import capture
from hvdkit.site.values import bytes_per_second, duration_seconds, share, suggestion
from hvdkit.verify.reframe_process import REFRAME

_TIMES = ("time_limit", "max_pending_time", "stall_seconds", "budget")
_ALREADY_FOR_REFRAME = re.compile(r"\d+(\.\d+)?|@none")  # ReFrame reads a bare number as seconds
_LARGEST_EFFICIENCY = 2  # caches can make scaling better than linear, so 1.05 stays 105%


def require_known_variables(names: Iterable[str]) -> None:
    """Each name is a variable of some check, or `Check.variable`."""
    for check, _, variable in (name.rpartition(".") for name in names):
        by_check = _variables_by_check()
        if check and check not in by_check:
            raise InputError(f"No check is called '{check}'; {suggestion(check, by_check)}")
        known = by_check[check] if check else {name for names in by_check.values() for name in names}
        if variable not in known:
            subject = f"{check} has" if check else "The checks have"
            raise InputError(f"{subject} no variable '{variable}'; {suggestion(variable, known)}")


@functools.cache
def _variables_by_check() -> dict[str, set[str]]:
    # In a process of its own, because loading checks changes ReFrame's global state and the import path.
    done = capture([*REFRAME, "--list-variables"], timeout=300, cwd=Path("/"))
    if done.returncode:
        raise StepError("ReFrame can't load the checks.", done.stderr)
    return {check: set(names) for check, names in json.loads(done.stdout.splitlines()[-1]).items()}


def as_reframe_reads_them(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: _converted(name, value) for name, value in variables.items()}


def _converted(name: str, value: str) -> str:
    variable = name.rpartition(".")[2]
    try:
        if variable in _TIMES and not _ALREADY_FOR_REFRAME.fullmatch(value):
            return str(duration_seconds(value, "s"))
        if variable == "bandwidth":
            return str(bytes_per_second(value))
        if variable == "min_efficiency":
            return str(share(value, _LARGEST_EFFICIENCY))
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    return value
