"""The time limit's signal reaches a program that a shell script of the user's has started."""

import os
import signal
import subprocess
import sys

import pytest

from support.commands import hvdkit
from support.machine import write_program
from support.waiting import wait_for

TRAIN = """
import os, signal, sys, time
signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
open(f"started.{os.getpid()}", "w").close()
while not signals:
    time.sleep(0.05)
time.sleep(2)
print("saved", len(signals), *sys.argv[1:])
"""
TEXT = "it's $HOME *"
PYTHON = f'{sys.executable} train.py "$@"'
PIPED = f"{PYTHON} | tee -a log; exit 3"


@pytest.fixture
def job_words(publish, prefix, tmp_path):
    publish()
    (tmp_path / "train.py").write_text(TRAIN)
    return ["job", "--prefix", prefix.path, "--signal-before=1m", "--time=1:00:00", "--no-label"]


@pytest.mark.parametrize(
    ("command", "body"),
    [
        (["run.sh"], PIPED),
        (["env", "A=1", "bash", "-u", "run.sh"], PIPED),
        (["bash", "-c", PIPED, "name"], ""),
        (["./run.sh"], f"exec {PIPED}"),
        (["./run.sh"], f"trap 'wait; exit 3' USR1\n{PYTHON} >> log &\nwait"),
    ],
    ids=["a script", "a shell with options", "a command line", "exec in a pipe", "a trap"],
)
def test_under_mpirun_the_program_gets_it_once_and_the_script_ends_its_work(job_words, tmp_path, command, body):
    write_program(tmp_path / "run.sh", body)
    (tmp_path / "site.toml").write_text('scheduler.kind = "pbs"\n[partition.p]\ncores_per_node = 1')
    (tmp_path / "hosts").write_text("localhost\n")
    script = hvdkit(*job_words, "--site", "site.toml", "--", *command, TEXT, cwd=tmp_path).stdout
    env = os.environ | {"PBS_O_WORKDIR": str(tmp_path), "PBS_NODEFILE": str(tmp_path / "hosts")}
    with subprocess.Popen(["bash", "-c", script], env=env, stdin=subprocess.DEVNULL) as job:
        wait_for(lambda: list(tmp_path.glob("started.*")))
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 3
    assert (tmp_path / "log").read_text() == f"saved 1 {TEXT}\n"


def test_under_srun_too(job_words, cluster, tmp_path):
    words = [*job_words, "--site", cluster.site, "--nodes=2", "--output=out", "--"]
    script = cluster.hvdkit(*words, write_program(tmp_path / "run.sh", f"{PYTHON} | cat"), TEXT, cwd=tmp_path).stdout
    job = cluster.run("sbatch", "--parsable", input=script, cwd=tmp_path).stdout.strip()
    wait_for(lambda: len(list(tmp_path.glob("started.*"))) == 2)
    cluster.run("scancel", "--batch", "--signal=USR1", job)
    wait_for(lambda: not cluster.jobs())
    assert (tmp_path / "out").read_text().splitlines()[-2:] == [f"saved 1 {TEXT}"] * 2


def test_a_launcher_that_signals_only_its_own_child_is_enough(job_words, tmp_path):
    """As recent Slurm does where it tracks processes by cgroups."""
    launcher = write_program(tmp_path / "launcher", 'shift 2; exec "$@"')
    (tmp_path / "site.toml").write_text(f'scheduler.kind = "pbs"\n[partition.p]\nlauncher = "{launcher}"')
    command = [write_program(tmp_path / "run.sh", f"(sh -c '{PYTHON}; :' sh \"$@\") | tee log; exit 3"), TEXT]
    script = hvdkit(*job_words, "--site", "site.toml", "--", *command, cwd=tmp_path).stdout
    with subprocess.Popen(["bash", "-c", script], env=os.environ | {"PBS_O_WORKDIR": str(tmp_path)}) as job:
        wait_for(lambda: list(tmp_path.glob("started.*")))
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 3
    assert (tmp_path / "log").read_text() == f"saved 1 {TEXT}\n"
