import glob
import os
import shlex
import sys
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Exit, Option

from hvdkit.cli import options
from hvdkit.cli.output import show
from hvdkit.errors import InputError

if TYPE_CHECKING:
    from hvdkit.diagnose.explain import Explanation
    from hvdkit.diagnose.finding import Finding
    from hvdkit.diagnose.job.explain_job import JobExplanation
    from hvdkit.diagnose.scan import Scan

_UNPACKERS = {b"\x1f\x8b": "zcat", b"BZh9": "bzcat", b"\xfd7zXZ": "xzcat", b"\x28\xb5\x2f\xfd": "zstdcat"}


def explain(
    logs: Annotated[
        list[Path] | None,
        Argument(metavar="LOG", help="The logs of one build or job; - reads stdin.", show_default=False),
    ] = None,
    job: Annotated[
        str | None, Option(metavar="ID", help="A Slurm or PBS job: pending, running or finished. It needs no LOG.")
    ] = None,
    watch: Annotated[
        int, Option(min=1, max=3600, metavar="SECONDS", help="How long a running job gets to show progress.")
    ] = 15,
    site: options.SiteFile = None,
    json: options.Json = False,
) -> None:
    """Find out why a job or a build failed, hangs or is slow.

    \b
    Examples:
      hvdkit explain --job 4711
      hvdkit explain slurm-4711.out slurm-4711.err
      pip install -v horovod 2>&1 | hvdkit explain -
    """
    files = list(dict.fromkeys(logs or []))
    if job is not None:
        raise Exit(_explain_job(job.strip(), files, watch, site, json))
    if not files:
        raise InputError("Give the logs to read, or a job's id: hvdkit explain LOG..., or hvdkit explain --job ID")
    raise Exit(_explain_logs(files, json))


def _explain_logs(logs: list[Path], as_json: bool) -> int:
    from hvdkit.diagnose.explain import explain
    from hvdkit.diagnose.facts import Facts, loaded_build
    from hvdkit.diagnose.scan import Scan

    scan, from_profiles = Scan(), []
    for log in logs:
        try:
            if log.is_dir() and any(log.glob("rank-*.json")):
                from hvdkit.diagnose.job.slowness import explain_profile

                from_profiles += explain_profile(log)
            else:
                _read(scan, log)
        except OSError as error:
            raise InputError(f"{log}: {error.strerror}") from error
    found = explain(scan, Facts(loaded=loaded_build()))
    return _report([*found.findings, *from_profiles], found, as_json, "No known failure found.", {})


def _explain_job(job_id: str, logs: list[Path], watch_seconds: int, site_file: Path | None, as_json: bool) -> int:
    from hvdkit.cli.job_summary import as_data, as_text, if_no_findings
    from hvdkit.diagnose.job.explain_job import explain_jobs
    from hvdkit.site.file import find_site
    from hvdkit.site.schedulers.find import detect_scheduler, scheduler_of
    from hvdkit.site.schedulers.job_record import UnknownJobError

    if unusable := next((log for log in logs if not os.path.isfile(log)), None):
        raise InputError(f"{unusable}: not a file. Beside --job, each LOG is one of the job's output files.")
    for log in logs:
        with log.open("rb") as file:
            if unpacker := _unpacker_for(file):
                raise InputError(f"{log}: this file is compressed. Unpack it first: {unpacker} LOG > FILE")
    named = scheduler_of(find_site(site_file), detect=False)
    try:  # `local` keeps the checks on this host, but the job has an id, so some scheduler ran it
        jobs = (detect_scheduler() if named.is_local else named).read_jobs(job_id)
    except UnknownJobError as error:
        number = job_id.partition(".")[0]
        nearby = [*Path().glob(f"slurm-{glob.escape(number)}.out"), *Path().glob(f"*.[oe]{glob.escape(number)}")]
        files = shlex.join(map(str, logs or nearby)) or "FILE"
        raise InputError(f"{error}\nIts output can still be explained: hvdkit explain {files}") from error
    found = explain_jobs(jobs, logs, watch_seconds)
    if not as_json:
        show(f"{as_text(found)}\n")
    return _report(found.findings, found, as_json, if_no_findings(found), {"job": as_data(found)})


def _report(
    findings: "list[Finding]",
    found: "Explanation | JobExplanation",
    as_json: bool,
    if_none: str,
    extra: dict[str, object],
) -> int:
    from dataclasses import asdict

    from hvdkit.cli.findings import quoted, report

    first, others = found.first_error, found.other_errors
    if first and not as_json:
        show(quoted("The first error, whose cause hvdkit doesn't know:", first) + "\n" * bool(findings))
    errors = {"first_error": first and asdict(first), "other_errors": [asdict(other) for other in others]}
    code = report(findings, as_json, "" if first else if_none, errors | extra)
    for other in [] if as_json else others:
        show("\n" + quoted("Another error, which may matter:", other))
    return code


def _read(scan: "Scan", log: Path) -> None:
    piped = str(log) == "-"
    with cast(BufferedReader, sys.stdin.buffer) if piped else log.open("rb") as file:
        if unpacker := _unpacker_for(file):
            raise InputError(f"{log}: this file is compressed. Use: {unpacker} LOG | hvdkit explain -")
        scan.read(file, None if piped else str(log))


def _unpacker_for(file: BufferedReader) -> str | None:
    return next((unpacker for magic, unpacker in _UNPACKERS.items() if file.peek().startswith(magic)), None)
