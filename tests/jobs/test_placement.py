"""Where the ranks of a job script run, under the MPIs' real launchers on hwloc's synthetic topologies.

The kernel can't bind to cores that it doesn't have, so `lscpu` and `taskset` are stand-ins for the same topology.
"""

import os
from pathlib import Path

import pytest

from support.commands import hvdkit, run
from support.machine import write_program

LAUNCHERS = {"openmpi4": ("openmpi", None), "openmpi5": ("openmpi", "openmpi 5.*"), "mpich": ("mpich", "mpich")}
TASKSET = """
[ "$LC_ALL" = C ] && colon=": " || colon="\N{FULLWIDTH COLON}"  # as in Chinese
[ "$1" != -cp ] || exec echo "pid $2's current affinity list$colon$ALLOWED"
export CPUS=$2; shift 2; exec "$@"
"""
SAY = 'echo "${OMPI_COMM_WORLD_RANK:-$PMI_RANK} ${%s-none}" > "said.$$"'


@pytest.fixture
def ranks_see(request, plan, publish, prefix, tmp_path, from_conda_forge):
    """Runs a PBS job's script, and returns each rank's value of a variable."""

    def ranks_see(variable, launcher, partition, hosts, *words, env):
        family, spec = LAUNCHERS[launcher]
        programs = from_conda_forge(launcher, spec) / "bin" if spec else Path("/usr/bin")
        module = publish(mpi=plan.mpi.model_copy(update={"family": family, "wrapper": programs / "mpicxx"})).module
        (tmp_path / "site.toml").write_text(f'scheduler.kind = "pbs"\n[partition.p]\n{partition}')
        (tmp_path / "hosts").write_text("".join(f"{host}\n" for host in hosts))
        words = [module, "--prefix", prefix.path, "--site", tmp_path / "site.toml", "--nodes", len({*hosts}), *words]
        script = write_program(tmp_path / "job", "")
        script.write_text(hvdkit("job", *words, "--", "sh", "-c", SAY % variable).stdout)
        env |= {"PBS_O_WORKDIR": tmp_path, "PBS_NODEFILE": tmp_path / "hosts", "HYDRA_LAUNCHER": "ssh"}
        run(script, env=env | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}, timeout=120)
        return [said.split()[1] for said in sorted(path.read_text() for path in tmp_path.glob("said.*"))]

    return ranks_see


@pytest.fixture
def cores_of_ranks(ranks_see, tmp_path):
    """On 2 sockets of 32 cores with 2 threads. The cores are numbered by socket, however Linux numbers the CPUs."""

    def cores_of_ranks(launcher, partition, ranks, *words, allowed="0-127", alternating=False):
        def core_of(cpu):
            return cpu % 2 * 32 + cpu % 64 // 2 if alternating else cpu % 64

        rows = [f"{core_of(cpu) // 32},{core_of(cpu) // 32},{cpu % 64},{cpu}" for cpu in range(128)]
        write_program(tmp_path / "bin/lscpu", f"printf '%s\\n' '# Socket,Node,Core,CPU' {' '.join(rows)}")
        write_program(tmp_path / "bin/taskset", TASKSET)
        env = {"HWLOC_SYNTHETIC": "package:2 core:32 pu:2", "HWLOC_THISSYSTEM": 1, "ALLOWED": allowed}
        lists = ranks_see("CPUS", launcher, partition, ["localhost"] * ranks, *words, env=env)
        return [sorted({core_of(int(cpu)) for cpu in cpus.split(",")}) if cpus != "none" else None for cpus in lists]

    return cores_of_ranks


def blocks(size, *starts):
    return [list(range(start, start + size)) for start in starts]


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize(
    ("partition", "expected"),
    [
        ("cores_per_node = 64", blocks(64, 0)),
        ("cores_per_node = 64\ngpus_per_node = 3", blocks(21, 0, 21, 42)),
        ("cores_per_node = 128\ngpus_per_node = 4", blocks(16, 0, 16, 32, 48)),
    ],
    ids=["one rank on both sockets", "an odd number of ranks", "PBS counts threads"],
)
def test_each_rank_has_its_own_share_of_the_real_cores(cores_of_ranks, launcher, partition, expected):
    assert cores_of_ranks(launcher, partition, len(expected)) == expected


@pytest.mark.parametrize(
    ("partition", "words", "node", "expected"),
    [
        ("cores_per_node = 64", [], {"alternating": True}, blocks(16, 0, 16, 32, 48)),
        ("cores_per_node = 60", [], {}, blocks(15, 0, 16, 32, 48)),
        ("cores_per_node = 64", ["--gpus-per-node=2"], {}, [None] * 2),
        ("cores_per_node = 64", ["--gpus-per-node=2"], {"allowed": "32-63,96-127"}, blocks(16, 32, 48)),
        ("cores_per_node = 4", [], {"allowed": "5,7,69,71"}, blocks(1, 5, 5, 7, 7)),
        ("cores_per_node = 4", [], {"allowed": "5"}, [None] * 4),
        ("", [], {}, [None] * 4),
        ('cores_per_node = 64\nlauncher_options = "--bind-to none"', [], {}, [None] * 4),
    ],
    ids=[
        *("CPUs alternate between sockets", "some cores are kept back", "another job may have the rest", "a cpuset"),
        *("fewer cores than ranks", "fewer CPUs than ranks", "cores unknown", "the site binds"),
    ],
)
def test_the_share_follows_what_the_job_has_of_the_node(cores_of_ranks, partition, words, node, expected):
    assert cores_of_ranks("openmpi4", f"gpus_per_node = 4\n{partition}", len(expected), *words, **node) == expected


@pytest.mark.parametrize("missing", ["lscpu", "taskset"])
def test_a_rank_that_cant_bind_itself_keeps_its_threads_to_its_share(ranks_see, tmp_path, missing):
    write_program(tmp_path / "bin" / missing, "exit 127")
    assert ranks_see("OMP_NUM_THREADS", "openmpi4", "cores_per_node = 3", ["localhost"], env={}) == ["3"]


def test_ranks_that_are_not_told_their_number_dont_all_take_the_first_cores(cores_of_ranks, tmp_path):
    partition = 'cores_per_node = 64\nranks_per_node = 2\nlauncher_options = "-n {ranks} hide"'
    write_program(tmp_path / "bin/hide", 'shift 2; unset OMPI_COMM_WORLD_LOCAL_RANK; exec "$@"')
    assert cores_of_ranks("openmpi4", partition, 2) == [None] * 2


def test_the_real_lscpu_and_taskset_bind_a_rank(ranks_see, tmp_path):
    write_program(
        tmp_path / "bin/sh", 'export CPUS=$(grep Cpus_allowed_list /proc/$$/status | cut -f2); exec /bin/sh "$@"'
    )
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = {Path(siblings.format(cpu)).read_text().strip() for cpu in os.sched_getaffinity(0)}
    partition = f"cores_per_node = {len(cores)}\nranks_per_node = {len(cores)}"
    assert set(ranks_see("CPUS", "openmpi4", partition, ["localhost"] * len(cores), env={})) == cores


@pytest.mark.parametrize(
    ("first", "there", "site", "expected"),
    [
        ("GPU-a", "GPU-b", "", ["GPU-a", "GPU-b"]),
        ("2", "3", "", ["2", "3"]),
        ("GPU-a", None, "", ["GPU-a", "none"]),
        ("1,0", None, "", ["1,0", "1,0"]),
        ("GPU-a", "GPU-b", 'env.CUDA_VISIBLE_DEVICES = "1"', ["1", "1"]),
    ],
    ids=["PBS's hook", "LSF", "by ssh", "the user's order", "the site's choice"],
)
def test_under_hydra_each_node_keeps_its_own_gpus(ranks_see, tmp_path, first, there, site, expected):
    """The stand-in for ssh starts Hydra's daemon as a scheduler would on another node."""
    variable = f"CUDA_VISIBLE_DEVICES={there}" if there else "-u CUDA_VISIBLE_DEVICES"
    remote = f'env {variable} unshare --map-root-user --uts sh -c "hostname second; $*"'
    write_program(tmp_path / "bin/ssh", f'while [ "$1" != 127.0.0.2 ]; do shift; done; shift; exec {remote}')
    env = {"CUDA_VISIBLE_DEVICES": first, "HYDRA_LAUNCHER_EXEC": tmp_path / "bin/ssh"}
    partition = f'gpus_per_node = 1\nlauncher_options = "-localhost 127.0.0.1"\n{site}'
    assert ranks_see("CUDA_VISIBLE_DEVICES", "mpich", partition, ["127.0.0.1", "127.0.0.2"], env=env) == expected
