"""Advice says only what the log or a look has shown. The cluster is a stand-in; test_cures.py has a real one."""

import io
import shutil

import pytest

from hvdkit.diagnose.explain import explain, explain_text
from hvdkit.diagnose.facts import Facts
from hvdkit.diagnose.scan import Scan
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import Attempt, JobRecord, JobResources
from hvdkit.site.schedulers.slurm import Slurm
from hvdkit.site.schedulers.survey import Availability, Limits, NodeKind, NodeState, Queue, Survey
from support.job_answers import pbs_job
from support.machine import write_program
from support.schedulers import stand_in_commands

NCCL_FAILED = "ncclCommInitRank failed: unhandled system error\n"
NO_SUCH_GPU = "RuntimeError: CUDA error: invalid device ordinal\n"
NO_PMI = "MPIR_pmi_init(167)...: PMI2_Job_GetId returned 14\n"
REFUSED = "sbatch: error: Batch job submission failed: Requested node configuration is not available\n"
QUEUES = [
    Queue("cpu", [NodeKind(cores=64)], True, limits=Limits(nodes=8, gpus_per_node=0)),
    Queue("gpu", [NodeKind(cores=32, gpus=4)], limits=Limits(nodes=2, gpus_per_node=4)),
]


@pytest.fixture
def look(monkeypatch, tmp_path):
    def look(log, script="", pmis=("none", "pmi2"), loaded=None, partition="gpu", tasks=8, gpus=8):
        monkeypatch.setattr(Slurm, "request_of", lambda *_: JobResources(script, partition, 2, tasks, 64, gpus))
        monkeypatch.setattr(Slurm, "availability", lambda _: Availability(Survey(QUEUES), pmis=list(pmis)))
        monkeypatch.setattr(Slurm, "default_pmi", lambda _: "none")
        states = {"n1": NodeState("idle", "none"), "n2": NodeState("drained", "Prolog error")}
        monkeypatch.setattr(Slurm, "node_states", lambda *_: states)
        scan = Scan()
        scan.read(io.BytesIO(log.encode()))
        job = JobRecord("slurm", "7", "7", "fit", "ada", Attempt("failed", "FAILED", nodes="n1"), folder=tmp_path)
        return explain(scan, Facts(job, loaded)).findings[0]

    return look


def test_nccls_log_is_asked_for_only_if_it_is_missing():
    assert "NCCL_DEBUG=INFO" in explain_text(NCCL_FAILED)[0].fix
    found = explain_text(f"n1:7:7 [0] NCCL INFO Using network IB\n{NCCL_FAILED}")[0]
    assert "NCCL_DEBUG" not in found.fix and "network IB" in found.seen


def test_a_card_that_nccl_does_without_is_no_fault():
    assert explain_text("NCCL WARN Call to ibv_open_device failed\nNCCL INFO Using network IB\n") == []


def test_no_device_or_network_is_named_that_the_log_does_not_name():
    assert "mlx5" not in explain_text("NCCL WARN Call to ibv_modify_qp failed")[0].fix
    assert "(NET)" not in explain_text("NCCL WARN Failed to initialize any NET plugin")[0].cause


@pytest.mark.parametrize(
    ("log", "wanted", "unwanted"),
    [
        ("api:failed (exitcode: -7) local_rank: 0", "/dev/shm", "CUDA"),
        ("[n1:7661] Signal: Segmentation fault (11)", "doctor", "/dev/shm"),
        ("Launching horovod task function was not successful:", "horovodrun --verbose", "plm_base"),
        (
            "RuntimeError: Horovod can't reduce gradients inside a function that XLA compiles.",
            "xla_function",
            "compile()",
        ),
        ("0: OSError: [Errno 39] Directory not empty: 'backup'", "BackupAndRestore", "barrier"),  # TensorFlow has none
        ("0: zipfile.BadZipFile: File is not a zip file", "broadcast_object", "barrier"),
        ("Horovod's ranks are deadlocked: rank 0 waits in allreduce", "MetricAverageCallback", "tape"),
        ("slurmstepd: error: execve(): pyhton: No such file or directory", "spelling", "remote shell"),
    ],
)
def test_advice_suits_the_message(log, wanted, unwanted):
    (found,) = explain_text(log)
    assert wanted in found.fix and unwanted not in found.cause + found.fix


def test_horovodruns_missing_python_is_not_also_blamed_on_mpi():
    log = "Launching horovod task function was not successful:\npython: Error while finding module specification for "
    assert len(explain_text(f"{log}'horovod.runner.task_fn'")) == 1


def test_a_step_with_no_slingshot_network_comes_before_its_consequences():
    log = "NCCL WARN NET/OFI Couldn't open a fabric access domain. RC: -38, ERROR: Function not implemented\n"
    found = explain_text(f"NCCL WARN Failed to initialize any NET plugin\n{log}{NCCL_FAILED}")[0]
    assert "--network=single_node_vni" in found.fix.splitlines()[0]


@pytest.mark.parametrize(
    ("log", "script", "job", "seen", "cure"),
    [
        (NO_SUCH_GPU, "srun python a.py", {"gpus": 0, "partition": "cpu"}, "no GPU", "node=4 --partition=gpu"),
        (NO_SUCH_GPU, "srun python a.py", {"gpus": 4}, "4 GPUs for 8 ranks", "--ntasks-per-node=2"),
        (NO_SUCH_GPU, "#SBATCH --gpus-per-task=1\nsrun python a.py", {}, "--gpus-per-task", "--gpu-bind=none"),
        (NCCL_FAILED, "export NCCL_SOCKET_IFNAME=lo  # why", {}, "IFNAME=lo", "unset NCCL_SOCKET_IFNAME"),
        (NCCL_FAILED, "export NCCL_DEBUG=INFO NCCL_DEBUG_FILE=n.%h", {}, "NCCL_DEBUG=INFO", "NCCL_DEBUG_FILE"),
        (REFUSED, "#SBATCH --gres=gpu:a100:4", {"partition": "cpu"}, "4 GPUs a node, and cpu has 0", "--partition=gpu"),
        (REFUSED, "#SBATCH --gpus-per-node 4 --cpus-per-gpu=16", {}, "64 CPUs a node, and gpu has 32", "less"),
        ("srun: error: Task launch for StepId=7.0 failed on node n2: x", "", {}, "Prolog error", "--exclude=n2"),
        ("srun: error: Task launch for StepId=7.0 failed on node n1: x", "", {}, "in service", "--nodelist=n1"),
    ],
)
def test_a_look_at_the_job_says_what_it_saw_and_gives_that_cure(log, script, job, seen, cure, look):
    found = look(log, script, **job)
    assert seen in found.seen and cure in found.fix.splitlines()[0]


def test_a_pbs_jobs_script_is_the_one_that_qsub_was_given(monkeypatch, tmp_path):
    (tmp_path / "job.sh").write_text("#!/bin/bash\nexport NCCL_SOCKET_IFNAME=lo\n")
    answer = pbs_job(job_state="F", Submit_arguments="-l select=2 job.sh", Variable_List=f"PBS_O_WORKDIR={tmp_path}")
    monkeypatch.setenv("PATH", stand_in_commands(tmp_path / "bin", {"qstat": answer}))
    scan = Scan()
    scan.read(io.BytesIO(NCCL_FAILED.encode()))
    (job,) = scheduler_named("pbs").read_jobs("7")
    assert "unset NCCL_SOCKET_IFNAME" in explain(scan, Facts(job)).findings[0].fix


@pytest.mark.parametrize(("kind", "is_advised"), [("slurm", True), ("pbs", False)])
def test_the_script_is_asked_for_only_where_its_request_can_be_read(kind, is_advised, monkeypatch):
    monkeypatch.setattr(type(scheduler_named(kind)), "availability", lambda _: Availability(Survey(QUEUES)))
    monkeypatch.setattr(Facts, "scheduler", scheduler_named(kind))
    scan = Scan()
    scan.read(io.BytesIO(REFUSED.encode() if is_advised else b"qsub: Job exceeds queue resource limits\n"))
    (found,) = explain(scan, Facts()).findings
    assert "4 GPUs a node" in found.seen
    assert ("job.sh" in found.fix) == is_advised


def test_what_the_job_has_tried_is_not_advised(look):
    assert "NCCL_IB_DISABLE" in look(NCCL_FAILED, "srun python a.py").fix
    assert "NCCL_IB_DISABLE" not in look(NCCL_FAILED, "NCCL_IB_DISABLE=1 srun python a.py").fix


@pytest.mark.parametrize(
    ("launch", "cure"),
    [
        ("srun", "srun --mpi=pmi2 ..."),
        ("I_MPI_PMI_LIBRARY=/l/libpmi2.so srun --mpi=pmi2", "own launcher"),
        ("export I_MPI_PMI_LIBRARY=/l/libpmi2.so; mpirun -n 8", "unset I_MPI_PMI_LIBRARY"),
    ],
)
def test_intel_mpis_one_message_has_three_cures(launch, cure, look, publish, default_build):
    build = publish(mpi=default_build.plan.mpi.model_copy(update={"family": "intelmpi", "version": "2021.9"}))
    found = look(NO_PMI, f". {build.activate}\n{launch} python a.py")
    assert "Intel MPI 2021.9" in found.seen and cure in found.fix.splitlines()[0]


def test_a_slurm_without_pmix_leaves_open_mpi_its_own_launcher(look, publish):
    found = look(NO_PMI, "srun python a.py", loaded=publish().folder)
    assert "loaded here" in found.seen and "srun" not in found.fix and found.fix.endswith("/mpirun ...")


def test_no_program_is_run_from_a_build_that_someone_elses_job_names(look, publish, default_build, tmp_path):
    program = write_program(tmp_path / "bin" / "ompi_info", f"touch {tmp_path}/ran")
    build = publish(mpi=default_build.plan.mpi.model_copy(update={"wrapper": program, "version": "4.1"}))
    assert look(NO_PMI, f". {build.activate}").seen and not (tmp_path / "ran").exists()
    assert look(NO_PMI, loaded=build.folder).seen and (tmp_path / "ran").exists()


def test_a_removed_build_is_not_blamed_on_the_workers_python(look, publish, prefix):
    build, lacks = publish(), "0: ModuleNotFoundError: No module named 'horovod'\n"
    scripts = [f". {build.activate}", f"module use {prefix.modulepath}\nmodule load {build.build}"]
    assert ["removed" in look(lacks, script).cause for script in scripts] == [False, False]
    shutil.rmtree(build.folder)
    assert ["has been removed" in look(lacks, script).cause for script in scripts] == [True, True]
    in_the_log = f"slurmstepd: error: execve(): {build.folder}/env/bin/python: No such file or directory"
    assert "has been removed" in explain_text(in_the_log)[0].cause


def test_an_mpi_that_has_changed_under_the_build_is_named(look, publish, default_build):
    log = "ImportError: mpi_lib_v2.so: undefined symbol: ompi_mpi_comm_world"
    assert "module load mpich/4" in look(log, "module load gcc mpich/4", loaded=publish().folder).fix
    changed = publish(mpi=default_build.plan.mpi.model_copy(update={"sha256": "0" * 64}))
    assert "has changed" in look(log, loaded=changed.folder).cause


def test_a_cpu_build_is_not_told_to_turn_on_mpis_cuda_support(look, publish):
    found = look("[n1:2773] Read -1, expected 67108864, errno = 14", loaded=publish().folder)
    assert "--gpu none" in found.seen and "CUDA" not in found.fix
