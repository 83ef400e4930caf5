"""What `hvdkit verify` can check: one build, every live module, or nodes. Each function returns whether all passed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from hvdkit.cli import verify_summary as summary
from hvdkit.cli.output import show, show_json
from hvdkit.errors import HvdkitError
from hvdkit.files import errors_naming
from hvdkit.report import junit
from hvdkit.verify.all_modules import AllModules
from hvdkit.verify.check_runner import CheckRunner
from hvdkit.verify.node_pairs import check_nodes, job_for
from hvdkit.verify.run import Verified, verify


@dataclass(frozen=True)
class Outputs:
    json: bool
    junit_file: Path | None
    places: str  # the options that a command to check again must repeat, each after a space

    @contextlib.contextmanager
    def never_stale(self) -> Iterator[None]:
        """From the start, the JUnit file says that this run failed: if it is killed, last night's must not be there."""
        self._write_failure("the run didn't finish")
        try:
            yield
        except (HvdkitError, OSError) as error:
            with contextlib.suppress(OSError):  # the first error is the one to show
                self._write_failure(str(error))
            raise

    def write_junit(self, suites: list[Element], logs: Path | None = None) -> None:
        for path in filter(None, (logs / "junit.xml" if logs and logs.is_dir() else None, self.junit_file)):
            with errors_naming(path):
                path.write_bytes(junit.document(suites))

    def _write_failure(self, reason: str) -> None:
        if self.junit_file and (self.junit_file.is_file() or not self.junit_file.exists()):  # not /dev/stdout
            self.write_junit([junit.failed_suite("hvdkit verify", reason)])


def one_build(runner: CheckRunner, outputs: Outputs) -> bool:
    verified, scheduler = verify(runner), runner.jobs[0].scheduler.name
    outputs.write_junit([*_suites(verified), *junit.node_suites(verified.suspects)], verified.logs)
    if outputs.json:
        show_json(summary.module_as_json(verified, scheduler))
    else:
        summary.show_module(verified, scheduler, outputs.places)
    return verified.passed


def all_modules(modules: AllModules, outputs: Outputs) -> bool:
    night, scheduler = modules.verify(), modules.runners[0].jobs[0].scheduler.name if modules.runners else "local"
    suites = [suite for verified in night.modules for suite in _suites(verified)]
    outputs.write_junit([*suites, *junit.node_suites(night.suspects)], night.logs)
    if outputs.json:
        show_json(summary.night_as_json(night, scheduler))
    else:
        summary.show_night(night, scheduler, outputs.places)
    return all(verified.passed for verified in night.modules)


def nodes(runner: CheckRunner, names: list[str], outputs: Outputs) -> bool:
    checked = check_nodes(runner, job_for(runner, names), names, runner.folder)
    every_pair = [junit.failed_suite("every pair of nodes", checked.common_failure)] if checked.common_failure else []
    outputs.write_junit([*every_pair, *junit.node_suites(checked.nodes)], runner.folder)
    if outputs.json:
        show_json(summary.nodes_as_json(checked, runner.folder, runner.jobs[0].scheduler.name))
    else:
        summary.show_nodes(checked, runner.folder, runner.jobs[0].scheduler.name)
    return checked.state == "pass"


def job_scripts(runners: list[CheckRunner], outputs: Outputs) -> bool:
    scripts = [script for runner in runners for script in runner.write_job_scripts()]
    if outputs.json:
        show_json({"scripts": scripts})
    else:
        show("\n".join(map(str, scripts)))
    return True


def _suites(verified: Verified) -> list[Element]:
    if verified.error:
        return [junit.failed_suite(verified.module, verified.error)]
    return [junit.suite(f"{run.module} on {run.partition}", run.checks, run.started) for run in verified.runs]
