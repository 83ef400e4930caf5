"""The GPU stages, with no GPU: the ranks' records are made up, and NCCL's lines follow the format in its source."""

import json
from types import SimpleNamespace

import pytest

from checks.judge.claims import Failed
from checks.judge.launch import Launch
from gpu_kit import judge
from gpu_kit import run as kit
from gpu_kit.launches import Layout, command_line
from gpu_kit.results import Results
from support.commands import run


def nccl_line(datatype, ranks):
    return (
        f"node:7:9 [0] NCCL INFO AllReduce: opCount 1f sendbuff 0x7f00 recvbuff 0x7f80 count 2 datatype {datatype} "
        f"op 0 root 0 comm 0x55d0 [nranks={ranks}] stream 0x55e0\n"
    )


def healthy_rank(rank, layout, folder, event_loop=False):
    on_gpu, timing = layout.device == "gpu", {"bytes": 1024, "seconds": [0.001], "right": True}
    return {
        "host": "node",
        "rank": rank,
        "local_rank": rank,
        "size": layout.ranks,
        "finished": True,
        "gpus": [f"uuid{index}" for index in range(layout.gpus_per_node)],
        "extension": {"path": f"{folder}/mpi_lib.so", "features": ["cuda", "mpi", "nccl"], "framework": "2.11"},
        "collectives": {name: {"wrong": None, "on_gpu": on_gpu} for name in ("allreduce", "allreduce in bfloat16")},
        "training": {"losses": [2, 1], "weights": [0.5]},
        "sweep": [timing],
        "small_allreduce": timing,
        "event_loop": event_loop,
        "total": 3,
        "gpu": {"bus": f"0000:0{rank}:00.0", "name": "A GPU", "sockets": [], "slot_lanes": 16, "nvlink_peers": []},
        "pcie_lanes": [[16, 16]],
        "before": {"ports": {}},
        "after": {"ports": {}},
        "trial": {"passed": 2, "failures": {}, "on_gpu": on_gpu},
        "seconds_per_step": {"bert": {"unconnected": [0.04, 0.05], "horovod": [0.041, 0.051], "tuned": [0.043, 0.053]}},
        "comparison": {
            "step_seconds": {"horovod": [0.002 + rank], "ddp": [0.001]},
            "distance_from_ddp": {"horovod": 0, "unconnected": 0.5, "initial": 1},
            "on_gpu": on_gpu,
        },
    }


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    """Runs the stages after the build. `spoil` may change each rank's record."""

    def run_stages(gpus=1, spoil=lambda report, layout: None, nccl_types=(7, 9)):
        def launch(builder, folder, module, layout, variables):
            log = "".join(nccl_line(each, layout.ranks) for each in nccl_types if layout.device == "gpu")
            event_loop = variables.get("HOROVOD_EVENT_LOOP") == "1"
            reports = [healthy_rank(rank, layout, tmp_path, event_loop) for rank in range(layout.ranks)]
            for report in reports:
                if module.endswith("plain_nccl"):
                    del report["collectives"], report["comparison"], report["trial"]
                spoil(report, layout)
            return Launch({"framework": "pytorch", "nodes": 1, **vars(layout)}, reports, nccl_log=log)

        def passes(stage, **options):
            return "passed"

        monkeypatch.setattr(kit, "launch", launch)
        results = Results(tmp_path, seconds=600)
        builder = SimpleNamespace(results=results, work=tmp_path, node={"gpus": [{"name": "A GPU"}] * gpus})
        builder.look_at_node = builder.set_up = builder.build = builder.verify = passes
        steps = kit.steps(builder, kit.Trials(builder, tmp_path), "python", {})
        results.announce([step.name for step in steps])
        for step in steps:
            results.attempt(step.name, 60, step.needs, step.work)
        record = json.loads(results.file.read_text())
        return results.all_passed, record["ran_on_gpu"], {stage["name"]: stage for stage in record["stages"]}

    return run_stages


@pytest.mark.parametrize(("gpus", "placement"), [(1, "not run"), (2, "passed")])
def test_a_healthy_node_passes_in_both_loop_modes(run_with, gpus, placement):
    passed, on_gpu, stages = run_with(gpus)
    assert passed
    assert on_gpu[:2] == ["gpu-checks", "gpu-checks-one-rank"]
    assert {"beside-ddp", "beside-ddp-event-loop", "gpu-checks-event-loop", "steady-step", "oracle"} <= set(on_gpu)
    assert stages["added-time"]["facts"]["milliseconds"] == {"bert": {"unconnected": 45, "horovod": 1, "tuned": 3}}
    facts = stages["gpu-checks"]["facts"]
    assert facts["nccl_calls"] == {"float32": ["AllReduce"], "bfloat16": ["AllReduce"]}
    assert facts["claims"]["gpu-placement"]["result"] == placement
    assert stages["beside-ddp"]["facts"]["median_milliseconds"]["horovod_step"] == 1002  # the slower rank's


def test_a_fault_of_the_hardware_fails_only_its_stage(run_with):
    passed, _, stages = run_with(spoil=lambda report, layout: report.update(pcie_lanes=[[8, 16]]))
    assert (passed, [name for name, stage in stages.items() if stage["result"] == "failed"]) == (False, ["node-checks"])
    assert stages["node-checks"]["facts"]["claims"]["gpu-pcie"]["result"] == "failed"


def test_only_keeps_what_a_stage_needs():
    steps = [kit.Step(name, 1, needs, str) for name, needs in (("a", ()), ("b", ("a",)), ("c", ()), ("d", ("b",)))]
    assert [step.name for step in kit.only(["d"], steps) if step.work is str] == ["a", "b", "d"]


def test_where_two_ranks_cant_share_the_gpu_one_rank_goes_on(run_with):
    def spoil(report, layout):
        if layout.shared_gpu:
            report.pop("collectives", None), report.pop("comparison", None), report.pop("finished")
            report.pop("trial", None)
            report |= {"doing": "running allreduce", "error": "ncclCommInitRank failed"}

    passed, on_gpu, stages = run_with(spoil=spoil)
    assert not passed
    assert "ncclCommInitRank failed" in stages["gpu-checks"]["reason"]
    assert on_gpu[:4] == ["gpu-checks-one-rank", "beside-ddp", "beside-ddp-event-loop", "gpu-checks-event-loop"]
    assert stages["beside-ddp"]["facts"]["layout"]["ranks"] == 1


def test_results_in_host_memory_are_never_reported_as_run_on_a_gpu(run_with):
    def spoil(report, layout):
        for result in report.get("collectives", {}).values():
            result["on_gpu"] = False

    passed, on_gpu, stages = run_with(spoil=spoil)
    assert (passed, on_gpu, stages["gpu-checks"]["result"]) == (False, ["added-time"], "failed")
    assert "on CPUs only" in stages["beside-ddp"]["reason"]


def test_a_case_that_fails_on_one_rank_fails_its_stage(run_with):
    def spoil(report, layout):
        if report["rank"] == 1 and "trial" in report:
            report["trial"]["failures"] = {"the host": "waited"}

    passed, _, stages = run_with(spoil=spoil)
    assert (passed, stages["steady-step"]["result"], stages["oracle"]["result"]) == (False, "failed", "failed")


def test_bfloat16_counts_only_if_nccl_logged_it(run_with):
    passed, _, stages = run_with(nccl_types=[7])
    assert not passed
    assert stages["gpu-checks"]["reason"] == "nccl-bfloat16: NCCL's log shows no AllReduce in bfloat16 on 2 ranks"


def test_times_count_for_the_event_loop_only_if_the_ranks_ran_it(run_with):
    _, _, stages = run_with(spoil=lambda report, layout: report.update(event_loop=False))
    assert (stages["beside-ddp"]["result"], stages["beside-ddp-event-loop"]["result"]) == ("passed", "failed")


@pytest.mark.parametrize("fault", [{"horovod": 0.1}, {"horovod": float("nan")}, {"initial": 0}, {"unconnected": 0}])
def test_other_weights_than_ddps_fail_and_so_does_a_comparison_that_proves_nothing(fault):
    reports = [healthy_rank(rank, Layout("cpu", 2), "") for rank in range(2)]
    reports[1]["comparison"]["distance_from_ddp"] |= fault
    with pytest.raises(Failed):
        judge.same_weights(Launch({"nodes": 1, "ranks": 2}, reports))


def test_ranks_that_share_a_gpu_each_get_their_own_host_id(tmp_path):
    program = ["sh", "-c", f'echo "$NCCL_HOSTID of $OMPI_COMM_WORLD_SIZE" > {tmp_path}/$OMPI_COMM_WORLD_RANK']
    run(*command_line("mpirun", Layout.on_gpus(1), program), timeout=120)
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["rank-0 of 2\n", "rank-1 of 2\n"]
