"""Runs ReFrame on the checks, and returns its test cases."""

import contextlib
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hvdkit.errors import InputError, StepError
from hvdkit.files import errors_naming
from hvdkit.jobs.job import Job
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.publish.usage import VERIFY
from hvdkit.resources import CHECKS
from hvdkit.site.values import node_counts
from hvdkit.verify.cases import Case
from hvdkit.verify.check_variables import as_reframe_reads_them
from hvdkit.verify.config import partition_id, reframe_config
from hvdkit.verify.reframe_process import SubmittedJobs, run_to_its_end
from hvdkit.verify.reframe_records import keep_report, recording_options


def run_reframe(
    build: SelectedBuild,
    jobs: list[Job],
    folder: Path,
    variables: Mapping[str, str],
    options: list[str],
    label: str | None = "",
    max_jobs: int = 8,
    records: Path | None = None,
) -> dict[str, list[Case]]:
    """The cases of each partition. `folder` gets the configuration, the job scripts and their output.

    `label` starts each line of progress; with None there are no such lines. `max_jobs` is for each partition's queue.
    ReFrame's performance logs and reports are added to those in `records`; with None, they stay in `folder`.
    """
    jobs[0].check_allocation(max(node_counts(variables.get("nodes", "")), default=1))
    if jobs[0].submitting and "--run" in options:
        build.prefix.usage.note(build.manifest.build, VERIFY)
    settings = [f"--setvar={name}={value}" for name, value in as_reframe_reads_them(variables).items()]
    with errors_naming(folder), _folder_for_reframe(folder, jobs) as working_folder:
        submitted = SubmittedJobs(working_folder, jobs[0].scheduler)
        config = reframe_config(build, jobs, submitted, max_jobs)
        (working_folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")
        shutil.copytree(CHECKS, working_folder / "checks", ignore=shutil.ignore_patterns("__pycache__"))
        files = [
            f"--config-file={working_folder}/config.json",
            f"--checkpath={working_folder}/checks",
            f"--report-file={working_folder}/run.json",
            *(recording_options(build, records, working_folder) if records else []),
        ]
        fixed = ["--system=site", f"--prefix={working_folder}", "--keep-stage-files", "--nocolor"]
        inherited = jobs[0].scheduler.variables_for_submitting(os.environ)
        env = {name: value for name, value in inherited.items() if not name.startswith("RFM_")}
        if not jobs[0].submitting:
            fixed.append("--exec-policy=serial")  # or checks would slow each other
        label = None if "--dry-run" in options else label  # there, ReFrame says OK for each script that it wrote
        code = run_to_its_end([*files, *fixed, *settings, *options], submitted, folder / "reframe.out", env, label)
        if records:
            keep_report(working_folder / "run.json", working_folder)
        entries = _entries_of_the_report(submitted, code, folder / "reframe.out")
    by_id = {partition_id(job.partition): job for job in jobs}
    cases: dict[str, list[Case]] = {job.partition: [] for job in jobs}
    for entry in entries:
        job = by_id[entry["partition"]]
        stage = entry["stagedir"] and folder / Path(entry["stagedir"]).relative_to(working_folder)
        cases[job.partition].append(Case.from_report(entry, stage, job))
    if any(case.was_cut_short for found in cases.values() for case in found):
        submitted.cancel()
    return cases


def _entries_of_the_report(submitted: SubmittedJobs, exit_code: int, log_file: Path) -> list[dict[str, Any]]:
    report = submitted.folder / "run.json"
    runs = json.loads(report.read_bytes())["runs"] if report.exists() and exit_code >= 0 else []
    entries = [entry for run in runs[-1:] for entry in run["testcases"]]
    was_stopped = exit_code < 0 or any(entry["result"] not in ("pass", "fail", "skip") for entry in entries)
    if was_stopped or (exit_code and not entries):
        submitted.cancel()
        how = f"was stopped by signal {-exit_code}" if exit_code < 0 else "was stopped" if was_stopped else "failed"
        output = log_file.read_text("utf-8", errors="replace")
        raise StepError(f"ReFrame {how} before the checks were done. Its jobs are cancelled.", output, log_file)
    return entries


def suits_reframe(folder: Path, jobs: list[Job]) -> bool:
    """ReFrame splits its paths at spaces and expands `$` in them. Refuses such a path for jobs that leave this host."""
    plain = shlex.quote(str(folder.resolve())) == str(folder.resolve())
    if not plain and not jobs[0].scheduler.is_local:
        raise InputError(
            f"ReFrame can't submit jobs from {str(folder)!r}. Give --results a path with no odd characters."
        )
    return plain


@contextlib.contextmanager
def _folder_for_reframe(folder: Path, jobs: list[Job]) -> Iterator[Path]:
    """A scratch folder in place of one that doesn't suit it."""
    plain = suits_reframe(folder, jobs)
    folder.mkdir(parents=True)
    if plain:
        yield folder.resolve()
        return
    with tempfile.TemporaryDirectory(prefix="hvdkit-") as scratch:
        try:
            yield Path(scratch).resolve()
        finally:
            for entry in Path(scratch).iterdir():
                shutil.move(entry, folder)
