"""How each MPI is launched alone, under Slurm and under PBS, and what a site can change about it."""

import json
import shlex
import socket
from pathlib import Path

import pytest

from hvdkit.errors import InputError
from hvdkit.jobs.launch import launch_alone, launch_line, with_sizes
from hvdkit.jobs.planning import plan_jobs
from hvdkit.publish.manifest import read_manifest
from hvdkit.site.families import families
from hvdkit.site.model import Overrides, Site
from hvdkit.site.schedulers.find import scheduler_named
from support.commands import hvdkit, run

PBS_SITE = """
[scheduler]
kind = "pbs"
account = "support"

[partition.gpu]
queue = "a100"
cores_per_node = 64
gpus_per_node = 4
env.NCCL_IB_HCA = "mlx5"
scheduler_options = ["-l", "filesystems=home", "mem=200gb"]
"""


@pytest.fixture
def job(plan, publish, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)

    def job(family="openmpi", kind="slurm", site=None, **partition):
        mpi = plan.mpi.model_copy(update={"name": family, "family": family, "wrapper": Path("/absent/bin/mpicxx")})
        described = Site.model_validate({"scheduler": {"kind": kind}, "partition": {"p": partition}} | (site or {}))
        return plan_jobs(described, publish(mpi=mpi, run_env=[]), None)[0]

    return job


LINES = {
    "openmpi": ("pmix", "mpirun --map-by ppr:4:node --bind-to none --hostfile '$PBS_NODEFILE' -x A -n 8"),
    "intelmpi": ("pmi2", "mpirun -ppn 4 -n 8"),
    "cray-mpich": ("cray_shasta", "mpiexec --ppn 4 --cpu-bind none -n 8"),
    **dict.fromkeys(("mvapich", "mvapich2", "mvapich2-gdr", "mpich"), ("pmi2", "mpiexec -ppn 4 -bind-to none -n 8")),
}


def test_an_mpi_with_no_launcher_borrows_none_and_uses_srun_only_inside_a_job(plan, monkeypatch):
    mpi = plan.mpi.model_copy(update={"family": "mvapich2", "why_no_launcher": "it has no mpiexec"})
    assert launch_alone(mpi, Overrides()) == []
    assert launch_alone(mpi, Overrides(launcher="srun -p debug")) == ["srun", "-p", "debug"]
    options = {"pmi": None, "bind": False, "variables": []}
    with pytest.raises(InputError, match="Ranks can't start on this host: it has no mpiexec"):
        launch_line(mpi, scheduler_named("local"), Overrides(), **options)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert launch_line(mpi, scheduler_named("local"), Overrides(), **options) == ["srun", "--mpi=pmi2", "-n", "{ranks}"]


@pytest.mark.parametrize("family", families())
def test_each_mpi_has_its_pmi_and_its_pbs_line(job, family):
    pmi, under_pbs = LINES[family]
    partition = {"cores_per_node": 64, "ranks_per_node": 4, "env": {"A": "1"}}
    assert shlex.join(job(family, "slurm", **partition).launch_command(2)) == (
        f"srun --mpi={pmi} --nodes=2 --ntasks=8 --ntasks-per-node=4 --cpus-per-task=16 --cpu-bind=cores "
        "--kill-on-bad-exit=1 --export=ALL"
    )
    assert shlex.join(job(family, "pbs", **partition).launch_command(2)) == under_pbs


@pytest.mark.parametrize("kind", ["local", "slurm", "pbs"])
@pytest.mark.parametrize("family", families())
def test_no_rank_is_pinned_to_one_core_for_want_of_a_core_count(job, family, kind):
    assert "{cores_per_rank}" not in " ".join(job(family, kind).launcher)


def test_the_most_specific_override_wins_and_options_add_up(job):
    site = {"mpi": {"openmpi": {"pmi": "pmi2", "launcher_options": "--a", "scheduler_options": "--qos=a"}}}
    specific = {"openmpi": {"pmi": "pmix_v4", "launcher_options": "--c", "env": {"X": "3"}}}
    planned = job(site=site, launcher_options="--b", scheduler_options="-C ib", env={"X": "2"}, mpi=specific)
    assert planned.launcher[1] == "--mpi=pmix_v4"
    assert planned.launcher[-3:] == ["--a", "--b", "--c"]
    assert planned.directives == ["--partition=p", "--mem=0", "--distribution=block:block", "--qos=a", "-C ib"]
    assert [(setting.name, setting.value) for setting in planned.variables] == [("X", "3")]


def test_a_site_can_replace_the_launcher(job):
    assert job(launcher="mpirun_rsh -export").launch_command(2) == ["mpirun_rsh", "-export", "-n", "2"]
    sized = job(launcher="go -np {ranks} -N {nodes}", ranks_per_node=3)
    assert sized.launch_command(2) == [
        "go",
        "-np",
        "6",
        "-N",
        "2",
    ]


def test_a_line_break_cant_smuggle_a_command_into_a_job(job):
    with pytest.raises(InputError, match="line break"):
        job(scheduler_options=["--comment=a\nreboot"])


def test_the_pbs_script_of_a_check(verify_words, horovod):
    words = verify_words(horovod, "--nodes", "1,2", "--only", "synthetic,pytorch", "--dry-run", "--json", site=PBS_SITE)
    (script,) = json.loads(hvdkit(*words).stdout)["scripts"]
    run("bash", "-n", script)
    lines = Path(script).read_text().splitlines()
    directives = {line.removeprefix("#PBS ") for line in lines if line.startswith("#PBS ")}
    assert directives >= {"-A support", "-q a100", "-l place=scatter:excl", "-l filesystems=home", "-l walltime=0:30:0"}
    assert "-l select=2:mpiprocs=4:ncpus=64:ngpus=4:mem=200gb" in directives
    launches = [" ".join(shlex.split(line)) for line in lines if line.startswith("launch launch-")]
    for launch, ranks in zip(launches, (4, 8), strict=True):
        assert all(
            part in launch for part in ("ppr:4:node ", "-x NCCL_IB_HCA", f" -n {ranks} ", "$take_place rank 4 16 ")
        )


@pytest.mark.parametrize("install", ["horovod", "mvapich_install", "intel_install"])
def test_the_real_launchers_take_their_pbs_options(request, workspace, install):
    """On this host, with the line for a scheduler that has no launcher or file of hosts."""
    build = request.getfixturevalue(install)
    mpi = read_manifest(build.folder / "manifest.json").plan.mpi
    words = launch_line(mpi, scheduler_named("gridengine"), Overrides(), pmi=None, bind=True, variables=["PATH"])
    words = with_sizes(words, nodes=1, ranks=1, ranks_per_node=1, cores_per_rank=1)
    said = build.run(*words, "sh", "-c", "hostname; command -v python3").stdout.split()
    assert said == [socket.gethostname(), str(build.python.with_name("python3"))]
