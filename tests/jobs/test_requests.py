"""What `hvdkit job` asks for, and which PMI it takes, on sites that the test cluster can't be."""

import re

import pytest

from hvdkit.jobs.launch import as_shell_line
from hvdkit.jobs.script import AS_RANK
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import scheduler_of
from hvdkit.site.schedulers.table import rows
from support.commands import hvdkit, run
from support.machine import write_program
from support.schedulers import slurm_answers, slurm_node, stand_in_commands

GPU_NODES = slurm_answers("p*|64|gpu:4\n", slurm_node("p", 2, 32, 64, 262144, "Gres=gpu:4"))


@pytest.fixture
def job(plan, publish, prefix, tmp_path):
    def job(partition="", answers=None, scheduler='kind = "slurm"', family="openmpi", env=None, check=True):
        mpi = plan.mpi.model_copy(update={"name": family, "family": family, "wrapper": tmp_path / "mpi" / "mpicxx"})
        build = publish(mpi=mpi).build
        entry = "" if partition is None else f"[partition.p]\n{partition}"
        (tmp_path / "site.toml").write_text(f"[scheduler]\n{scheduler}\n{entry}")
        words = [build, "--site", tmp_path / "site.toml", "--prefix", prefix.path, "--nodes", 2, "--", "true"]
        path = stand_in_commands(tmp_path / "bin", answers or {})
        return hvdkit("job", *words, env={"PATH": path, **(env or {})}, check=check)

    return job


def options(done, *about):
    lines = [line.split(" ", 1)[1] for line in done.stdout.splitlines() if line.startswith(("#SBATCH", "#PBS"))]
    return [line for line in lines if any(word in line for word in about)]


def launch(done):
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("partition", "answers", "expected"),
    [
        ("cores_per_node = 64", GPU_NODES, ["--mem=262144M"]),
        ("cores_per_node = 16", GPU_NODES, ["--mem=65536M"]),
        (None, GPU_NODES, ["--mem=262144M"]),
        ('memory_per_node = "0.5 TiB"', GPU_NODES, ["--mem=524288M"]),
        ('memory_per_node = "None"', GPU_NODES, []),
        ('scheduler_options = "--mem-per-cpu 2G"', GPU_NODES, ["--mem-per-cpu 2G"]),
        ('scheduler_options = "--mem-bind=local"', GPU_NODES, ["--mem=262144M", "--mem-bind=local"]),
        ('scheduler_options = "-p elsewhere"', GPU_NODES, ["--mem=0"]),
        ("", slurm_answers("p*|8|(null)\n", slurm_node("p", 1, 8, 8, 1)), []),
        ("", None, ["--mem=0"]),
    ],
)
def test_jobs_ask_for_the_memory_that_goes_with_their_cores(job, partition, answers, expected):
    assert options(job(partition, answers), "--mem") == expected


def test_hardware_threads_are_left_idle_only_where_the_site_counts_cores(job):
    answers = slurm_answers("p*|128|(null)\n", slurm_node("p", 1, 64, 128, 1, "CPUEfctv=112"))
    whole_cores = ["--cpus-per-task=56", "--threads-per-core=1"]
    assert options(job("cores_per_node = 56\nthreads_per_core = 2", answers), "-per-task", "thread") == whole_cores
    assert options(job("cores_per_node = 128", answers), "-per-task", "thread") == whole_cores
    assert options(job("cores_per_node = 112", answers), "-per-task", "thread") == ["--cpus-per-task=112"]


@pytest.mark.parametrize(
    ("scheduler", "partition", "expected"),
    [
        ("", "", ["--gres=gpu:4"]),
        ("", 'gpu_request = "none"', []),
        ("gpu_request = false", "", []),
        ('gpu_request = "none"', 'gpu_request = "-C gpu --gpus-per-node={gpus}"', ["-C gpu", "--gpus-per-node=4"]),
        ("", 'scheduler_options = "--gres=gpu:a100:4"', ["--gres=gpu:a100:4"]),
        ("", 'scheduler_options = "--gres nvme:100"', ["--gres=gpu:4,nvme:100"]),
    ],
)
def test_a_site_can_leave_out_or_respell_the_gpu_request(job, scheduler, partition, expected):
    done = job(f"gpus_per_node = 4\n{partition}", GPU_NODES, f'kind = "slurm"\n{scheduler}')
    assert options(done, "gpu", "gres") == expected
    assert "--ntasks-per-node=4" in launch(done)


def test_under_pbs_the_gpus_and_the_memory_are_part_of_the_chunk(job):
    partition = 'gpus_per_node = 2\nmemory_per_node = "2gb"\ngpu_request = "ngpus={gpus}:gpu_type=a100"'
    done = job(partition, scheduler='kind = "PBS Pro"')
    assert options(done, "select") == ["-l select=2:mpiprocs=2:ncpus=2:ngpus=2:gpu_type=a100:mem=2048mb"]


def test_a_gpu_request_that_slurm_will_refuse_is_warned_of(job):
    assert 'gpu_request = "none"' in job("gpus_per_node = 3", slurm_answers("p*|8|(null)\n")).stderr


def test_with_no_site_file_the_partition_is_the_one_that_sbatch_would_take(job):
    answers = slurm_answers("a*|8|(null)\nb|4|(null)\n")
    assert options(job(None, answers, scheduler=""), "--partition") == ["--partition=a"]
    assert options(job(None, answers, scheduler="", env={"SBATCH_PARTITION": "b"}), "--partition") == ["--partition=b"]


@pytest.mark.parametrize(
    ("family", "listing", "pmi"),
    [
        ("openmpi", "MPI plugin types are...\n\tpmix\nspecific pmix plugin versions available: pmix_v4\n", "pmix"),
        (
            "openmpi",
            "MPI plugin types are...\n\tpmi2\nspecific pmix plugin versions available: pmix_v3,pmix_v5",
            "pmix_v5",
        ),
        ("openmpi", "srun: MPI types are...\nsrun: none\nsrun: pmix_v3\nsrun: pmi2\n", "pmix_v3"),
        ("intelmpi", "MPI plugin types are...\n\tnone\n\tpmix\n", "pmix"),
        ("cray-mpich", "MPI plugin types are...\n\tnone\n\tpmi2\n", "pmi2"),
        ("openmpi", "srun: fatal: Could not establish a configuration source\n", "pmix"),
    ],
)
def test_the_pmi_is_one_that_slurm_has(job, family, listing, pmi):
    assert launch(job("", {"srun --mpi=list": listing}, family=family)).startswith(f"srun --mpi={pmi} ")


def test_with_no_pmi_in_common_the_mpi_needs_its_own_launcher_or_the_sites_word(job, tmp_path):
    answers = slurm_answers("", pmis="pmi2")
    refused = job("", answers, check=False)
    assert (refused.returncode, "shows only none, pmi2" in refused.stderr) == (2, True)
    assert launch(job('pmi = "pmi2"', answers)).startswith("srun --mpi=pmi2 ")
    assert "shows only" in job('pmi = "pmix_v9"', answers).stderr
    mpirun = write_program(tmp_path / "mpi" / "mpirun", "")
    assert launch(job("", answers)).startswith(f"{mpirun} ")


def test_intel_mpi_is_told_of_slurms_pmi2_library_but_not_of_pmixs(job, tmp_path):
    library = tmp_path / "lib64" / "libpmi2.so.0"
    library.parent.mkdir()
    library.write_text("PMI2_Init")
    assert f"I_MPI_PMI_LIBRARY:-{library}" in job("", GPU_NODES, family="intelmpi").stdout
    assert "I_MPI_PMI_LIBRARY" not in job("", GPU_NODES).stdout
    assert str(library) not in job('env.I_MPI_PMI_LIBRARY = "/theirs"', GPU_NODES, family="intelmpi").stdout
    library.write_text("PMI2_Init PMIx_Init")
    assert "I_MPI_PMI_LIBRARY" not in job("", GPU_NODES, family="intelmpi").stdout


def test_a_launcher_expands_variables_and_nothing_else(tmp_path):
    program = write_program(tmp_path / "$HOSTS" / "launch", 'printf "%s|" "$@"')
    line = as_shell_line([str(program), "$HOSTS", "--file=${HOSTS}.txt", "$(id) `id` ${HOSTS:-x} $1 *", ""])
    assert run("bash", "-c", line, env={"HOSTS": "a b"}).stdout == "a b|--file=a b.txt|$(id) `id` ${HOSTS:-x} $1 *||"


def test_inside_an_allocation_the_partition_is_that_of_its_queue(job, tmp_path):
    (tmp_path / "hosts").write_text("a\na\nb\nb\n")
    env = {"LSB_JOBID": 7, "LSB_DJOB_HOSTFILE": tmp_path / "hosts", "LSB_QUEUE": "wide"}
    done = job('[partition.q]\nqueue = "wide"\nranks_per_node = 2', scheduler='kind = "lsf"', env=env)
    assert not options(done, "")
    assert '--hostfile "$LSB_DJOB_HOSTFILE"' in launch(done)
    assert launch(done).endswith(f" -n 4 {AS_RANK} true")


def test_flux_starts_the_ranks_itself(job):
    done = job("gpus_per_node = 4", scheduler='kind = "flux"')
    assert launch(done) == f"flux run --nodes=2 --tasks-per-node=4 --exclusive --label-io {AS_RANK} true"


def test_a_new_scheduler_is_a_row_of_the_table(job, monkeypatch):
    row = {
        "name": "oar",
        "title": "OAR",
        "version": {"command": ["oarsub", "--version"], "pattern": "^OAR version"},
        "job_variable": "OAR_JOB_ID",
        "hosts_file": "OAR_NODEFILE",
        "allocation": {"example": "oarsub -I -l nodes=2", "hosts": "OAR_NODEFILE"},
        "reframe": "oar",
    }
    monkeypatch.setitem(rows(), "oar", row)
    for scheduler in ('kind = "OAR"', ""):
        done = job(answers={"oarsub": "OAR version : 2.5.9\n"}, scheduler=scheduler)
        assert '--hostfile "$OAR_NODEFILE"' in launch(done)


@pytest.mark.parametrize(
    ("named", "detect", "found"),
    [(None, True, "slurm"), (None, False, "local"), ("local", True, "local"), ("pbs", True, "pbs")],
)
def test_a_scheduler_is_detected_only_if_the_site_file_names_none(tmp_path, monkeypatch, named, detect, found):
    monkeypatch.setenv("PATH", stand_in_commands(tmp_path, GPU_NODES))
    site = Site(scheduler={"kind": named} if named else {"account": "physics"})
    assert scheduler_of(site, detect).name == found


SLURM_OF_EIGHT = slurm_answers(
    "p*|64|gpu:4\nsmall|64|gpu:4\n",
    partitions="PartitionName=p MaxNodes=UNLIMITED MaxTime=1-00:00:00 TotalNodes=8\n"
    "PartitionName=small MaxNodes=2 MaxTime=UNLIMITED TotalNodes=8\n",
)
PBS_OF_TWO = {
    "qstat -Qf": "Queue: p\n    enabled = True\n    started = True\n    resources_max.walltime = 24:00:00\n",
    "pbsnodes": "".join(
        f"n{n}\n     resources_available.ncpus = 8\n     resources_available.ngpus = 4\n\n" for n in "12"
    ),
}


@pytest.mark.parametrize(
    ("kind", "partition", "flags", "warned"),
    [
        ("slurm", "[partition.p]", "--nodes=8 --gpus-per-node=4 --time=24h", []),
        ("slurm", "[partition.p]", "--nodes=9 --gpus-per-node=5 --time=25h", ["8 nodes", "4 GPUs", "1440 minutes"]),
        ("slurm", "", "--nodes=9", ["8 nodes"]),
        ("slurm", "[partition.p]\ngpus_per_node = 8", "", ["4 GPUs"]),
        ("slurm", "[partition.small]", "--nodes=3 --time=100h", ["2 nodes"]),
        ("slurm", "[partition.small]", "--nodes=3 --directive=--partition=p", []),
        ("pbs", "[partition.p]", "--nodes=2 --gpus-per-node=4", []),
        ("pbs", "[partition.p]", "--nodes=3 --gpus-per-node=5 --time=25h", ["2 nodes", "4 GPUs", "1440 minutes"]),
    ],
)
def test_a_job_that_is_too_large_for_its_partition_gets_a_warning(publish, prefix, kind, partition, flags, warned):
    publish()
    (prefix.path / "site.toml").write_text(f"[scheduler]\nkind = '{kind}'\n{partition}")
    path = stand_in_commands(prefix.path / "commands", SLURM_OF_EIGHT if kind == "slurm" else PBS_OF_TWO)
    done = hvdkit("job", "--prefix", prefix.path, *flags.split(), "--", "true", env={"PATH": path})
    assert re.findall(r"at most (\d+ \w+)", done.stderr) == warned
