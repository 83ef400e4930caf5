"""Follows one ReFrame process to its end. Even if it is killed or the scheduler is down, none of its jobs goes on."""

import contextlib
import json
import logging
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from hvdkit.errors import InputError, StepError
from hvdkit.process import Environ, kill_tree
from hvdkit.site.schedulers.scheduler import Scheduler

log = logging.getLogger(__name__)

interrupted = threading.Event()  # Ctrl-C reaches only the main thread, which tells the others through this

REFRAME = [sys.executable, "-B", "-u", "-m", "hvdkit.verify.reframe_internals"]
Event = Literal["result", "warning", "error", "bad value"]

_FOR_HVDKIT = "for hvdkit: "
_SECONDS_TO_CANCEL = 30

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


def announce(event: Event, text: str) -> None:
    """In ReFrame's process, for the one that follows it."""
    print(f"{_FOR_HVDKIT}{json.dumps([event, text])}", flush=True)


def run_to_its_end(arguments: list[str], jobs: SubmittedJobs, log_file: Path, env: Environ, label: str | None) -> int:
    """Returns the exit code. With a `label`, each job's result is shown after it as the job ends."""
    # In a session of its own, so that Ctrl-C reaches it once, from us, and it has the time to cancel its jobs.
    with (
        log_file.open("w") as output,
        subprocess.Popen(
            [*REFRAME, jobs.scheduler.name, *arguments],
            cwd=jobs.folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as reframe,
    ):
        try:
            for line in _lines_as_they_come(log_file, reframe):
                if line.startswith(_FOR_HVDKIT):
                    event, text = json.loads(line.removeprefix(_FOR_HVDKIT))
                    _act_on(event, text, label, log_file)
        except BaseException:
            _stop(reframe)
            jobs.cancel()
            raise
    return reframe.returncode


def _act_on(event: Event, text: str, label: str | None, log_file: Path) -> None:
    if event == "bad value":
        raise InputError(f"The checks refuse a variable's value: {text}")
    if event == "error":
        raise StepError(text, log=log_file)
    if event == "warning":
        log.warning(text)
    elif label is not None:
        log.info(f"    {label}{text}")


def _lines_as_they_come(path: Path, writer: "subprocess.Popen[bytes]") -> Iterator[str]:
    unfinished_line, has_ended = "", False
    with path.open(encoding="utf-8", errors="replace") as file:
        while not has_ended:
            if interrupted.wait(0.1):
                raise KeyboardInterrupt
            has_ended = writer.poll() is not None
            *lines, unfinished_line = (unfinished_line + file.read()).split("\n")
            yield from lines


def _stop(reframe: "subprocess.Popen[bytes]") -> None:
    if reframe.poll() is not None:
        return
    descendants = psutil.Process(reframe.pid).children(recursive=True)
    reframe.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        reframe.wait(_SECONDS_TO_CANCEL)
    reframe.kill()
    for process in descendants:  # ReFrame cancels its jobs, but not a compile
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
