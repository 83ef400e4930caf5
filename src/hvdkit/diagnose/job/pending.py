"""Why a job hasn't started."""

import re
from pathlib import Path

import yaml

from hvdkit.diagnose.finding import Finding
from hvdkit.site.schedulers.job_record import JobRecord


def why_pending(job: JobRecord) -> Finding:
    rows = yaml.safe_load(Path(__file__).with_name("pending_reasons.yml").read_text())
    row = next(row for row in rows if re.search(row["match"], job.reason))
    cause = f"The job is waiting to start. {row['cause']}"
    if job.expected_start:
        cause += f" The scheduler expects it to start at {job.expected_start}."
    fix = row.get("fix", "").replace("<job>", job.id.partition("_[")[0])
    return Finding("pending", row.get("severity", "note"), job.reason, cause, fix)
