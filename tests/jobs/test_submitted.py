"""Scripts of `hvdkit job` on real Slurm, with shell scripts for ranks."""

import pytest

from support.machine import write_program
from support.schedulers import SAVES_ON_SIGNAL
from support.waiting import wait_for


@pytest.fixture
def submit(publish, prefix, cluster, tmp_path):
    publish()
    submitted = []

    def submit(*words, options=()):
        script = cluster.hvdkit("job", "--prefix", prefix.path, "--site", cluster.site, *words, cwd=tmp_path).stdout
        submitted.append(cluster.run("sbatch", "--parsable", *options, input=script, cwd=tmp_path).stdout.strip())
        return submitted[-1]

    yield submit
    cluster.run("scancel", *submitted, check=False)


def test_slurm_reads_back_any_text(submit, cluster):
    text = "a\\b \\\\ 'it' \"q\" #1 $HOME {name} é\\"
    job = submit(f"--name={text}", r"--directive=--comment='C:\new #2'", "--", "true", options=["--hold"])
    assert cluster.run("squeue", "-h", "-j", job, "-o", "%j|%k").stdout == f"{text}|C:\\new #2\n"


def test_only_the_task_that_ran_out_of_time_is_requeued_and_its_log_goes_on(submit, cluster, tmp_path):
    program = write_program(tmp_path / "train", SAVES_ON_SIGNAL)
    torchrun = ["torchrun", "--nnodes=2", "--no-python"]
    job = submit("--array=1-2", "--output={index}.log", "--requeue", "--", *torchrun, program, "{index}")

    def log(index):
        return (tmp_path / f"{index}.log").read_text() if (tmp_path / f"{index}.log").exists() else ""

    wait_for(lambda: log(2).count("started 2") == 2)
    cluster.run("scancel", "--batch", "--signal=USR1", f"{job}_2")  # what Slurm does before the limit
    cluster.start_once_requeued(f"{job}_2")
    wait_for(lambda: log(2).count("finished 2") == 2)
    of_ranks = sorted(line for line in log(2).splitlines() if line.endswith(" 2"))
    assert of_ranks == [f"{rank}: {what} 2" for rank in (0, 1) for what in ("finished", "saved", "started")]
    assert log(1).count("finished 1") == 2
