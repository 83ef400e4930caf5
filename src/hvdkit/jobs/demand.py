"""Who needs a build, and who may: the evidence on which removal.py decides."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import psutil

from hvdkit.errors import InputError
from hvdkit.process import user_name
from hvdkit.publish.build_folders import Build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.usage import VERIFY, EnvironmentOnTop, Use
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import found_none, scheduler_of, submit_command
from hvdkit.site.schedulers.job_record import ActiveJob, ActiveJobs

_SCRIPTS_AT_ONCE = 8


@dataclass
class Demand:
    last_use: Use | None = None
    needs: list[str] = field(default_factory=list)  # each is proof
    unclear_jobs: list[ActiveJob] = field(default_factory=list)  # they may load it, or have inherited it from a shell
    jobs_of_its_users: list[ActiveJob] = field(default_factory=list)  # those of them that have loaded no build
    unanswered: list[str] = field(default_factory=list)  # what could not be looked at this time
    blind_spots: list[str] = field(default_factory=list)  # what this admin can never see
    recorded_since: datetime | None = None


class DemandFinder:
    """Looks anew each time, but fetches each job's script only once."""

    def __init__(self, prefix: Prefix, site: Site) -> None:
        self._prefix, self._site, self._scheduler = prefix, site, scheduler_of(site)
        self._scripts: dict[str, str | None] = {}

    def demands(self, builds: list[Build], leaving: list[Build]) -> list[Demand]:
        """`leaving` are all the builds that would go together, whose need of each other doesn't count."""
        unanswered = []
        try:
            queue = self._scheduler.active_jobs()
        except InputError as error:
            queue, unanswered = ActiveJobs([]), [str(error)]
        unread = [job for job in queue.jobs if job.id not in self._scripts]
        with ThreadPoolExecutor(_SCRIPTS_AT_ONCE) as pool:
            scripts = pool.map(self._scheduler.batch_script, unread)
            self._scripts |= {job.id: script for job, script in zip(unread, scripts, strict=True)}
        usage = self._prefix.usage
        uses, environments, processes = usage.uses(), usage.environments(), _processes()
        if found_none(self._site, self._scheduler) and (submit_command() or any(use.job for use in uses)):
            unanswered.append("there seems to be a scheduler, but hvdkit finds none; check PATH, or set scheduler.kind")
        staying = [other for other in self._prefix.manifests() if other.build not in {each.build for each in leaving}]
        found = []
        for build in builds:
            demand = Demand(unanswered=[*unanswered], blind_spots=[queue.hidden_by] if queue.hidden_by else [])
            self._add_records(demand, build, uses)
            self._add_jobs(demand, build, queue.jobs, uses)
            _add_environments(demand, [each for each in environments if each.build == build.build])
            _add_what_runs_from_it(demand, build.folder.resolve(), processes, staying)
            found.append(demand)
        return found

    def _add_records(self, demand: Demand, build: Build, uses: list[Use]) -> None:
        own = [use for use in uses if use.build == build.build and use.purpose != VERIFY]
        demand.last_use = own[-1] if own else None
        demand.recorded_since = self._prefix.lifecycle.of(build.build).recorded_since
        if demand.recorded_since is None:
            demand.unanswered.append("its module files are of an earlier release, and may record no use")
        usage = self._prefix.usage
        if os.path.isdir(usage.path) and not os.access(usage.path, os.R_OK):
            demand.unanswered.append(f"you can't read {usage.path}")
        if not usage.is_open_to_users():
            demand.blind_spots.append(f"users can't write to {usage.path}")

    def _add_jobs(self, demand: Demand, build: Build, jobs: list[ActiveJob], uses: list[Use]) -> None:
        loaded: dict[tuple[str, str], set[str]] = {}
        for use in uses:
            if use.job:
                loaded.setdefault((use.user, _job_number(use.job)), set()).add(use.build)
        its_users = {use.user for use in uses if use.build == build.build and use.purpose != VERIFY}
        is_unknown_to_users = not (self._prefix.was_live(build) or its_users)
        names = self._names_that_lead_to(build)
        for job in jobs:
            its_builds, script = loaded.get((job.owner, _job_number(job.id)), set()), self._scripts[job.id]
            commands = re.sub(r"(?m)^\s*#.*", "", script or "")
            who = f"job {job.id} of {job.owner} ({job.state})"
            if build.build in its_builds or build.folder.name in job.settings:
                demand.needs.append(f"{who} has loaded {build.build}")
            elif name := next((name for name, pattern in names.items() if re.search(pattern, commands)), None):
                demand.needs.append(f"{who} names {name} in its script")
            elif script is None or not (its_builds or is_unknown_to_users):
                demand.unclear_jobs.append(job)
                demand.jobs_of_its_users += [job] if job.owner in its_users and not its_builds else []

    def _names_that_lead_to(self, build: Build) -> dict[str, str]:
        """With a pattern for each. A short name counts only for the live build, which it would go with."""
        names = {build.build: re.escape(build.folder.name)}
        if self._prefix.is_live(build):
            names[build.module] = rf"{re.escape(build.module)}(?![\w.+-])"
            if self._prefix.default() == build.module:
                names["horovod"] = r"(?m)\b(module +(load|add)|ml)\b[^\n;&|]* horovod(?=[\s;&|]|$)"
        return names


def who_may_use(environment: Path, site: Site) -> list[str]:
    """Any job of this user's may: it can have inherited the environment from a shell, which leaves no record."""
    scheduler, owner = scheduler_of(site), user_name(os.getuid())
    this_job = _job_number(os.environ.get(scheduler.job_variable or "", ""))
    processes = _running_from(environment, _processes())
    try:
        jobs = scheduler.active_jobs().jobs
    except InputError as error:
        return [*processes, str(error)]
    own = [job for job in jobs if job.owner == owner and _job_number(job.id) != this_job]
    return [*processes, *(f"your job {job.id} ({job.state})" for job in own[:5])]


def _add_environments(demand: Demand, environments: list[EnvironmentOnTop]) -> None:
    for each in environments:
        described = f"the environment {str(each.folder)!r} of {each.user}"
        if each.seen:
            demand.needs.append(f"{described} lies on top of {each.build}")
        else:
            demand.unanswered.append(f"{described} lay on top of it, and you can't see whether it still does")


def _add_what_runs_from_it(
    demand: Demand, folder: Path, processes: dict[str, list[str]], other_builds: list[Manifest]
) -> None:
    demand.needs += _running_from(folder, processes)
    demand.needs += [
        f"{other.build} was built on its Python"
        for other in other_builds
        if other.folder.resolve() != folder and other.plan.environment.python.resolve().is_relative_to(folder)
    ]


def _running_from(folder: Path, processes: dict[str, list[str]]) -> list[str]:
    inside = [process for process, paths in processes.items() if any(f"{folder}/" in f"{path}/" for path in paths)]
    return [f"{process} on this host runs from it" for process in inside[:3]]


def _processes() -> dict[str, list[str]]:
    """The program, build and environment of each process that this user may look at, but for hvdkit's own line."""
    own = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = {}
    for process in psutil.process_iter(["name", "username", "exe", "cmdline", "environ"]):
        facts = process.info
        if process.pid not in own:
            variables = facts["environ"] or {}
            paths = [facts["exe"], *(facts["cmdline"] or [])[:1], *map(variables.get, ("HVDKIT_BUILD", "VIRTUAL_ENV"))]
            found[f"process {process.pid} ({facts['name']}) of {facts['username']}"] = [*filter(None, paths)]
    return found


def _job_number(job_id: str) -> str:
    """PBS lists the array of `12[3].server` as `12[].server`, and may shorten the server's name."""
    return re.split(r"\D", job_id)[0]
