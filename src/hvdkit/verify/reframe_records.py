"""Keeps ReFrame's own records of the regression checks, in its usual formats, in one folder of the results.

perflogs/<system>/<partition>/<environment>/<test>.log    a line for each run
reports/run-report-<time>.json                            a file for each session
reports/results.db                                        all sessions, for `reframe --performance-compare`
"""

import logging
import os
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.files import write_atomically
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.journal import redact

log = logging.getLogger(__name__)

_LINK = "records"  # in the session's folder. ReFrame would expand `$` in the path of the real one
_CONFIG = """\
from hvdkit.verify.reframe_internals import records_configuration

site_configuration = records_configuration({folder!r}, {site_config!r})
"""


def recording_options(build: SelectedBuild, records: Path, working_folder: Path) -> list[str]:
    """Prepares one session's folder, and returns the options with which ReFrame then adds to `records`."""
    link, config = working_folder / _LINK, working_folder / "records_config.py"
    if blocked := _first_unwritable(records):
        # ReFrame would stop at a log that it can't append to, such as another admin's.
        log.warning(f"{blocked} can't be written, so ReFrame's records of this run stay with the run's logs.")
    else:
        records.mkdir(parents=True, exist_ok=True)
        link.symlink_to(records)
    (link / "reports").mkdir(parents=True, exist_ok=True)
    config.write_text(_CONFIG.format(folder=str(link), site_config=_site_config(build)), encoding="utf-8")
    return [f"--config-file={config}", f"--session-extras=module={build.manifest.module},build={build.manifest.build}"]


def keep_report(report: Path, working_folder: Path) -> None:
    """ReFrame's own numbering of reports would give one number to sessions that end together."""
    if report.exists():
        name = f"run-report-{datetime.now(timezone.utc):%Y%m%d%H%M%S%f}.json"
        write_atomically(working_folder / _LINK / "reports" / name, redact(report.read_text(encoding="utf-8")))


def _first_unwritable(records: Path) -> Path | None:
    paths = [records, records / "reports", records / "reports/results.db", records / "perflogs"]
    paths += records.glob("perflogs/**/*")
    return next((path for path in paths if os.path.exists(path) and not os.access(path, os.W_OK)), None)


def _site_config(build: SelectedBuild) -> str | None:
    """A user who may not read the site's file doesn't send to the site's collectors."""
    if (path := build.site.verify.reframe_config) is None:
        return None
    try:
        path.read_bytes()
    except PermissionError:
        return None
    except OSError as error:
        raise InputError(f"The site's verify.reframe_config: {path}: {error.strerror}") from error
    return str(path)
