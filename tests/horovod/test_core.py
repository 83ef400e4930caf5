"""The core's promises: join() with every collective, an error for a deadlock, large tensors, and a second init."""

import functools
import json
import re
from pathlib import Path

import pytest

from oracle.suite import SHARING_CORES

CASES = Path(__file__).parent / "programs" / "core_cases"
RANKS = {"joining": 3, "deadlocks": 3, "with_tensorflow": 2, "counts": 2, "large": 2}
SETTINGS = {
    "mpi": {},
    "gloo": {},
    "mpi with fixed cycles": {"HOROVOD_EVENT_LOOP": "0"},
    "gloo with no cache": {"HOROVOD_CACHE_CAPACITY": "0"},
}


def cases(module, *settings, only="", marks=()):
    names = re.findall(rf"(?m)^def case_({only}\w*)", (CASES / f"{module}.py").read_text())
    return [
        pytest.param(module, each, tuple(names), name, id=f"{module}-{each}-{name}", marks=marks)
        for each in settings
        for name in names
    ]


@pytest.fixture(scope="module")
def launch(horovod, only_loopback, tmp_path_factory):
    @functools.cache
    def outcomes(module, settings, names):
        folder = tmp_path_factory.mktemp(module)
        launcher = horovod.launcher if "mpi" in settings else [*only_loopback, "horovodrun", "--gloo"]
        words = [*launcher, "-np", RANKS[module], "python", "-B", CASES, module, folder, *names]
        done = horovod.run(*words, env=SHARING_CORES | SETTINGS[settings], timeout=900, check=False)
        return [json.loads(path.read_text()) for path in folder.glob("*.json")], done

    return outcomes


@pytest.mark.parametrize(
    ("module", "settings", "names", "name"),
    [
        *cases("joining", "mpi", "gloo with no cache"),
        *cases("deadlocks", "mpi"),
        *cases("deadlocks", "gloo with no cache", only="(?:one_batch_more|an_elastic_job)"),
        *cases("deadlocks", "mpi with fixed cycles", only="one_batch_more"),
        *cases("with_tensorflow", "gloo"),
        *cases("counts", "mpi"),
        *cases("large", "mpi with fixed cycles", only="broadcast"),
        *cases("large", "mpi", "mpi with fixed cycles", "gloo", marks=pytest.mark.matrix),
        *cases("joining", "gloo", "mpi with fixed cycles", marks=pytest.mark.matrix),
        *cases("counts", "gloo", marks=pytest.mark.matrix),
        *cases("deadlocks", "gloo", marks=pytest.mark.matrix),
        *cases("with_tensorflow", "mpi", "mpi with fixed cycles", marks=pytest.mark.matrix),
    ],
)
def test_case(launch, module, settings, names, name):
    by_rank, done = launch(module, settings, names)
    outcomes = [outcomes.get(name) for outcomes in by_rank]
    failure = next((each for each in outcomes if each != "passed"), None)
    assert outcomes == ["passed"] * RANKS[module], failure or done.stderr
    assert done.returncode == 0


AFTER_A_SHUTDOWN = "import sys, time, horovod.torch as hvd\nhvd.init(); rank = hvd.rank(); hvd.shutdown()\n"


def test_a_rank_that_fails_after_the_shutdown_ends_the_job(horovod):
    """MPI is still alive then, and its end waits for every rank."""
    program = AFTER_A_SHUTDOWN + "time.sleep(1000) if rank else sys.exit(7)"
    assert horovod.ranks(2, "python", "-c", program, check=False).returncode == 7


def test_init_fails_once_another_rank_has_exited(horovod):
    done = horovod.ranks(2, "python", "-c", AFTER_A_SHUTDOWN + "rank and hvd.init()", check=False)
    assert "another rank has exited" in done.stderr


OUT_OF_MEMORY = """
import resource, sys, psutil, torch, horovod.torch as hvd
hvd.init()
rank, rows = hvd.rank(), torch.empty(2**27 * (1 - hvd.rank()))
hvd.barrier()
if rank == 1:
    resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**26] * 2)
hvd.allgather(rows) if sys.argv[1] == "result" else hvd.grouped_allreduce([torch.ones(1), torch.ones(1)])
"""


@pytest.mark.parametrize("need", ["result", "fusion buffer"])
def test_a_rank_without_memory_ends_the_job(horovod, need):
    done = horovod.ranks(2, "python", "-c", OUT_OF_MEMORY, need, env={"MALLOC_ARENA_MAX": 1}, check=False)
    assert done.returncode == 1
    assert re.search("HorovodInternalError: .*can't allocate memory", done.stderr), done.stderr
