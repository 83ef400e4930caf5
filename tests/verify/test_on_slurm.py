"""`hvdkit verify` on two nodes of real Slurm: healthy builds pass, and each planted fault fails for its reason."""

import os
import re

import pytest

from support.cluster import SITE
from support.machine import module_env

CORRECTNESS = (
    "extension",
    "mpi-library",
    "ranks",
    "binding",
    "collectives",
    "training",
    "allreduce-sweep",
    "clean-exit",
)
ONLY_CORRECTNESS = ("--nodes", "2", "--only", "correctness,pytorch")
ONLY_SCALING = ("--nodes", "1,2", "--only", "synthetic,pytorch")


def test_a_healthy_run_passes_and_a_throttled_link_then_fails(verify_on_slurm, horovod, cluster):
    healthy = verify_on_slurm(horovod, "--nodes", "1,2", "--only", "pytorch")
    assert not healthy.failed
    assert {f"{name}:pytorch" for name in (*CORRECTNESS, "synthetic", "synthetic-scaling")} <= healthy.passed.keys()
    assert healthy.passed["ddp:pytorch"].endswith("through MPI")
    assert healthy.passed["ranks:pytorch"] == "2 ranks on 2 hosts (node1, node2)"
    assert [point["nodes"] for point in healthy.json["series"][0]["points"]] == [1, 2]
    [benchmark] = (check for check in healthy.json["checks"] if check["name"] == "synthetic:pytorch")
    assert benchmark["workload"] == f"synthetic, pytorch, {healthy.json['series'][0]['workload']}"
    for script in healthy.logs.glob("stage/*/*/*/*/rfm_job.sh"):
        assert "#SBATCH --time=" in script.read_text()

    with cluster.throttled("node2", "8mbit"):
        throttled = verify_on_slurm(horovod, *ONLY_SCALING)
    assert throttled.failed.keys() == {"synthetic-scaling:pytorch", "history"}
    assert re.search(
        r"below the 55% required. Likely cause: the network", throttled.failed["synthetic-scaling:pytorch"]
    )
    assert "2 ranks on 2 nodes dropped" in throttled.failed["history"]


def test_a_drop_in_bandwidth_counts_only_if_it_lasts(verify_on_slurm, horovod, cluster):
    verify_on_slurm(horovod, *ONLY_CORRECTNESS)
    passing = verify_on_slurm(horovod, *ONLY_CORRECTNESS, faults="busy_network_at_first")
    assert "history" in passing.passed and (passing.logs / "batch-again").is_dir()
    with cluster.throttled("node2", "40mbit"):
        assert "allreduce of 1 MiB" in verify_on_slurm(horovod, *ONLY_CORRECTNESS).failed["history"]


def test_mvapich_passes_on_two_nodes(verify_on_slurm, mvapich_install):
    outcome = verify_on_slurm(mvapich_install, "--nodes", "2", "--only", "correctness")
    assert not outcome.failed
    assert {f"{name}:tensorflow" for name in CORRECTNESS} <= outcome.passed.keys()
    assert outcome.passed["mpi-library:tensorflow"].startswith("MVAPICH")


def test_intel_mpi_passes_on_two_nodes_loaded_as_a_real_module(verify_on_slurm, intel_install, oneapi):
    modules = module_env("lmod", oneapi / "modules")
    outcome = verify_on_slurm(intel_install, "--nodes", "2", "--only", "correctness", env=modules)
    assert not outcome.failed
    assert {f"{name}:tensorflow" for name in CORRECTNESS} <= outcome.passed.keys()
    assert outcome.passed["mpi-library:tensorflow"].startswith("Intel(R) MPI")
    assert "module load horovod/" in next(outcome.logs.glob("stage/*/*/*/*/rfm_job.sh")).read_text()


def test_the_wrong_pmi_fails_although_the_ranks_exit_with_0(verify_on_slurm, mvapich_install):
    outcome = verify_on_slurm(mvapich_install, "--nodes", "2", "--only", "correctness", site='pmi = "pmix"\n')
    assert outcome.failed.keys() == {"ranks:tensorflow"}
    assert "each rank ran alone, as 0 of 1" in outcome.failed["ranks:tensorflow"]
    assert next(outcome.logs.glob("stage/*/*/*/*/launch-1/exit")).read_text() == "0\n"


def test_a_slow_node_is_named_and_not_charged_to_the_module(verify_on_slurm, horovod):
    outcome = verify_on_slurm(horovod, *ONLY_SCALING, faults="slow_node")
    assert not outcome.failed and not outcome.json["series"]
    assert "node2 (slow processor)" in outcome.skipped["synthetic-scaling:pytorch"]
    assert [suspect["node"] for suspect in outcome.json["suspects"]] == ["node2"]


def test_a_rank_killed_mid_run_is_named(verify_on_slurm, horovod):
    outcome = verify_on_slurm(horovod, *ONLY_CORRECTNESS, faults="killed")
    assert outcome.failed.keys() == {"collectives:pytorch"}
    assert re.match(r"rank 1 on node2 died while running allgather: Killed", outcome.failed["collectives:pytorch"])


def test_a_hang_ends_with_its_reason(verify_on_slurm, horovod, cluster):
    outcome = verify_on_slurm(horovod, *ONLY_CORRECTNESS, "-S", "stall_seconds=10", faults="hang")
    assert outcome.failed == {
        "collectives:pytorch": "the ranks hung for 10 s while running broadcast; rank 1 on node2 never got there"
    }
    assert not cluster.jobs()


def test_both_ranks_on_one_host_fail(verify_on_slurm, horovod):
    launcher = 'launcher = "srun --mpi=pmix --nodes=1 --ntasks-per-node=2 --overcommit"\n'
    outcome = verify_on_slurm(horovod, "--nodes", "2", "--only", "synthetic,pytorch", "-S", "repeats=1", site=launcher)
    assert outcome.failed.keys() == {"synthetic:pytorch"}
    assert "the ranks ran on 1 host (node1), not on 2" in outcome.failed["synthetic:pytorch"]


@pytest.mark.parametrize(
    ("nodes", "site", "said"),
    [
        ("2", 'queue = "nowhere"\n', "invalid partition specified: nowhere"),
        ("3", "", "PartitionConfig|PartitionNodeLimit|Requested node config"),
    ],
)
def test_a_job_that_slurm_will_never_run_fails(verify_on_slurm, horovod, cluster, nodes, site, said):
    outcome = verify_on_slurm(horovod, "--nodes", nodes, "--only", "correctness,pytorch", site=site)
    assert re.search(said, outcome.failed["job:pytorch"])
    assert not cluster.jobs()


def test_a_path_that_reframe_cant_submit_from_is_refused(verify_words, horovod, cluster, tmp_path):
    done = cluster.hvdkit(*verify_words(horovod, site=SITE, results=tmp_path / "my $results"), check=False)
    assert done.returncode == 2
    assert "--results" in done.stderr
    assert not (tmp_path / "my $results").exists()


@pytest.mark.matrix
def test_the_real_tf_cnn_benchmarks_scales_from_one_node_to_two(verify_on_slurm, horovod):
    if not (checkout := os.environ.get("HVDKIT_TEST_BENCHMARKS")):
        pytest.skip("set HVDKIT_TEST_BENCHMARKS to a checkout of tensorflow/benchmarks")
    words = ["--nodes", "1,2", "--only", "tf_cnn_benchmarks", "--benchmarks", checkout]
    words += [f"--set={each}" for each in ("model=resnet50", "batch=4", "repeats=3", "rounds=1", "min_efficiency=0.6")]
    healthy = verify_on_slurm(horovod, *words)
    assert healthy.passed.keys() == {"tf_cnn_benchmarks:tensorflow", "tf_cnn_benchmarks-scaling:tensorflow"}
    one, two = healthy.json["series"][0]["points"]
    assert two["efficiency"] == pytest.approx(two["samples"][0] / one["samples"][0] / 2)
