"""PyTorch on two ranks against one process without Horovod."""

import json
from pathlib import Path

import pytest

from oracle.suite import SHARING_CORES, Suite

PROGRAMS = Path(__file__).parent / "programs"
SUITE = Suite(PROGRAMS / "torch_cases")
STRICT = {"HOROVOD_CHECK_REPLICAS": "stop"}  # so that a false alarm of the replica guard fails a test
LOOP_MODES = {"event loop": {}, "fixed cycles": {"HOROVOD_EVENT_LOOP": "0", "HOROVOD_SHARED_MEMORY": "0"}}
NEGOTIATIONS = LOOP_MODES | {"no cache": {"HOROVOD_CACHE_CAPACITY": "0"}, "autotuning": {"HOROVOD_AUTOTUNE": "1"}}


@pytest.fixture(scope="module", params=LOOP_MODES)
def outcomes(horovod, request, tmp_path_factory):
    env = {**STRICT, **LOOP_MODES[request.param]}
    return SUITE.run(horovod, tmp_path_factory.mktemp("torch"), SUITE.selected(request), env)


@pytest.mark.parametrize("case", SUITE.names)
def test_case(outcomes, case):
    outcomes.check(case)


@pytest.mark.parametrize("mode", NEGOTIATIONS)
def test_backward_on_only_some_of_three_ranks(horovod, mode):
    env = {**STRICT, **SHARING_CORES, **NEGOTIATIONS[mode]}
    program = ["python", "-B", PROGRAMS / "torch_uneven_passes.py"]
    done = horovod.run(*horovod.launcher, "-np", 3, *program, env=env, timeout=300)
    ranks = [json.loads(line) for line in done.stdout.splitlines()]
    assert [len(results) for results in ranks] == [4, 4, 4]
    for name, result in (each for results in ranks for each in results.items()):
        assert result["got"] == pytest.approx(result["want"], abs=1e-9), name


@pytest.mark.parametrize(
    ("ranks", "first", "count"),
    [(3, 100, 10), *(pytest.param(*each, marks=pytest.mark.matrix) for each in [(2, 200, 1000), (8, 1200, 20)])],
)
def test_random_programs_in_process_sets(horovod, ranks, first, count):
    program = ["python", "-B", PROGRAMS / "torch_combinations.py", first, count]
    done = horovod.run(*horovod.launcher, "-np", ranks, *program, env=SHARING_CORES, timeout=3000)
    assert [json.loads(line) for line in done.stdout.splitlines()] == [{"programs": count, "failures": {}}] * ranks


def test_the_autotuner_goes_on_while_a_rank_has_joined(horovod):
    program = (
        "import torch, horovod.torch as hvd\n"
        "hvd.init()\n"
        "sums = [hvd.allreduce(torch.ones(1), name='x', op=hvd.Sum).item() for _ in range(3 + 100 * hvd.rank())]\n"
        "hvd.join()\n"
        "assert sums == [2] * 3 + [1] * 100 * hvd.rank(), sums\n"
    )
    tuning = {"HOROVOD_AUTOTUNE": "1", "HOROVOD_AUTOTUNE_STEPS_PER_SAMPLE": "1", "HOROVOD_AUTOTUNE_WARMUP_SAMPLES": "1"}
    horovod.run(*horovod.launcher, "-np", 2, "python", "-c", program, env=SHARING_CORES | tuning, timeout=120)


def test_process_set_and_elastic_job_on_three_ranks(horovod, only_loopback, tmp_path):
    hosts = ["-np", "3", "--min-np", "2", "-H", "localhost:2,127.0.0.1:1", "--network-interfaces", "lo"]
    timeouts = ["--start-timeout", "500", "--gloo-timeout-seconds", "500"]
    env = {**STRICT, "HOROVOD_DYNAMIC_PROCESS_SETS": "1", "OMP_NUM_THREADS": "1"}
    program = ["python", "-B", PROGRAMS / "torch_three_ranks.py"]
    horovod.run(*only_loopback, "horovodrun", *hosts, *timeouts, *program, cwd=tmp_path, env=env, timeout=900)
    for name in ("set0", "set1", "set2", "elastic0", "elastic1"):
        result = json.loads((tmp_path / f"{name}.json").read_text())
        assert result["got"] == pytest.approx(result["want"], abs=1e-9), name


def test_elastic_hosts_get_their_ranks_in_the_order_listed(horovod):
    """The job above relies on that: the rank that dies must be alone on its host, which is then shut out."""
    program = (
        "from horovod.runner.elastic.discovery import FixedHosts, HostManager\n"
        "manager = HostManager(FixedHosts(dict.fromkeys('qwertyuiop', 1)))\n"
        "manager.update_available_hosts()\n"
        "print(*manager.current_hosts.host_assignment_order, sep='')"
    )
    assert horovod.run("python", "-c", program).stdout == "qwertyuiop\n"
