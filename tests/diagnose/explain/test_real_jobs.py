"""What real programs print when they fail."""

import sys

import pytest

from hvdkit.diagnose.explain import explain_text
from support.commands import AS_ROOT, run

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "--tag-output", "-n", "2"]
MPI = "import ctypes; mpi = ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL); mpi.MPI_Init(None, None); "
RAISES_ON_ONE_RANK = """
import torch, horovod.torch as hvd
hvd.init()
if hvd.rank() == 1:
    open("shard-1.npz")
hvd.allreduce(torch.ones(1))
"""
WAITS_ALONE = """
import time, torch, horovod.torch as hvd
hvd.init()
if hvd.rank() == 0:
    hvd.allreduce(torch.ones(1))
time.sleep(200)
"""
MISUSES_AND_CURES = """
import contextlib, os, torch, horovod.torch as hvd

@contextlib.contextmanager
def cured_by(cure):
    try:
        yield
    except Exception as error:
        os.write(1, f"{cure} -> {type(error).__name__}: {error}\\n".encode())

with cured_by("hvd.init()"):
    hvd.size()
hvd.init()

with cured_by("same shape"):
    hvd.allreduce(torch.ones(hvd.rank() + 1), name="sizes")
hvd.allreduce(torch.ones(2), name="sizes")

with cured_by("hvd.broadcast_object"):
    hvd.broadcast("text", root_rank=0)
hvd.broadcast_object("text", root_rank=0)

with cured_by("op=hvd.Sum"):
    hvd.allreduce(torch.ones(2), False, op=hvd.Sum)
hvd.allreduce(torch.ones(2), op=hvd.Sum)

with cured_by("after hvd.join()"):
    if hvd.rank():
        hvd.broadcast(torch.ones(2), root_rank=0, name="too early")
with contextlib.suppress(hvd.HorovodInternalError):  # the rank that has joined hears of it here
    hvd.join()
hvd.broadcast(torch.ones(2), root_rank=0, name="in time")

first, second = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
both = torch.nn.ModuleDict({"first": first, "second": second})
with cured_by("ModuleDict"):
    names = [*first.named_parameters(), *second.named_parameters()]
    hvd.DistributedOptimizer(torch.optim.SGD(both.parameters()), names)
hvd.DistributedOptimizer(torch.optim.SGD(both.parameters()), both.named_parameters())
"""


def findings(done):
    return explain_text(done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("not-enough-slots", ["mpirun", "-n", "4096", "true"]),
        ("launcher-mismatch", ["mpirun", "-ppn", "2", "true"]),
        ("launcher-mismatch", ["mpirun", "--map-by", "no-such-object", "true"]),
        ("launcher-mismatch", ["mpirun", "--mca", "btl", "self", "--mca", "btl", "tcp", "true"]),
        ("worker-environment", [*MPIRUN, "no-such-python"]),
        ("user-module-missing", [*MPIRUN, sys.executable, "-c", "import mymodel"]),
        ("mpi-threads", [*MPIRUN, sys.executable, "-c", MPI + "mpi.MPI_Finalize(); mpi.MPI_Barrier(None)"]),
        (None, [*MPIRUN, sys.executable, "-c", MPI + "mpi.MPI_Finalize()"]),
    ],
)
def test_open_mpi(kind, words, workspace):
    found = [each.kind for each in findings(run(*words, env=AS_ROOT, timeout=120, check=False))]
    assert next((each for each in found if each != "harmless"), None) == kind


def test_one_ranks_exception_comes_before_the_shutdown_that_it_causes(horovod):
    first = findings(horovod.ranks(2, "python", "-c", RAISES_ON_ONE_RANK, check=False))[0]
    assert first.kind == "rank-died" and "shard-1.npz" in first.evidence


def test_a_stall_comes_before_the_shutdown_that_it_causes(horovod):
    limits = {"HOROVOD_STALL_CHECK_TIME_SECONDS": 1, "HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": 2}
    script = f"import os, sys; sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1)){WAITS_ALONE}"
    found = findings(horovod.ranks(2, "python", "-c", script, env=limits, check=False))
    assert [each.kind for each in found if each.severity == "error"] == ["stall", "rank-died"]
    assert found[0].cause.startswith("Rank 1 has not joined 'allreduce.") and "1!: [allreduce." in found[0].evidence


def test_the_log_of_a_good_install_has_no_finding(horovod):
    assert explain_text((horovod.folder / "install.log").read_text()) == []


def test_misuses_of_real_horovod_are_named_and_the_advice_cures_them(horovod):
    printed = horovod.ranks(2, "python", "-c", MISUSES_AND_CURES).stdout
    errors = dict(line.split(" -> ") for line in printed.splitlines() if " -> " in line)
    assert len(errors) == 6
    for cure, error in errors.items():
        (finding,) = explain_text(error)
        assert finding.kind == "api-misuse" and cure in finding.fix
