"""Random programs of collectives against one process. Chosen cases are in programs/*_cases/collectives.py."""

import json
import re
from pathlib import Path

import pytest

from oracle.suite import SHARING_CORES

PROGRAM = Path(__file__).parent / "programs" / "random_collectives"
KINDS = ["allreduce", "allgather", "broadcast", "alltoall", "reducescatter"]
FEATURES = {*KINDS, *(f"{kind} gradient" for kind in KINDS), "Sum", "Average", "Min", "Max", "Product"}
PROGRAMS_IN_CI = {"torch": 60, "tensorflow": 30}


@pytest.fixture(params=["MPI", "Gloo"])
def launch(request, horovod, only_loopback):
    gloo = [*only_loopback, "horovodrun", "--gloo", "--start-timeout", 300, "--gloo-timeout-seconds", 300]
    launcher = gloo if request.param == "Gloo" else horovod.launcher

    def run(ranks, *arguments):
        # On one host, shared memory would keep most sums from MPI and Gloo. Each framework runs with it and without.
        shared = (ranks == 3) == ("torch" in arguments)
        env = SHARING_CORES | {"HOROVOD_SHARED_MEMORY": int(shared)}
        return horovod.run(*launcher, "-np", ranks, "python", "-B", *arguments, env=env, timeout=3000).stdout

    return run


def features_of_right_programs(launch, ranks, framework, first, count):
    reports = [json.loads(each) for each in re.findall(r"\{.*\}", launch(ranks, PROGRAM, framework, first, count))]
    assert {report["rank"]: report["wrong"] for report in reports} == {rank: [] for rank in range(ranks)}
    return set(reports[0]["seen"])


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("framework", PROGRAMS_IN_CI)
def test_random_programs(launch, framework, ranks):
    seen = features_of_right_programs(launch, ranks, framework, 100 * ranks, PROGRAMS_IN_CI[framework])
    assert seen >= FEATURES | {"process set", "join"}


@pytest.mark.matrix
@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("framework", PROGRAMS_IN_CI)
def test_many_more_programs(launch, framework, ranks):
    assert features_of_right_programs(launch, ranks, framework, 1000, 20 * PROGRAMS_IN_CI[framework]) >= FEATURES


def test_a_float16_sum_that_equals_the_bits_of_a_term(horovod):
    """Gloo's float16 ignored such an assignment. 15360 is what 1's bits say as an integer."""
    program = (
        "import torch, horovod.torch as hvd\n"
        "hvd.init()\n"
        "terms = torch.tensor([1, 15360] * 8, dtype=torch.float16).roll(hvd.rank())\n"
        "assert hvd.allreduce(terms, op=hvd.Sum).tolist() == [15360] * 16\n"
    )
    horovod.ranks(2, "python", "-c", program, env=SHARING_CORES | {"HOROVOD_CPU_OPERATIONS": "GLOO"})
