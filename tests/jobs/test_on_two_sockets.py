"""Real Slurm that binds tasks as at a centre, on nodes with two sockets of two cores."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from support.cluster import running_cluster
from support.commands import ROOT

pytestmark = pytest.mark.matrix


@pytest.fixture(scope="module")
def cluster(workspace):
    env = {
        "HWLOC_SYNTHETIC": "package:2 core:2 pu:1",
        "HVDKIT_CLUSTER_CPUS": "Sockets=2 CoresPerSocket=2 ThreadsPerCore=1",
        "HVDKIT_CLUSTER_SLURM": "TaskPlugin=task/affinity\nSelectTypeParameters=CR_Core_Memory",
    }
    with running_cluster(workspace, env=env) as started:
        yield started


@pytest.mark.parametrize(
    ("words", "cores"), [([], "0x1,0x2,0x4,0x8"), (["--directive=--distribution=block:cyclic"], "0x1,0x4,0x2,0x8")]
)
def test_ranks_fill_one_socket_after_the_other(cluster, publish, prefix, tmp_path, words, cores):
    (tmp_path / "site.toml").write_text('scheduler.kind = "slurm"\npartition.batch.cores_per_node = 4')
    words = [publish().module, "--prefix", prefix.path, "--site", tmp_path / "site.toml", "--ranks-per-node=4", *words]
    script = cluster.hvdkit("job", *words, "--", "true").stdout
    # The kernel refuses the cores that it lacks, so Slurm's log is the witness.
    job = cluster.run("sbatch", "--wait", "--parsable", input=script, cwd=tmp_path, check=False).stdout.strip()
    log = "".join(path.read_text() for path in Path(cluster.env["HVDKIT_CLUSTER"]).glob("node*/slurmd.log"))
    assert re.findall(rf"jobid \[{job}\]: .*mask_cpu.*, (0x\S+)", log) == [cores]


@pytest.mark.parametrize("before", ["", "export SRUN_CPUS_PER_TASK=2 SLURM_EXACT=1"])
def test_a_rank_that_horovodrun_starts_gets_all_of_the_jobs_cores_on_its_node(cluster, tmp_path, before):
    folder = ROOT / "recipes/horovod/added/horovod/runner/util"
    program = """import os, slurm; os.system(slurm.command_on("node2", "'echo $SLURM_CPUS_ON_NODE'"))"""
    script = f"#!/bin/sh\n{before}\nPYTHONPATH={folder} {sys.executable} -Bc {shlex.quote(program)}"
    size = ["--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=2"]
    cluster.run("sbatch", "--wait", *size, "--output=log", input=script, cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "4\n"
