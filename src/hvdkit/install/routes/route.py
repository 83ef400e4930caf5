"""What every route offers. A route compiles Horovod; the audit and the publishing that follow are shared."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import psutil

from hvdkit.install.prepare import Prepared
from hvdkit.install.request import Request
from hvdkit.plan.plan import Plan

BUILD_TOOLS = ("setuptools>=70.1", "cmake", "ninja")
BYTES_PER_JOB = 2_500_000_000


@dataclass(frozen=True)
class Compiled:
    """Where Horovod is: in a wheel that is still to be installed, or else where the plan's `site_packages` says."""

    plan: Plan
    wheel: Path | None = None
    manifest_entries: dict[str, Any] = field(default_factory=dict)  # the route's own keys of the manifest


class Route(Protocol):
    # True where the result refers to the packaged compiler or CUDA, which must then stay in the build's folder.
    keeps_toolchain: bool

    def check(self, request: Request, plan: Plan) -> None:
        """Raises for whatever can be refused before any work is done."""

    def recipe_digest(self) -> str:
        """A hash of the route's own recipe files, so that a change to them makes a new build."""

    def compile(self, prepared: Prepared, request: Request) -> Compiled: ...


def compile_jobs() -> int:
    return job_count(len(os.sched_getaffinity(0)), available_memory())


def job_count(cores: int, memory: int) -> int:
    return max(1, min(cores, memory // BYTES_PER_JOB))


def available_memory() -> int:
    """What is free, or less where a control group says so, as it does on login nodes and in jobs."""
    limits = [psutil.virtual_memory().available]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        root, name = ("memory", "memory.limit_in_bytes") if "memory" in controllers else ("", "memory.max")
        for level in (Path(group), *Path(group).parents):
            limit = Path("/sys/fs/cgroup", root, *level.parts[1:], name)
            if os.access(limit, os.R_OK) and (text := limit.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits)
