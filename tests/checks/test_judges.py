"""Claims about launches that can't be had here, or not cheaply. The evidence is made up, in the ranks' format."""

import json
import sys

import pytest

from checks.judge import correctness, gpu
from checks.judge.claims import Broken, Failed, Skipped, decide
from checks.judge.launch import Launch
from support import stand_in_gpus
from support.commands import ROOT, run

OPTIONS = {"nodes": 2, "ranks": 2, "stall_seconds": 300, "cores_per_rank": None, "network": "infiniband"}
SHUT_DOWN = "HorovodInternalError: Horovod has been shut down."


def launch(first, second, output="", code=1, **options):
    ranks = enumerate((first, second))
    reports = [{"rank": rank, "size": 2, "host": f"n{rank}", "doing": "training"} | facts for rank, facts in ranks]
    return Launch(OPTIONS | options, reports, output, code)


@pytest.mark.parametrize(
    ("ended", "reason"),
    [
        (launch({"error": SHUT_DOWN}, {"error": "MemoryError: no"}), "rank 1 on n1 failed while training: MemoryError"),
        (launch({"error": SHUT_DOWN}, {}), "a rank died while training; unfinished: rank 1 on n1"),
        (launch({}, {}, "srun: error: n1: task 1: Out Of Memory"), "rank 1 on n1 died while training: Out Of Memory"),
        (
            launch({}, {}, "process rank 1 with PID 7 on node n1 exited on signal 9 (Killed)."),
            "rank 1 on n1 died while training: signal 9",
        ),
        (
            launch({}, {}, "=   RANK 1 PID 7 RUNNING AT n1\n=   KILLED BY SIGNAL: 9 (Killed)"),
            "rank 1 on n1 died while training: SIGNAL: 9",
        ),
        (launch({}, {}, code=124), "the job's time limit ended it while training"),
        (launch({}, {}, "error: JOB 4 CANCELLED DUE TO NODE FAILURE", None), "ended while training (error: JOB 4"),
        (launch({"error": SHUT_DOWN}, {}, "is stalled for longer than 300 seconds"), "the ranks hung for 300 s"),
        (launch(*[{"doing": "starting MPI", "hung": True}] * 2), "the nodes can't reach each other"),
        (launch({"size": 3}, {"size": 3}), "2 ranks were asked for, but they report a size of 3"),
        (Launch(OPTIONS, [], "", None), "cancelled or after too long in the queue"),
        (Launch(OPTIONS, [], "mpirun: not found", 127), "no rank started (mpirun: not found)"),
        (Launch(OPTIONS, [{"host": "n0", "doing": "starting MPI"}], "PMI2_Init failed", 1), "MPI failed to start"),
    ],
)
def test_a_broken_launch_gets_its_root_cause(ended, reason):
    with pytest.raises(Broken) as failure:
        ended.completed()
    assert reason in str(failure.value)


def test_a_broken_launch_fails_one_claim_and_passes_none_that_it_touched():
    ended = launch({}, {}, code=124)
    claims = {"training": lambda: correctness.training(ended), "clean-exit": lambda: correctness.clean_exit(ended)}
    assert [verdict["result"] for verdict in decide(claims)] == ["fail", "skip"]


def test_a_record_cut_short_by_a_kill_keeps_its_whole_lines(tmp_path):
    (tmp_path / "options.json").write_text(json.dumps(OPTIONS))
    (tmp_path / "n0.7.jsonl").write_text('{"host": "n0"}\n{"rank": 0}\n{"sweep": [{"by')
    assert Launch.read(tmp_path).reports == [{"host": "n0", "rank": 0, "hung": False}]


def test_another_horovod_or_an_mpi_that_differs_between_nodes_fails():
    loaded = {"extension": {"path": "/home/me/horovod/a.so", "features": ["mpi"], "framework": "2"}}
    mixed = launch(*(loaded | {"mpi": {"text": "MPICH", "libraries": [f"/{where}/libmpi.so"]}} for where in "ab"))
    with pytest.raises(Failed, match="not this module's Horovod"):
        correctness.extension(mixed, None, "/sw/horovod")
    with pytest.raises(Failed, match="the ranks load different MPIs"):
        correctness.mpi_library(mixed, None, None)


def test_a_loss_that_isnt_a_number_fails():
    with pytest.raises(Failed, match="the loss didn't fall"):
        correctness.training(launch(*[{"training": {"losses": [2, float("nan")], "weights": []}}] * 2))


def test_binding_isnt_passed_where_nothing_says_what_is_due():
    with pytest.raises(Skipped):
        correctness.binding(launch({"cores": [0]}, {"cores": [0]}))


def on_gpus(visible=("a", "b"), local_ranks=(0, 1), declared=2, on_gpu=True):
    sweep = [{"bytes": 1024, "seconds": [1e-4], "right": True}]
    facts = {"host": "n0", "gpus": visible, "collectives": {"allreduce": {"wrong": None, "on_gpu": on_gpu}}}
    facts |= {"training": {"losses": [2, 1], "weights": [1]}, "sweep": sweep}
    return launch(
        *(facts | {"local_rank": rank} for rank in local_ranks), nodes=1, gpus_per_node=declared, device="gpu"
    )


def test_one_rank_for_each_gpu_and_results_on_the_device():
    assert gpu.placement(on_gpus()) == "2 ranks, each with a GPU of its own"
    assert "on the GPU" in gpu.device_collectives(on_gpus())
    for claim, faulty, said in (
        (gpu.placement, on_gpus(visible=["a"]), "ask for GPUs per node, not per task"),
        (gpu.placement, on_gpus(visible=["a"], declared=1), "2 ranks share the 1 GPU of n0"),
        (gpu.placement, on_gpus(local_ranks=(0, 0)), "only 1 distinct GPU"),
        (gpu.device_collectives, on_gpus(on_gpu=False), "allreduce is in host memory"),
    ):
        with pytest.raises(Failed, match=said):
            claim(faulty)


def test_gpus_are_read_from_the_driver(tmp_path):
    program = "from checks.programs.host import gpu_devices; print(*gpu_devices()[1].values())"
    seen = run(sys.executable, "-c", program, cwd=ROOT, env={"LD_LIBRARY_PATH": stand_in_gpus.driver(tmp_path)}).stdout
    assert seen.split() == ["01" * 16, "0000:1B:00.0", "Stand-in", "True", str(5 << 30)]


@pytest.mark.parametrize(
    ("second", "result", "reason"),
    [
        ({}, "pass", "through NCCL"),
        ({"gap": float("nan")}, "fail", "rank 1 on n1 differ"),
        ({"size": 1}, "fail", "has 1 rank, not 2"),
        ({"transport": None}, "fail", "don't go through NCCL"),
        (None, "skip", "no back end"),
    ],
)
def test_ddp_is_judged_on_every_rank(second, result, reason):
    right = {"size": 2, "gap": 1e-16, "transport": "NCCL"}
    ended = launch({"ddp": None}, {"ddp": None}) if second is None else launch({"ddp": right}, {"ddp": right | second})
    (verdict,) = decide({"ddp": lambda: correctness.ddp(ended)})
    assert (verdict["result"], reason in verdict["reason"]) == (result, True)
