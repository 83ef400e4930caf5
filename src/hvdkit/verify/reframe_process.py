"""Follows one ReFrame process to its end. However it ends, none of its jobs goes on."""

import contextlib
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import psutil

from hvdkit.errors import InputError, StepError
from hvdkit.process import Environ
from hvdkit.verify.submitted_jobs import SubmittedJobs

log = logging.getLogger(__name__)

interrupted = threading.Event()  # Ctrl-C reaches only the main thread, which tells the others through this

REFRAME = [sys.executable, "-B", "-u", "-m", "hvdkit.verify.reframe_internals"]
Event = Literal["result", "warning", "error", "bad value"]

_FOR_HVDKIT = "for hvdkit: "
_SECONDS_TO_CANCEL = 30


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
