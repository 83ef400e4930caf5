"""`detect`, `verify` and `job` on two nodes of real OpenPBS, which no package registry has."""

import json
import os
import shlex
import shutil
import sys
import time

import pytest

from support.cluster import running_cluster
from support.machine import write_program
from support.schedulers import SAVES_ON_SIGNAL, two_node_script
from support.waiting import wait_for

ONLY_CORRECTNESS = ("--nodes", "2", "--only", "correctness,pytorch")
SITE = '[scheduler]\nkind = "pbs"\n[partition.workq]\ncores_per_node = 1\n'


@pytest.fixture(scope="module")
def started(workspace):
    if not (os.environ.get("PBS_EXEC") or shutil.which("pbs_tmrsh")):
        pytest.skip("put OpenPBS's bin on PATH, or its folder in PBS_EXEC")
    with running_cluster(workspace, "--openpbs") as cluster:
        yield cluster


@pytest.fixture
def pbs(started):
    started.site.write_text(SITE)
    keep_history(started, False)
    return started


def keep_history(pbs, enabled):
    pbs.run("qmgr", "-c", f"set server job_history_enable = {enabled}")


def submitted(pbs, script, folder, *options):
    """The job's exit code and output, as if it had run here."""
    done = pbs.run("qsub", "-Wblock=true", "-o", "out", "-e", "err", *options, input=script, cwd=folder, check=False)
    deadline = time.monotonic() + 60
    while pbs.run("qselect").stdout and time.monotonic() < deadline:  # qsub returns before the output is copied
        time.sleep(0.2)
    assert (folder / "out").exists(), done.stderr
    done.stdout, done.stderr = ((folder / name).read_text() for name in ("out", "err"))
    return done


def test_detect_lists_the_queues_that_take_jobs(pbs):
    pbs.run("qmgr", "-c", "create queue inner queue_type=execution, from_route_only=true, enabled=true, started=true")
    pbs.run("qmgr", "-c", "create queue entry queue_type=route, route_destinations=inner, enabled=true, started=true")
    pbs.run("qmgr", "-c", "create queue disabled queue_type=execution")
    draft = pbs.hvdkit_json("detect")
    node = {"cores_per_node": 1, "memory_per_node": "16000M"}
    assert draft["scheduler"] == {"kind": "pbs"}
    assert list(draft["partition"].items()) == [("workq", node), ("entry", node)]


@pytest.mark.parametrize(("history", "backend"), [(False, "pbs"), (True, "pbspro")])
def test_the_drafted_site_passes_with_and_without_job_history(pbs, verify, horovod, history, backend):
    keep_history(pbs, history)
    paced = ["-S", "model=paced", "-S", "repeats=3", "-S", "min_efficiency=0.3"]
    words = ["--partition", "workq", "--nodes", "1,2", "--only", "correctness,synthetic,pytorch", *paced]
    outcome = verify(horovod, *words, site=pbs.hvdkit("detect").stdout, runner=pbs.hvdkit)
    assert not outcome.failed
    assert outcome.passed["ranks:pytorch"] == "2 ranks on 2 hosts (node1, node2)"
    assert [point["nodes"] for point in outcome.json["series"][0]["points"]] == [1, 2]
    assert json.loads((outcome.logs / "config.json").read_text())["systems"][0]["partitions"][0]["scheduler"] == backend


@pytest.mark.parametrize("history", [False, True])
def test_a_job_that_never_starts_ends_with_that_reason(pbs, verify, horovod, history):
    keep_history(pbs, history)
    words = ["--nodes", "3", "--only", "correctness,pytorch", "-S", "max_pending_time=4s"]
    outcome = verify(horovod, *words, site=SITE, runner=pbs.hvdkit)
    assert "never started" in outcome.skipped["job:pytorch"]
    assert not pbs.run("qselect").stdout


@pytest.mark.parametrize(
    "launcher", ["", "mpirun --allow-run-as-root -N 1 --hostfile $PBS_NODEFILE -x PATH -x HVDKIT_BUILD"]
)
def test_a_job_script_runs_on_both_nodes(pbs, horovod, tmp_path, launcher):
    pbs.site.write_text(f"{SITE}launcher = '{launcher}'\n")
    done, expected = two_node_script(pbs, horovod, pbs.site)
    assert "select=2:mpiprocs=1:ncpus=1:mem=16000mb\n" in done.stdout
    ran = submitted(pbs, done.stdout, tmp_path)
    assert sorted(ran.stdout.splitlines()) == expected, ran.stderr


def test_the_task_that_ran_out_of_time_is_submitted_again(pbs, publish, prefix, tmp_path):
    publish()
    flags = ["--nodes=2", "--array=1-2", "--output={index} \\.log", "--time=40s", "--requeue", "--signal-before=30s"]
    flags += ["--name=fit", "--account=bio", "--mem=1G", "--constraint=arch=linux", "--directive=-p 5"]
    command = [write_program(tmp_path / "train", SAVES_ON_SIGNAL), "{index}"]
    script = pbs.hvdkit("job", "--prefix", prefix.path, "--site", pbs.site, *flags, "--", *command).stdout
    job = pbs.run("qsub", input=script, cwd=tmp_path).stdout.strip()
    asked = {line.strip() for line in pbs.run("qstat", "-fw", job).stdout.splitlines()}
    assert asked >= {"Job_Name = fit", "Priority = 5", "Account_Name = bio"}
    wait_for(lambda: not pbs.run("qselect").stdout)
    logs = {path.name: path.read_text() for path in tmp_path.glob("*.log*")}
    assert logs.keys() == {"1 \\.log", "2 \\.log", "2 \\.log.1"}
    assert logs["2 \\.log"].count("<stdout>:saved 2") == logs["2 \\.log.1"].count("<stdout>:finished 2") == 2


def test_the_way_for_torque_works_in_a_pbs_job_which_has_the_same_variables(pbs, verify, horovod, tmp_path):
    def in_a_job(*words, **_):
        script = shlex.join(map(str, [sys.executable, "-m", "hvdkit", *words]))
        return submitted(pbs, script, tmp_path, "-V", "-l", "nodes=2:ppn=1")

    outcome = verify(horovod, *ONLY_CORRECTNESS, site=SITE.replace("pbs", "torque"), runner=in_a_job)
    assert not outcome.failed
    assert outcome.passed["ranks:pytorch"] == "2 ranks on 2 hosts (node1, node2)"
