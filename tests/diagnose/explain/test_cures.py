"""Faults are planted under real Open MPI and Slurm. Each is explained, and the first cure that is given must work."""

import json
import os
import re
import sys

import pytest

from hvdkit.diagnose.explain import explain_text
from support.commands import AS_ROOT, run
from support.machine import path_without

MPIRUN = "mpirun --oversubscribe --bind-to none -n 2"
OPEN_FILES = f"{sys.executable} -c 'files = [open(\"/dev/null\") for _ in range(300)]'"
USES_MPI = """\
import ctypes
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
mpi.MPI_Barrier(ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world")))
mpi.MPI_Finalize()
"""
START_MPI = f"{sys.executable} -c '{USES_MPI.strip().replace(chr(10), '; ')}'"
NOT_AS_ROOT = "unset OMPI_ALLOW_RUN_AS_ROOT OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"
AS_ROOT_ONLY = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
matrix = pytest.mark.matrix


def with_first_cure(fix, fault, launcher, program):
    """The fix's first line ends in a command: a launcher, with "..." for the program, or one to run before that."""
    cure = re.split(r": (?=\S)", fix.splitlines()[0])[-1]
    return (
        f"{fault}\n{cure.replace('...', program)}" if cure.endswith("...") else f"{fault}\n{cure}\n{launcher} {program}"
    )


def assert_first_cure_works(shell, kind, fault, launcher, program):
    failed = shell(f"{fault}\n{launcher} {program}")
    finding = explain_text(failed.stdout + failed.stderr)[0]
    assert failed.returncode and finding.kind == kind, failed.stderr
    assert_is_healthy(shell(with_first_cure(finding.fix, fault, launcher, program)))


def assert_is_healthy(done):
    assert done.returncode == 0, f"{done.args}\n{done.stdout}{done.stderr}"
    assert [found for found in explain_text(done.stdout + done.stderr) if found.severity == "error"] == []


def on_this_host(script):
    return run("bash", "-c", script, env=AS_ROOT, timeout=120, check=False)


@pytest.mark.parametrize(
    ("kind", "fault", "launcher", "program"),
    [
        ("temporary-folder", "export TMPDIR=/proc/none", MPIRUN, "true"),
        ("rank-died", "export MPIEXEC_TIMEOUT=1", MPIRUN, "sleep 3"),
        ("job-step", "export SLURM_JOBID=999999", MPIRUN, "true"),
        ("node-limits", "ulimit -Sn 200", MPIRUN, OPEN_FILES),
        ("network", "export OMPI_MCA_pml=cm OMPI_MCA_mtl=psm2", MPIRUN, START_MPI),
        ("launcher-mismatch", "", "mpirun --map-by no-such-object", "true"),
        ("not-enough-slots", "", "mpirun -H localhost:4096 -n 64 --bind-to socket --map-by slot:PE=999", "true"),
        pytest.param("run-as-root", NOT_AS_ROOT, MPIRUN, "true", marks=AS_ROOT_ONLY),
    ],
)
def test_open_mpi(kind, fault, launcher, program):
    assert_first_cure_works(on_this_host, kind, fault, launcher, program)


def test_open_mpi_without_ssh(tmp_path):
    fault = f"export PATH={path_without(tmp_path / 'bin', 'ssh|rsh')}"
    assert_first_cure_works(on_this_host, "worker-environment", fault, MPIRUN, "true")


@pytest.mark.parametrize(
    ("kind", "fault", "launcher", "program"),
    [
        ("job-step", "export SLURM_MEM_PER_CPU=10 SLURM_MEM_PER_NODE=10", "srun", "true"),
        ("job-step", "export SLURM_JOB_ID=999999", "srun", "true"),
        ("job-step", "export SLURM_NTASKS_PER_GPU=1", "srun --ntasks-per-node=1", "true"),
        ("launcher-mismatch", "export SLURM_MPI_TYPE=pmi2 SLURM_NNODES=2", "srun", START_MPI),
    ],
)
def test_slurm_from_the_log_alone(kind, fault, launcher, program, cluster):
    def on_the_cluster(script):
        return cluster.run("bash", "-c", script, timeout=120, check=False)

    assert_first_cure_works(on_the_cluster, kind, fault, launcher, program)


@pytest.mark.parametrize(
    ("fault", "launcher", "seen"),
    [
        ("", "srun", "srun uses none"),
        ("export OMPI_MCA_orte_launch_agent=false", "mpirun", "no daemon"),
        ("", "srun --mpi=pmix -n 8", "8 CPUs, and the job has 2"),
        pytest.param("", "srun --mpi=pmi2", "srun uses pmi2", marks=matrix),
        pytest.param("", "srun --mpi=pmix_v1", "srun uses pmix_v1", marks=matrix),
        pytest.param("", "srun -N3 --mpi=pmix", "3 nodes, and the job has 2", marks=matrix),
        pytest.param("", "mpirun -n 8", "8 ranks, and the job has 2 tasks", marks=matrix),
        pytest.param("export OMPI_MCA_oob_tcp_if_include=lo", "mpirun", "if_include=lo", marks=matrix),
        pytest.param("export OMPI_MCA_btl_tcp_if_include=ib7", "srun --mpi=pmix", "if_include=ib7", marks=matrix),
        pytest.param("export PYTHONSAFEPATH=1 OWN=1", "srun --mpi=pmix", "The job's folder has", marks=matrix),
    ],
)
def test_slurm_with_a_look_at_the_job(fault, launcher, seen, cluster, horovod, scratch):
    (scratch / "train.py").write_text(f"import os\nif os.getenv('OWN'):\n    import model\n{USES_MPI}")
    (scratch / "model.py").touch()
    fault = f"#!/bin/bash\n#SBATCH --nodes=2 --time=2\n. {horovod.activate}\nexport SLURM_MPI_TYPE=none\n{fault}"
    (scratch / "job.sh").write_text(f"{fault}\n{launcher} python train.py\n")
    wait = 'job=$(sbatch --parsable job.sh); while [ -n "$(squeue -h -j $job)" ]; do sleep 0.3; done; echo $job'
    job = cluster.run("bash", "-c", wait, cwd=scratch, timeout=180).stdout.strip()
    answer = json.loads(cluster.hvdkit("explain", "--json", "--job", job, check=False).stdout)
    finding = answer["findings"][0]
    assert seen in finding["seen"] and not answer["first_error"], (scratch / f"slurm-{job}.out").read_text()
    cured = with_first_cure(finding["fix"], fault, launcher, "python train.py")
    assert_is_healthy(cluster.run("salloc", "--nodes=2", "bash", "-c", cured, cwd=scratch, timeout=180, check=False))


@matrix
def test_torch_distributed_under_a_bare_srun(cluster, horovod, scratch):
    (scratch / "train.py").write_text(
        "import torch.distributed as dist\ndist.init_process_group('gloo')\ndist.barrier()\n"
        "assert dist.get_world_size() > 1\ndist.destroy_process_group()\n"
    )

    def shell(command):
        command = command.replace("hvdkit job", f"{sys.executable} -m hvdkit job --site {cluster.site}")
        return cluster.run("bash", "-c", f". {horovod.activate}\n{command}", cwd=scratch, timeout=300, check=False)

    cure = explain_text(shell("srun --nodes=2 python train.py").stderr)[0].fix.splitlines()[0].rpartition(": ")[2]
    assert_is_healthy(shell(f"set -o pipefail; {cure} | sbatch --wait --output=log && cat log"))


def test_a_script_that_sbatch_refuses_is_compared_with_the_partition(cluster, horovod, scratch):
    (scratch / "job.sh").write_text("#!/bin/bash\n#SBATCH --gres=gpu:4\ntrue\n")
    script = f". {horovod.activate}; sbatch job.sh 2>&1 | {sys.executable} -m hvdkit explain --json - job.sh"
    answer = json.loads(cluster.run("bash", "-c", script, cwd=scratch, check=False).stdout)
    assert "4 GPUs a node, and batch has 0" in answer["findings"][0]["seen"]
