"""The back end `horovod` of torch.distributed."""

import json
from collections import Counter
from pathlib import Path

import pytest
from uv import find_uv_bin

from oracle.suite import SHARING_CORES
from support.commands import run
from support.machine import module_env

PROGRAMS = Path(__file__).parent / "programs"
COLLECTIVES = ["python", "-B", PROGRAMS / "backend_collectives.py"]
TRAINING = ["python", "-B", PROGRAMS / "backend_training.py"]
AS_ON_SEVERAL_HOSTS = SHARING_CORES | {"HOROVOD_SHARED_MEMORY": "0"}
GLOO = ["horovodrun", "--gloo", "-np"]
# They expect Gloo's name, or its words for a timeout of zero.
ONLY_FOR_GLOO = {"test_get_backend", "test_ddp_logging_data_cpu", "test_monitored_barrier_gloo_rank_0_timeout"}
matrix = pytest.mark.matrix


def reports_in(done):
    return [json.loads(line[line.index("{") :]) for line in done.stdout.splitlines() if line.endswith("}")]


def assert_all_right(done, ranks, transport=None):
    found = [(report["wrong"], report.get("transport")) for report in reports_in(done)]
    assert found == [([], transport)] * ranks, done.stdout + done.stderr


def test_pytorch_imports_beside_a_users_own_horovod_py(horovod, tmp_path):
    (tmp_path / "horovod.py").write_text("raise SystemExit('it was imported')")
    (tmp_path / "train.py").write_text("import torch; print(torch.ones(2).sum().item())")
    assert horovod.run("python", tmp_path / "train.py").stdout == "2.0\n"


@pytest.mark.parametrize("ranks", [3, pytest.param(2, marks=matrix), pytest.param(6, marks=matrix)])
def test_every_call_through_shared_memory(horovod, only_loopback, ranks):
    done = horovod.run(*only_loopback, *horovod.launcher, "-n", ranks, *COLLECTIVES, env=SHARING_CORES)
    assert_all_right(done, ranks, "shared memory")


@pytest.mark.parametrize("ranks", [2, pytest.param(5, marks=matrix)])
def test_every_call_through_mpi(horovod, only_loopback, ranks):
    done = horovod.run(*only_loopback, *horovod.launcher, "-n", ranks, *COLLECTIVES, env=AS_ON_SEVERAL_HOSTS)
    assert_all_right(done, ranks, "MPI")


@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=matrix)])
def test_every_call_in_a_job_that_gloo_launched(horovod, only_loopback, ranks):
    assert_all_right(horovod.run(*only_loopback, *GLOO, ranks, *COLLECTIVES, env=AS_ON_SEVERAL_HOSTS), ranks, "sockets")


@matrix
def test_every_call_on_two_nodes_with_no_variable_set(horovod, cluster):
    assert_all_right(cluster.run(*horovod.command("srun", "--mpi=pmix", "--nodes=2", *COLLECTIVES)), 2, "MPI")


@matrix
def test_tasks_that_mpi_has_not_connected_do_not_train_alone(horovod, cluster):
    program = "import horovod.torch, torch; torch.distributed.init_process_group('horovod'); print('alone')"
    words = ["srun", "--mpi=none", "--nodes=2", "env", "HOROVOD_CONTROLLER=gloo", "HOROVOD_CPU_OPERATIONS=gloo"]
    done = cluster.run(*horovod.command(*words, "python", "-c", program), check=False)
    assert done.stdout == "" and "each of the 2 processes" in done.stderr


@matrix
@pytest.mark.parametrize("mpi", ["intelmpi", "mvapich"])
def test_other_mpis(request, shared_install, only_loopback, tmp_path, mpi):
    stack = tmp_path / "pytorch.yml"
    stack.write_text("channels: [conda-forge, nodefaults]\ndependencies: [python=3.13, pytorch-cpu=2.14, numpy]\n")
    if mpi == "intelmpi":
        site = request.getfixturevalue("oneapi")
        env = module_env("lmod", site / "modules")
        build = shared_install("intel-pytorch", stack, "--site", site / "site.toml", env=env)
    else:
        build = shared_install("mvapich-pytorch", stack, "--mpi", mpi)
    launch = [*only_loopback, *build.launcher, "-n"]
    assert_all_right(build.run(*launch, 3, *COLLECTIVES, env=AS_ON_SEVERAL_HOSTS), 3, "MPI")
    assert_all_right(build.run(*launch, 2, *TRAINING, tmp_path, env=AS_ON_SEVERAL_HOSTS), 2)


@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=matrix)])
def test_training_gives_one_processs_weights(horovod, only_loopback, tmp_path, ranks):
    done = horovod.run(*only_loopback, *horovod.launcher, "-n", ranks, *TRAINING, tmp_path, env=SHARING_CORES)
    assert_all_right(done, ranks)


@pytest.mark.parametrize(
    ("ranks", "env"), [(2, SHARING_CORES), pytest.param(3, AS_ON_SEVERAL_HOSTS, marks=matrix)], ids=["one-host", "mpi"]
)
def test_ranks_that_wait_in_calls_that_cannot_meet_all_raise(horovod, only_loopback, ranks, env):
    program = ["python", "-B", PROGRAMS / "backend_deadlocks.py"]
    done = horovod.run(*only_loopback, *horovod.launcher, "-n", ranks, *program, env=env)
    last_waits_in = {"different_groups": "barrier", "a_message_and_a_collective": "recv", "a_backward_pass": "barrier"}
    reports = reports_in(done)
    assert [set(each) for each in reports] == [set(last_waits_in)] * ranks
    for case, call in last_waits_in.items():
        errors = [each[case] for each in reports]
        assert any(f"rank {ranks - 1} waits in {call}" in each for each in errors), errors
        assert not any("timed out" in each for each in errors), errors


def test_import_torch_starts_nothing_and_leaves_other_back_ends_alone(horovod, only_loopback):
    program = """if True:
        import json, sys, threading, torch, torch.distributed as dist
        seen = {"threads": threading.active_count(), "loaded": "horovod.torch" in sys.modules}
        seen["mpi"] = "libmpi" in open("/proc/self/maps").read()
        dist.init_process_group("cpu:gloo", store=dist.HashStore(), rank=0, world_size=1)
        print(json.dumps(seen | {"name": dist.group.WORLD.name()}))"""
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    done = horovod.run(*only_loopback, "python", "-B", "-c", program, env=env)
    alone = horovod.run(*only_loopback, "python", "-B", "-c", program, env=env | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"})
    assert reports_in(done) == reports_in(alone) and not reports_in(done)[0]["loaded"]


def ending(horovod, launch, how, env):
    return horovod.run(*launch, PROGRAMS / "backend_endings.py", how, env=env, check=False, timeout=120)


def test_a_rank_that_exits_fails_the_collective_that_the_status_lists(horovod, only_loopback):
    launch = [*only_loopback, *horovod.launcher, "-n", 2, "python", "-B"]
    done = ending(horovod, launch, "exits", AS_ON_SEVERAL_HOSTS)
    child, status, end = reports_in(done)
    assert "forked" in child["forked"]
    assert (status["rank"], status["size"]) == (0, 2)
    listed = [(each["kind"], each["name"], each["started"]) for each in status["unfinished"]]
    assert listed == [("all_reduce", "#2 of the default group", False)]
    assert "all_reduce(SUM) of 3 Float" in end["error"] and "rank 1 has left" in end["error"]
    assert done.returncode == 0  # so both have ended MPI


@matrix
def test_a_rank_that_raises_ends_the_job(horovod, only_loopback):
    done = ending(horovod, [*only_loopback, *horovod.launcher, "-n", 2, "python", "-B"], "raises", AS_ON_SEVERAL_HOSTS)
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr


@matrix
@pytest.mark.parametrize("env", [SHARING_CORES, AS_ON_SEVERAL_HOSTS], ids=["shared-memory", "sockets"])
def test_a_rank_that_is_killed_fails_the_other(horovod, only_loopback, env):
    hide_the_death = ["sh", "-c", 'python -B "$@"; true', "sh"]  # or horovodrun would end the survivor too
    done = ending(horovod, [*only_loopback, *GLOO, 2, *hide_the_death], "killed", env)
    assert "rank 1 has left" in reports_in(done)[-1]["error"]


@matrix
def test_pytorchs_own_tests(horovod, only_loopback, tmp_path):
    python = horovod.run("which", "python").stdout.strip()
    run(find_uv_bin(), "pip", "install", "--python", python, "--target", tmp_path / "site", "expecttest")
    for like, pattern, least in [("gloo", "", 80), ("mpi", "all_to_all|batch_isend", 10)]:
        program = ["python", "-B", PROGRAMS / "backend_pytorchs_tests.py", tmp_path / like, like, pattern]
        env = SHARING_CORES | {"PYTHONPATH": tmp_path / "site"}
        done = horovod.run(*only_loopback, *horovod.launcher, "-n", 3, *program, env=env, timeout=900)
        for rank in range(3):
            results = json.loads((tmp_path / like / f"{rank}.json").read_text())
            assert {name for name in results if results[name] == "failed"} <= ONLY_FOR_GLOO, done.stderr
            assert Counter(results.values())["passed"] >= least
