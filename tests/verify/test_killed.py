"""When ReFrame or hvdkit itself is killed, no job goes on, and nothing suggests that the run passed."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest

from support.cluster import SITE
from support.commands import ROOT
from support.machine import write_program


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.fixture
def waiting_run(publish, prefix, tmp_path):
    """Starts a `verify` whose ranks wait for ever, over last night's JUnit file."""
    publish()
    marker, temporary, junit = f"600.{os.getpid()}", tmp_path / "tmp", tmp_path / "nightly.xml"
    temporary.mkdir()
    junit.write_text('<testsuites><testsuite failures="0"/></testsuites>')
    python = write_program(tmp_path / "waits", f"exec sleep {marker}")
    started = []

    def ranks():
        return [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == ["sleep", marker]]

    def start(*more, through=(), env=None):
        words = [*through, sys.executable, "-m", "hvdkit", "verify", "--only=correctness", f"--set=python={python}"]
        words += ["--prefix", prefix.path, "--junit", junit, *more]
        variables = {**os.environ, "TMPDIR": str(temporary), **(env or {})}
        hvdkit = psutil.Popen(list(map(str, words)), env=variables, stderr=subprocess.PIPE, text=True)
        started.append(hvdkit)
        eventually(ranks)
        reframe = next(
            each for each in hvdkit.children(recursive=True) if "reframe_internals" in " ".join(each.cmdline())
        )
        return SimpleNamespace(hvdkit=hvdkit, reframe=reframe, ranks=ranks, junit=junit, temporary=temporary)

    yield start
    for process in [*ranks(), *(each for each in started if each.poll() is None)]:
        process.kill()


def failure_in(junit):
    return ElementTree.parse(junit).find(".//failure").get("message")


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_reframe_is_killed(waiting_run, prefix, ending):
    run = waiting_run()
    getattr(run.reframe, ending)()
    said = run.hvdkit.communicate(timeout=120)[1]
    eventually(lambda: not run.ranks(), 30)
    assert run.hvdkit.returncode == 1
    assert "ReFrame was stopped" in said and "ReFrame was stopped" in failure_in(run.junit)
    assert not list(run.temporary.glob("rfm*"))
    assert list(prefix.path.glob("results/logs/*/reframe.log"))
    assert not list(prefix.path.glob("results/0*")), "it is no fault of the module's"


def test_hvdkit_is_killed(waiting_run):
    run = waiting_run()
    run.hvdkit.kill()
    eventually(lambda: not run.ranks(), 30)
    assert "didn't finish" in failure_in(run.junit)


def test_reframe_is_killed_while_slurm_runs_its_job(waiting_run, cluster, tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    through = [ROOT / "scripts" / "cluster", "run"]
    run = waiting_run("--nodes=2", "--site", tmp_path / "site.toml", through=through, env=cluster.env)
    run.reframe.kill()
    run.hvdkit.communicate(timeout=120)
    assert not cluster.jobs()
