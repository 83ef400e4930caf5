"""The queued and running jobs that would fail if some builds were removed."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from hvdkit.publish.build_folders import Build
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.usage import VERIFY, Use
from hvdkit.site.schedulers.active_jobs import ActiveJob, active_jobs, batch_script

RECENTLY = timedelta(days=14)


@dataclass
class DependentJobs:
    known: list[tuple[ActiveJob, str]] = field(default_factory=list)  # each with its evidence
    possible: list[ActiveJob] = field(default_factory=list)  # they may have inherited the module from a shell


def dependent_jobs(prefix: Prefix, builds: list[Build], scheduler: str) -> DependentJobs:
    """Among the jobs of all who have used one of these builds' modules. Raises InputError if they can't be listed."""
    modules, names = {build.module for build in builds}, {build.build for build in builds}
    uses = prefix.usage.uses()
    users = {use.user for use in uses if use.build.rpartition("-")[0] in modules}
    recent_users = {use.user for use in uses if use.build in names and _is_recent_and_outside_a_job(use)}
    loaded: dict[tuple[str, str], set[str]] = {}
    for use in uses:
        if use.job:
            loaded.setdefault((use.user, _job_number(use.job)), set()).add(use.build)
    found = DependentJobs()
    for job in active_jobs(scheduler, users):
        its_builds = loaded.get((job.owner, _job_number(job.id)), set())
        if needed := its_builds & names:
            found.known.append((job, f"has loaded {min(needed)}"))
        elif name := _named_in(batch_script(scheduler, job), prefix, builds):
            found.known.append((job, f"names {name} in its script"))
        elif job.owner in recent_users and not its_builds:
            found.possible.append(job)
    return found


def _is_recent_and_outside_a_job(use: Use) -> bool:
    return not use.job and use.purpose != VERIFY and datetime.now(timezone.utc) - use.time < RECENTLY


def _job_number(job_id: str) -> str:
    """PBS lists the array of `12[3].server` as `12[].server`, and may shorten the server's name."""
    return re.split(r"\D", job_id)[0]


def _named_in(script: str, prefix: Prefix, builds: list[Build]) -> str | None:
    """A module's short name counts only for its live build, which is removed only along with that name."""
    commands = re.sub(r"(?m)^\s*#.*", "", script)
    for build in builds:
        if build.folder.name in commands:
            return build.build
        if prefix.is_live(build) and re.search(rf"{re.escape(build.module)}(?![\w.+-])", commands):
            return build.module
    return None
