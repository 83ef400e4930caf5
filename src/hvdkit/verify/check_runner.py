"""Runs the checks of one build through ReFrame: all that were asked for, and then any that must be repeated."""

import logging
import re
import shlex
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.jobs.job import Job
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.publish.benchmarks import find_benchmarks
from hvdkit.results.check_names import required_names, tags
from hvdkit.results.store import Results, folder_name
from hvdkit.spec.options import DIRECT_ROUTE
from hvdkit.verify.cases import Case
from hvdkit.verify.check_variables import require_known_variables
from hvdkit.verify.reframe import run_reframe, suits_reframe

log = logging.getLogger(__name__)

_NOT_REGRESSION_CHECKS = ["--exclude-tag=tuning", "--exclude-tag=nodes"]
_compiling = threading.Lock()


@dataclass(frozen=True)
class VerifyOptions:
    """What the command line asks for; it adds to the site's `[verify]`, or wins over it."""

    nodes: list[int] = field(default_factory=list)
    partition: str | None = None
    local: bool = False
    benchmarks: str | None = None
    require: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    accept: bool = False

    def node_counts(self, build: SelectedBuild) -> list[int]:
        if "nodes" in {*self.variables, *build.site.verify.variables}:
            raise InputError("Give node counts with --nodes, or as `nodes` in the site file's [verify].")
        return self.nodes or ([] if self.local else build.site.verify.nodes)

    def required(self, build: SelectedBuild) -> list[str]:
        return required_names([*build.site.verify.require, *self.require])

    def jobs(self, build: SelectedBuild) -> list[Job]:
        return build.jobs(self.partition, across_nodes=max(self.node_counts(build), default=1) > 1, local=self.local)


def site_variables(build: SelectedBuild) -> dict[str, str]:
    site = build.site.verify
    limit = {"time_limit": f"{site.time_limit}m"} if site.time_limit else {}
    ours = {"min_efficiency": str(site.min_efficiency), "max_pending_time": f"{site.max_pending}m"}
    return ours | limit | site.variables


class CheckRunner:
    """Bad input is refused when this is made, before any job is submitted."""

    def __init__(self, build: SelectedBuild, options: VerifyOptions, results: Results, folder: Path) -> None:
        self.build, self.options, self.results, self.folder = build, options, results, folder
        self._records = results.writable() / "reframe"
        self.required = options.required(build)
        self.jobs = options.jobs(build)
        suits_reframe(folder, self.jobs)
        self._selection = [*tags(options.only), *_NOT_REGRESSION_CHECKS]
        require_known_variables([*build.site.verify.variables, *options.variables])
        ours = site_variables(build)
        if nodes := options.node_counts(build):
            ours["nodes"] = ",".join(map(str, nodes))
        if benchmarks := find_benchmarks(build.site, build.prefix, options.benchmarks, results.writable()):
            ours["benchmarks"] = str(benchmarks)
        if "compile" in self.required or any("compile" in option for option in self._selection):
            ours["install"] = _install_command(build)
        self.variables = ours | options.variables

    def run(self, beside_others: bool = False) -> dict[str, list[Case]]:
        """The cases of each partition. Compiles run on this host, so those of several builds take turns."""
        log.info(f"Checking {self._subject}", extra={"step": True})
        self.results.folder("logs")  # so that every admin of the prefix can add to it
        if not (beside_others and self.variables.get("install")):
            return self._reframe(self.jobs, self.folder, "--run", labelled=beside_others)
        cases = self._reframe(self.jobs, self.folder, "--exclude-tag=compile", "--run", labelled=True)
        with _compiling:
            compiled = self._reframe(self.jobs, self.folder / "compile", "--tag=compile", "--run", labelled=True)
        return {partition: found + compiled[partition] for partition, found in cases.items()}

    def repeat(self, job: Job, cases: list[Case], purpose: str, **variables: str) -> dict[str, Case]:
        """The new cases, by their names. Their logs go into a folder that is named after the `purpose`."""
        names = [f"--name=^{re.escape(case.name.replace(' ', ''))}$" for case in cases]
        folder = self.folder_for(job, purpose)
        again = run_reframe(
            self.build, [job], folder, self.variables | variables, [*names, "--run"], records=self._records
        )
        return {case.name: case for case in again[job.partition]}

    def folder_for(self, job: Job, purpose: str) -> Path:
        return self.folder / f"{folder_name(job.partition).replace('%', '_')}-{purpose}"

    def write_job_scripts(self) -> list[Path]:
        """What `run` would submit."""
        log.info(f"Writing, but not running, the checks of {self._subject}", extra={"step": True})
        self._reframe(self.jobs, self.folder, "--dry-run")
        return sorted(self.folder.glob("stage/*/*/*/*/rfm_*.sh"))

    @property
    def _subject(self) -> str:
        where = "this host" if self.jobs[0].scheduler.is_local else ", ".join(job.partition for job in self.jobs)
        return f"{self.build.manifest.build} on {where}"

    def _reframe(self, jobs: list[Job], folder: Path, *more: str, labelled: bool = False) -> dict[str, list[Case]]:
        label = f"{self.build.manifest.module}: " if labelled else ""
        records = folder / "reframe" if "--dry-run" in more else self._records
        return run_reframe(
            self.build, jobs, folder, self.variables, [*self._selection, *more], label=label, records=records
        )


def _install_command(build: SelectedBuild) -> str:
    """The command that repeats the build. There is none for a user's own environment, which it would change."""
    manifest = build.manifest
    if manifest.is_site_module:
        return ""
    if manifest.spec.python and manifest.spec.via == DIRECT_ROUTE and not manifest.plan.environment.shared:
        return ""
    words = [sys.executable, "-m", "hvdkit", "install", f"--like={manifest.folder / 'manifest.json'}"]
    words += [f"--site={build.site.file}"] if build.site.file else []
    words += ["--skip-ranks"] if manifest.audit.ranks == "skipped" else []
    return shlex.join(words)
