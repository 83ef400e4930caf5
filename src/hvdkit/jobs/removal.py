"""The one rule for deleting a build: only when nothing needs it, and nothing may.

                           `remove NAME`    `remove --unused`
something needs it         refuses          keeps it
it was used lately         retires it       keeps it
a job may need it          retires it       keeps it while that job is from before its time was up, or a past user's
something didn't answer    retires it       keeps it
some uses can't be seen    retires it       retires it, and deletes it once its notice has run out
none of these              deletes it       deletes it, if it has been retired or superseded for long enough
"""

import contextlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from hvdkit.errors import HvdkitError, InputError
from hvdkit.files import size_on_disk
from hvdkit.jobs.demand import Demand, DemandFinder
from hvdkit.publish.build_folders import Build, UnreadableBuild
from hvdkit.publish.lifecycle import now
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.site.model import Site
from hvdkit.site.schedulers.job_record import ActiveJob

Action = Literal["delete", "retire", "keep", "refuse"]


@dataclass(frozen=True)
class Decision:
    build: Build
    action: Action
    reasons: list[str] = field(default_factory=list)
    is_due: bool = False  # only jobs that may need it still keep it


class Removal:
    def __init__(self, prefix: Prefix, site: Site) -> None:
        self.prefix = prefix
        self.period = timedelta(days=site.keep_unused_days)
        self._finder = DemandFinder(prefix, site)

    def of_named(self, name: str, force: bool) -> list[Decision]:
        """A module's builds go together, so that its name never leads to a missing build."""
        named = self.prefix.identify(name)
        siblings = self.prefix.builds_of(named.module)
        builds = [named] if self.prefix.names_a_build(name) else siblings
        if len(builds) < len(siblings) and self.prefix.is_live(named):
            other = [build for build in siblings if build.build != named.build][-1]
            raise InputError(f"{named.module} loads this build. Switch first: hvdkit default {other.build}")
        for build in builds:
            if why := _why_it_cannot_go(build):
                raise InputError(why)
        if force:
            return [Decision(build, "delete") for build in builds]
        demands = self._finder.demands(builds, leaving=builds)
        if any(demand.needs for demand in demands):
            return [Decision(build, "refuse", demand.needs) for build, demand in zip(builds, demands, strict=True)]
        doubts = [self._doubts(build, demand) for build, demand in zip(builds, demands, strict=True)]
        return [
            Decision(build, "retire" if any(doubts) else "delete", why)
            for build, why in zip(builds, doubts, strict=True)
        ]

    def of_unused(self) -> list[Decision]:
        builds = [build for build in self.prefix.all_builds() if self._is_retired_or_superseded(build)]
        demands = self._finder.demands(builds, leaving=[]) if builds else []
        decisions = [self._when_unused(build, demand) for build, demand in zip(builds, demands, strict=True)]
        going = {each.build.build for each in decisions if each.action == "delete"}
        for at, each in enumerate(decisions):
            staying = [other for other in self.prefix.builds_of(each.build.module) if other.build not in going]
            if each.action == "delete" and self.prefix.is_live(each.build) and staying:
                decisions[at] = Decision(each.build, "keep", [f"its module stays for as long as {staying[0].build}"])
        return decisions

    def size(self, build: Build) -> int:
        return sum(size_on_disk(path) for path in (build.folder, self.prefix.archive(build)) if path.exists())

    def old_logs(self, results: Path) -> list[Path]:
        """Those of failed installs, and ReFrame's. The results themselves are small, and stay."""
        day = "[0-9]" * 8
        logs = [*self.prefix.logs.glob(f"*-{day}.????.log"), *results.glob(f"logs/{day}T??????.??????")]
        is_old = (now() - self.period).timestamp()
        return [
            path
            for path in logs
            if path.lstat().st_mtime < is_old and os.access(path if path.is_dir() else path.parent, os.W_OK)
        ]

    def carry_out(
        self, agreed: list[Decision], decide: Callable[[], list[Decision]], logs: list[Path], why: str
    ) -> None:
        """Decides once more with the prefix locked, because the admin may have taken a while to agree."""
        with self.prefix.locked():
            decisions = decide()
            if _actions(decisions) != _actions(agreed):
                raise HvdkitError("The builds or their use changed in the meantime. Nothing was removed; try again.")
            for each in decisions:
                if each.action == "retire":
                    self.prefix.retire(each.build, self.period)
                elif each.is_due:
                    self.prefix.lifecycle.change(each.build.build, due=now())
            going = sorted((each.build for each in decisions if each.action == "delete"), key=self.prefix.is_live)
            folders = [self.prefix.take_away(build) for build in going]
            with contextlib.suppress(OSError):  # on a full disk, there is room for the records only afterwards
                self._forget(going, why)
        # Without the lock, because this takes minutes on a parallel file system. Another hvdkit may be at it too.
        for path in (*folders, *logs):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        with self.prefix.locked():
            self._forget(going, why)

    def _forget(self, builds: list[Build], why: str) -> None:
        while builds:
            self.prefix.forget(builds[0], why)
            del builds[0]

    def _doubts(self, build: Build, demand: Demand) -> list[str]:
        doubts = [*demand.unanswered, *demand.blind_spots]
        if (use := demand.last_use) and now() - use.time < self.period:
            doubts.append(f"{use.user} used it on {_day(use.time)}, and may still have it in a shell or a script")
        since = demand.recorded_since
        if since and isinstance(build, Manifest) and build.created < since and now() - since < self.period:
            doubts.append(f"its uses have been recorded only since {_day(since)}")
        return [*doubts, *_may_need_it(demand.unclear_jobs)]

    def _when_unused(self, build: Build, demand: Demand) -> Decision:
        life = self.prefix.lifecycle.of(build.build)
        if reasons := [*filter(None, [_why_it_cannot_go(build)]), *demand.needs, *demand.unanswered]:
            return Decision(build, "keep", reasons)
        times = (demand.last_use.time if demand.last_use else None, demand.recorded_since, *self._own_times(build))
        time_is_up = max(filter(None, times)) + self.period
        time_is_up = max(time_is_up, life.kept_until or time_is_up)
        if now() < time_is_up:
            return Decision(build, "keep", [f"it has not been unused for long enough until {_day(time_is_up)}"])
        if demand.blind_spots and not life.retired:
            return Decision(build, "retire", demand.blind_spots)
        # A busy cluster always has jobs whose scripts can't be read, so only those that are there today are waited for.
        due = life.due if life.due and life.due >= time_is_up else None
        earlier = [job for job in demand.unclear_jobs if due is None or job.submitted <= due.timestamp()]
        if jobs := earlier or demand.jobs_of_its_users:
            return Decision(build, "keep", _may_need_it(jobs), is_due=due is None)
        return Decision(build, "delete")

    def _own_times(self, build: Build) -> list[datetime | None]:
        """When it was made, and when it stopped being the one to use."""
        changed = datetime.fromtimestamp(build.folder.stat().st_mtime).astimezone()
        return [
            build.created if isinstance(build, Manifest) else changed,
            self.prefix.last_live(build),
            self.prefix.lifecycle.of(build.build).retired,
        ]

    def _is_retired_or_superseded(self, build: Build) -> bool:
        """An older MPI's folder of a hierarchy may still offer a build that is no longer live."""
        if self.prefix.is_retired(build):
            return True
        waiting = self.prefix.waiting_build(build.module)
        return not (self.prefix.has_a_short_name(build) or (waiting and waiting.build == build.build))


def _actions(decisions: list[Decision]) -> dict[str, Action]:
    return {each.build.build: each.action for each in decisions if each.action != "keep"}


def _why_it_cannot_go(build: Build) -> str | None:
    if isinstance(build, UnreadableBuild) and build.needs_newer_hvdkit:
        return build.problem
    if not os.access(build.folder, os.W_OK):
        return f"You can't delete {build.folder}. Its owner can, or can share it: chmod -R g+rw"
    return None


def _may_need_it(jobs: list[ActiveJob]) -> list[str]:
    named = ", ".join(f"{job.id} of {job.owner}" for job in jobs[:5]) + (
        f" and {len(jobs) - 5} more" if jobs[5:] else ""
    )
    return [f"hvdkit can't tell whether these jobs need it: {named}"] if jobs else []


def _day(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d}"
