"""What torch.distributed reads, in scripts of `hvdkit job` whose ranks are shell scripts."""

import contextlib
import json
import socket
import subprocess

import pytest

from hvdkit.errors import InputError
from hvdkit.jobs.rank_command import rank_command
from support.commands import AS_ROOT, hvdkit, run
from support.machine import write_program
from support.waiting import wait_for

SHOW = (
    'echo "$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR $MASTER_PORT $TORCHELASTIC_RUN_ID"'
)
STALE = {"RANK": 7, "LOCAL_RANK": 7, "WORLD_SIZE": 9, "MASTER_ADDR": "127.0.0.9", "MASTER_PORT": 29500}


def is_free(address):
    with socket.socket() as other, contextlib.suppress(OSError):
        other.bind(address)
        return True
    return False


@pytest.fixture
def script(publish, prefix):
    publish()

    def script(*words, site='scheduler.kind = "local"'):
        (prefix.path / "site.toml").write_text(site)
        return hvdkit("job", "--no-label", "--prefix", prefix.path, *words).stdout

    return script


def test_each_rank_gets_its_own_values_and_none_of_an_outer_launch(script, tmp_path):
    write_program(tmp_path / "in-this-folder", SHOW)
    outer = {**STALE, "SLURM_PROCID": 5, "SLURM_LOCALID": 5}
    said = run("bash", input=script("--ranks-per-node=3", "--", "in-this-folder"), env=AS_ROOT | outer, cwd=tmp_path)
    ranks = sorted(line.split() for line in said.stdout.splitlines())
    port = ranks[0][4]
    assert ranks == [[f"{rank}/3", f"{rank}/3", "0", "127.0.0.1", port, port] for rank in range(3)]
    assert port != "29500"


def test_the_port_is_kept_for_rank_0_until_the_job_ends(script, tmp_path):
    text = script("--", "sh", "-c", "echo $MASTER_PORT; read go", site='partition.p.launcher = "env -u {ranks}"')
    (tmp_path / "job.sh").write_text(text)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["bash", tmp_path / "job.sh"], **pipes) as job:
        address = "127.0.0.1", int(job.stdout.readline())
        assert not is_free(address)
        socket.create_server(address).close()  # as PyTorch's store does
        job.communicate(b"\n", timeout=60)
    wait_for(lambda: is_free(address))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("PMI_RANK=3 MPI_LOCALRANKID=1 SLURM_PROCID=1 SLURM_LOCALID=0", "3/4 1/2 1"),
        ("PALS_RANKID=2 PALS_LOCAL_RANKID=0", "2/4 0/2 1"),
        ("SLURM_PROCID=1 SLURM_LOCALID=1", "1/4 1/2 0"),
        ("UNKNOWN=1", "/ / "),
    ],
)
def test_a_sites_own_launcher_may_be_any(script, tmp_path, given, expected):
    write_program(tmp_path / "bin/scontrol", "echo first; echo second")
    site = f'scheduler.kind = "slurm"\npartition.p = {{ranks_per_node = 2, launcher = "env N={{ranks}} {given}"}}'
    text = script("--nodes=2", "--", "sh", "-c", SHOW, site=site)
    assert run("bash", input=text, env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}).stdout.startswith(
        f"{expected} first "
    )


def test_a_users_shell_functions_reach_the_ranks(script):
    text = script("--", "bash", "-c", "module", site='partition.p.launcher = "env -u {ranks}"')
    assert run("bash", input=text, env={"BASH_FUNC_module%%": "() { echo mine; }", "LMOD_CMD": None}).stdout.endswith(
        "mine\n"
    )


def test_under_slurm_the_tasks_of_an_array_have_ports_of_their_own(publish, prefix, cluster, tmp_path):
    publish()
    flags = ["--prefix", prefix.path, "--site", cluster.site, "--nodes=2", "--array=1-2", "--output={index}.log"]
    text = cluster.hvdkit("job", *flags, "--no-label", "--", "sh", "-c", SHOW).stdout
    cluster.run("sbatch", "--wait", input=text, cwd=tmp_path, env={**STALE, "OMPI_COMM_WORLD_RANK": 4})
    logs = [(tmp_path / f"{index}.log").read_text().splitlines() for index in (1, 2)]
    tasks = [sorted(line.split() for line in log if line[0].isdigit()) for log in logs]
    for ranks in tasks:  # with no run's id, Lightning keeps its handling of Slurm's signals
        assert ranks == [[f"{rank}/2", "0/1", str(rank), "node1", ranks[0][4]] for rank in range(2)]
    assert tasks[0][0][4] != tasks[1][0][4]


@pytest.mark.parametrize(
    ("typed", "ranks_run", "size"),
    [
        ("torchrun a.py --nnodes 9", "python -u a.py --nnodes 9", (1, None)),
        ("torchrun --standalone --nproc_per_node=gpu a.py", "python -u a.py", (1, None)),
        ("torchrun --nnodes 3 --nproc-per-node=4 --rdzv_endpoint h:1 -m a.b c", "python -u -m a.b c", (3, 4)),
        ("torchrun --nnode=2 --nproc_per 4 --stand ./a", "python -u ./a", (2, 4)),
        ("torchrun -t3 --node_rank -m a.b", "python -u -m a.b", (1, None)),
        ("env A=1 /v/bin/torchrun --no-python --max-restarts 3 ./a", "env A=1 ./a", (1, None)),
        ("/v/bin/torchrun --some-new-flag a.py", "/v/bin/python -u a.py", (1, None)),
        ("python3 -m torch.distributed.run --nproc_per_node 2 -- a.py", "python3 -u a.py", (1, 2)),
        ("python -m torch.distributed.launch --use-env a.py", "python -u a.py", (1, None)),
        ("accelerate launch --multi_gpu --num_machines 2 --num-processes 8 a.py", "python -u a.py", (2, 4)),
        ("accelerate env", "accelerate env", (1, None)),
        ("python a.py torchrun", "python a.py torchrun", (1, None)),
    ],
)
def test_launchers_give_way_to_the_jobs(typed, ranks_run, size):
    command = rank_command(typed.split())
    assert (" ".join(command.words), command.size(None, None)) == (ranks_run, size)


def test_a_launcher_with_no_python_beside_it_gives_way_to_the_modules(tmp_path):
    assert rank_command([str(write_program(tmp_path / "torchrun", "")), "a.py"]).words[0] == "python"


@pytest.mark.parametrize(
    ("launcher", "added"),
    [
        ("torchrun", ""),
        ("python -m torch.distributed.launch --use_env", ""),
        ("env A=1 python -m torch.distributed.launch", "[--local-rank={}]"),
    ],
)
def test_the_scripts_arguments_arrive_as_typed(script, tmp_path, launcher, added):
    program = write_program(tmp_path / "my show", """printf '%s\\n' "$(printf '[%s]' "$@")" """)
    words = ["a  b", "it's", '"$HOME"', "", "*", "--nnodes=9", "a\\n"]
    text = script("--", *launcher.split(), "--nproc_per_node=2", "--no-python", program, *words)
    said = run("bash", input=text, env=AS_ROOT, cwd=tmp_path).stdout
    assert sorted(said.splitlines()) == [added.format(rank) + "".join(f"[{each}]" for each in words) for rank in (0, 1)]


def test_accelerate_keeps_the_options_that_are_for_the_script():
    command = rank_command(
        ["accelerate", "launch", "--use_fsdp", "--gpu_ids=0,1", "--config_file", "a b", "--machine_rank=1", "a.py"]
    )
    assert command.accelerate == ["accelerate", "launch", "--use_fsdp", "--config_file", "a b"]
    assert command.left_out == ["--gpu_ids"]


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("torchrun --nnodes 2", "no script"),
        ("accelerate launch --num_processes 3 a.py", "2 can't share 3"),
    ],
)
def test_what_cannot_become_a_job_is_refused(typed, why):
    with pytest.raises(InputError, match=why):
        rank_command(typed.split()).size(2, None)


def test_the_jobs_flags_win_with_a_warning(publish, prefix):
    publish()
    flags = ["--json", "--scheduler=slurm", "--nodes=2", "--prefix", prefix.path]
    done = hvdkit("job", *flags, "--", "torchrun", "--nnodes=1", "--nproc-per-node=3", "--tee=3", "a.py")
    assert {"--ntasks=6", "--ntasks-per-node=3"} <= set(json.loads(done.stdout)["launcher"])
    assert "2 × 3 ranks" in done.stderr
    assert "without --tee" in done.stderr
