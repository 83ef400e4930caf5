"""Ctrl-C in `verify` ends all that it started, and keeps no result."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support.cluster import SITE
from support.commands import ROOT
from support.machine import write_program


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def running(marker):
    return [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", marker]]


@pytest.fixture
def interrupt(tmp_path):
    """Runs a command until `count` copies of the program that it is given are waiting, then presses Ctrl-C."""
    marker = f"600.{os.getpid()}"
    program = write_program(tmp_path / "waits", f"exec sleep {marker}")

    def run(words, count, env=None):
        with subprocess.Popen(
            list(map(str, words)), env={**os.environ, **(env or {})}, start_new_session=True
        ) as started:
            eventually(lambda: len(running(marker)) == count or started.poll() is not None)
            assert started.poll() is None
            os.killpg(started.pid, signal.SIGINT)
            assert started.wait(120) != 0
        eventually(lambda: not running(marker))
        assert not list(tmp_path.glob("results/0*"))

    run.program = program
    yield run
    for left in running(marker):
        with contextlib.suppress(psutil.NoSuchProcess):
            left.kill()


def test_on_this_host(interrupt, verify_words, horovod):
    interrupt([sys.executable, "-m", "hvdkit", *verify_words(horovod, "-S", f"python={interrupt.program}")], 2)


def test_while_compiling(interrupt, verify_words, horovod):
    words = verify_words(horovod, "--only", "compile", "-S", f"install={interrupt.program}")
    interrupt([sys.executable, "-m", "hvdkit", *words], 1)


def test_running_and_pending_jobs_are_cancelled(interrupt, verify_words, horovod, cluster):
    words = verify_words(horovod, "--nodes", "2", "-S", f"python={interrupt.program}", site=SITE)
    interrupt([ROOT / "scripts" / "cluster", "run", sys.executable, "-m", "hvdkit", *words], 2, cluster.env)
    eventually(lambda: not cluster.jobs())
