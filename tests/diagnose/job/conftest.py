"""Jobs from `hvdkit job` on the real test clusters, with faults planted in them."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from support.cluster import running_cluster

PROGRAM = Path(__file__).with_name("train.py")
PBS_SITE = '[scheduler]\nkind = "pbs"\n[partition.workq]\ncores_per_node = 1\n'


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the planted job didn't get that far"
        time.sleep(0.3)


class PlantedJob:
    def __init__(self, cluster, folder, script, options):
        self.cluster, self.folder = cluster, folder
        self.on_pbs = "#PBS" in script
        (folder / "job.sh").write_text(script)
        submit = ["qsub"] if self.on_pbs else ["sbatch", "--parsable"]
        self.id = cluster.run(*submit, *options, "job.sh", cwd=folder).stdout.strip()

    @staticmethod
    def place(marker, program="train.py"):
        lines = PROGRAM.with_name(program).read_text().splitlines()
        return next(f"{program}:{number}" for number, line in enumerate(lines, 1) if line.endswith(f"line: {marker}"))

    def plant(self, fault):
        (self.folder / fault).touch()

    def await_file(self, name):
        until((self.folder / name).exists)
        (self.folder / name).unlink()

    def await_output(self, words):
        until(lambda: words in (self.folder / f"slurm-{self.id}.out").read_text())

    def await_profile(self, seconds):
        def recorded():
            files = self.folder.glob("hvdkit-profile-*/rank-*.json")
            return [sum(json.loads(file.read_text())["seconds"].values()) > seconds for file in files]

        until(lambda: recorded() == [True, True])

    def is_queued(self):
        listing = ["qselect"] if self.on_pbs else ["squeue", "--noheader", "--format=%F"]
        return self.id in self.cluster.run(*listing).stdout.split()

    def await_state(self, words):
        command = ["qstat", "-f"] if self.on_pbs else ["scontrol", "show", "job"]
        until(lambda: words in self.cluster.run(*command, self.id).stdout)

    def restart_early(self):
        """Cuts Slurm's pause short. It requeues without waiting for a failed node, which may still be ending the
        first attempt: that attempt's step holds the sockets, and the node's last signals would hit the new step."""
        state = Path(self.cluster.env["HVDKIT_CLUSTER"])
        until(lambda: not any(state.glob(f"node*/spool/*[._]{self.id}.*")))
        self.cluster.run("scontrol", "update", f"job={self.id}", "starttime=now+6")

    def await_end(self):
        until(lambda: not self.is_queued())

    def cancel(self):
        self.cluster.run("qdel" if self.on_pbs else "scancel", self.id, check=False)
        self.await_end()

    def explain(self, *options, job_id=None):
        """From another folder, and with nothing but the id. The exit code is added to the answer."""
        done = self.cluster.hvdkit("explain", "--json", "--job", job_id or self.id, *options, check=False, cwd="/")
        assert done.returncode in (0, 1), done.stderr
        print(done.stdout)
        return {**json.loads(done.stdout), "exit_code": done.returncode}


@pytest.fixture(scope="module")
def plain_slurm(workspace):
    with running_cluster(workspace) as started:
        yield started


@pytest.fixture(scope="module")
def pbs(workspace):
    if not (os.environ.get("PBS_EXEC") or shutil.which("pbs_tmrsh")):
        pytest.skip("put OpenPBS's bin on PATH, or its folder in PBS_EXEC")
    with running_cluster(workspace, "--openpbs") as started:
        started.site.write_text(PBS_SITE)
        started.run("qmgr", "-c", "set server job_history_enable = true")
        yield started


@pytest.fixture
def site(request, workspace):
    """A test is parametrised with the name of a cluster's fixture; the default is Slurm with accounting."""
    return request.getfixturevalue(getattr(request, "param", "cluster"))


@pytest.fixture
def submit(site, scratch):
    jobs = []

    def submit(script, *options):
        jobs.append(PlantedJob(site, scratch, script, options))
        return jobs[-1]

    yield submit
    for job in jobs:
        job.cancel()


@pytest.fixture
def train(site, submit, horovod, scratch):
    def train(*arguments, profile=False, options=(), before=(), program="train.py"):
        shutil.copy(PROGRAM.with_name(program), scratch)
        words = [horovod.module, "--prefix", horovod.prefix, "--site", site.site, "--nodes", 2, "--time", "10m"]
        words += ["--profile"] if profile else []
        return submit(site.hvdkit("job", *words, "--", *before, "python", program, *arguments).stdout, *options)

    return train
