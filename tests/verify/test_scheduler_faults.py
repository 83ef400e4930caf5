"""What the scheduler does to a check's job is no fault of the module's, and no job runs after `verify` has ended."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hvdkit.results.store import Results
from hvdkit.results.verdict import record
from hvdkit.site.model import Site
from support.cluster import SITE, running_cluster
from support.commands import hvdkit_json
from support.machine import write_program
from support.stored import night
from support.verifying import Outcome
from support.waiting import wait_for


@pytest.fixture(scope="module")
def slurm(workspace):
    """Without accounting, so that ReFrame takes a job for finished when squeue doesn't list it."""
    with running_cluster(workspace, env={"HVDKIT_CLUSTER_SLURM": "MessageTimeout=3"}) as cluster:
        yield cluster


@contextlib.contextmanager
def not_answering(cluster):
    controller = Path(cluster.env["HVDKIT_CLUSTER"], "slurmctld.pid").read_text().strip()
    cluster.run("sh", "-c", f"kill -STOP {controller}")
    try:
        yield
    finally:
        cluster.run("sh", "-c", f"kill -CONT {controller}")


@contextlib.contextmanager
def full(cluster):
    blocker = cluster.run("sbatch", "--parsable", "--nodes=2", "--output=/dev/null", "--wrap=sleep 900").stdout.strip()
    try:
        yield blocker
    finally:
        cluster.run("scancel", blocker)


@pytest.fixture
def nightly(slurm, publish, prefix, tmp_path):
    """Verifies a module that passed last night. Its ranks only leave a mark and wait."""
    record(Results(Site(), prefix), night(publish(), 0, partition="batch"))
    python = write_program(tmp_path / "waits", f"touch {tmp_path}/ran; exec sleep 900")

    def run(*more):
        words = ["--nodes=2", "--require=correctness", "--only=correctness", f"--set=python={python}", *more]
        return slurm.hvdkit("verify", "--json", "--prefix", prefix.path, "--site", slurm.site, *words, check=False)

    before = hvdkit_json("list", "--prefix", prefix.path)["builds"][0]["partitions"]
    yield run
    assert hvdkit_json("list", "--prefix", prefix.path)["builds"][0]["partitions"] == before


def why_undecided(done):
    outcome = Outcome(done)
    assert (done.returncode, outcome.json["verdict"], outcome.failed) == (1, "undecided", {})
    return outcome.skipped["job:tensorflow"]


def assert_nothing_runs_later(cluster, tmp_path):
    wait_for(lambda: not cluster.jobs() or (tmp_path / "ran").exists())
    assert not (tmp_path / "ran").exists()


def test_a_submission_that_times_out(slurm, nightly, tmp_path):
    with not_answering(slurm):
        done = nightly()
    assert "timed out" in why_undecided(done)
    wait_for(lambda: list(tmp_path.glob("prefix/results/logs/*/stage/*/*/*/*/rfm_job.err")))  # Slurm took it after all
    assert_nothing_runs_later(slurm, tmp_path)


def test_a_scheduler_that_stays_silent_while_the_job_waits(slurm, nightly, tmp_path):
    with full(slurm), ThreadPoolExecutor() as background:
        running = background.submit(nightly, "--set=max_pending_time=20s")
        wait_for(lambda: len(slurm.jobs()) == 2)
        with not_answering(slurm):
            done = running.result()
    assert done.returncode == 1 and "Slurm stopped answering" in done.stderr
    assert_nothing_runs_later(slurm, tmp_path)


def test_a_queue_that_stays_full(slurm, nightly):
    with full(slurm) as blocker:
        assert "never started" in why_undecided(nightly("--set=max_pending_time=3s"))
        assert slurm.jobs() == [blocker]


def test_a_job_that_someone_cancels(slurm, nightly, tmp_path):
    with ThreadPoolExecutor() as background:
        running = background.submit(nightly)
        wait_for((tmp_path / "ran").exists)
        slurm.run("scancel", *slurm.jobs())
        assert "CANCELLED" in why_undecided(running.result())


@pytest.mark.parametrize("scheduler", ["slurm", "cluster"], ids=["squeue", "sacct"])
def test_a_job_passes_after_a_requeue_and_an_outage(request, scheduler, verify, horovod, tmp_path):
    cluster = request.getfixturevalue(scheduler)
    words = [horovod, "--nodes=2", "--only=correctness,pytorch"]
    with ThreadPoolExecutor() as background:
        options = {"faults": "hang_until_requeued"}
        running = background.submit(verify, *words, site=SITE, runner=cluster.hvdkit, **options)
        wait_for(lambda: any("allgather" in path.read_text() for path in tmp_path.glob("results/**/*.jsonl")))
        (job,) = cluster.jobs()
        cluster.run("scontrol", "requeue", job)
        # Slurm drains the nodes of a step that ends while the controller is silent.
        wait_for(lambda: cluster.run("squeue", "-h", "-j", job, "-o", "%T").stdout == "PENDING\n")
        with not_answering(cluster):
            assert cluster.run("squeue", check=False).returncode
        cluster.start_once_requeued(job)
        outcome = running.result()
    assert (outcome.failed, outcome.json["verdict"]) == ({}, "pass")
    assert outcome.passed["ranks:pytorch"] == "2 ranks on 2 hosts (node1, node2)"
