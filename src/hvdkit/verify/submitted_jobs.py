"""The jobs of one ReFrame session, so that none goes on after it, even if it was killed or the scheduler is down."""

import contextlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import psutil

from hvdkit.process import kill_tree
from hvdkit.site.schedulers.scheduler import Scheduler

_LISTS = {True: "local-jobs.txt", False: "submitted-jobs.txt"}
_MARK = "jobs-cancelled"


@dataclass(frozen=True)
class SubmittedJobs:
    folder: Path  # the session's
    scheduler: Scheduler

    @property
    def first_command(self) -> str:
        """Of each job. The scheduler may start one whose submission timed out, or whose cancelling it never heard."""
        mark = shlex.quote(str(self.folder / _MARK))
        return f'[ ! -e {mark} ] || {{ echo "verify has given this job up. To run it, delete" {mark} >&2; exit 1; }}'

    def note(self, job_id: str, is_local: bool) -> None:
        with (self.folder / _LISTS[is_local]).open("a") as file:
            file.write(f"{job_id}\n")

    def cancel(self) -> None:
        """Those that have ended already are left alone."""
        with contextlib.suppress(OSError):  # a full disk must not keep the jobs running
            (self.folder / _MARK).touch()
        if self.scheduler.submit:
            self.scheduler.cancel({*self._noted(is_local=False), *(self.scheduler.jobs_started_in(self.folder) or ())})
        # A local job is a session, whose ranks may outlive its first process. Their folder shows that it is still ours.
        sessions = set(map(int, self._noted(is_local=True)))
        for process in psutil.process_iter() if sessions else ():
            with contextlib.suppress(psutil.Error, OSError):
                if os.getsid(process.pid) in sessions and Path(process.cwd()).is_relative_to(self.folder):
                    kill_tree(process.pid)

    def _noted(self, is_local: bool) -> list[str]:
        path = self.folder / _LISTS[is_local]
        return path.read_text().split() if path.exists() else []
