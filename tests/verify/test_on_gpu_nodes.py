"""Four nodes of real Slurm, each with two stand-in GPUs."""

import json

import pytest

from support import stand_in_gpus
from support.cluster import running_cluster
from support.commands import hvdkit
from support.stand_in_gpus import FAULTS, PORT
from support.verifying import FAULTY_PYTHON

pytestmark = pytest.mark.matrix

SITE = """\
[scheduler]
kind = "slurm"

[partition.batch]
ranks_per_node = 2
network = "ethernet"
"""
AS_ON_GPUS = ("gpus_per_node=2", "features=mpi,cuda,nccl", f"python={FAULTY_PYTHON}")
SMALL = ("model=paced", "steps=1", "repeats=2", "min_efficiency=0.3")


@pytest.fixture(scope="module")
def four_nodes(workspace):
    with running_cluster(workspace, 4, env={"HVDKIT_CLUSTER_CPUS": "CPUs=2"}) as started:
        yield started


@pytest.fixture
def run(four_nodes, verify_words, horovod, tmp_path):
    def run(*more, site="", links=None, **changes):
        for node in ("node1", "node2", "node3", "node4"):
            # With a ceiling that all reach, a busy machine doesn't make one link look slower than the others.
            four_nodes.script("throttle", node, (links or {}).get(node, "24mbit"))
            stand_in_gpus.write_node(tmp_path / node, *changes.get(node, []), *changes.get("everywhere", []))
        settings = [f"--set={setting}" for setting in (*AS_ON_GPUS, *SMALL)]
        words = verify_words(horovod, "--only=pytorch", "--json", *settings, *more, site=SITE + site)
        env = {"FAULTS": "stand_in_gpus", "STAND_IN_NODES": tmp_path}
        done = four_nodes.hvdkit(*words, env=env | {"LD_LIBRARY_PATH": stand_in_gpus.driver(tmp_path)}, check=False)
        found = json.loads(done.stdout)
        assert done.returncode == bool(found["suspects"]), done.stdout
        return found

    return run


def with_result(found, result):
    named = {
        node["node"]: {check["name"] for check in node["checks"] if check["result"] == result}
        for node in found["nodes"]
    }
    return {node: names for node, names in named.items() if names}


def test_healthy_nodes_pass_every_check(run):
    found = run("--nodelist=node[1-4]")
    assert with_result(found, "pass") == {f"node{number}": {*FAULTS, "bandwidth"} for number in (1, 2, 3, 4)}
    assert found["passed"]


def test_a_fault_of_each_kind_is_named_with_its_node(run, horovod, tmp_path):
    planted = {
        "node2": {"gpu-memory", "gpu-clocks", "gpu-pcie", "link-errors", "nvlink"},
        "node3": {"gpu-bits", "gpu-socket", "gpudirect"},
    }
    changes = {node: [FAULTS[name] for name in names] for node, names in planted.items()}
    found = run("--nodelist=node[1-4]", site='bandwidth = "9 Mbit/s"\n', links={"node4": "6mbit"}, **changes)
    assert with_result(found, "fail") == planted | {"node4": {"bandwidth"}}
    assert [suspect["node"] for suspect in found["suspects"]] == ["node2", "node3", "node4"]
    assert not list(tmp_path.glob("results/0*")), "the module's history is untouched"
    places = ["--prefix", horovod.prefix, "--results", tmp_path / "results", "--output", tmp_path / "report.html"]
    hvdkit("report", *places, "--prometheus", tmp_path / "metrics")
    assert (tmp_path / "metrics").read_text().count("\nhvdkit_suspect_node_info") == 10  # node4's is also a slow link


def test_nodes_that_are_all_far_slower_than_their_ports_are_all_named(run):
    found = run("--nodelist=node[1-2]", everywhere=[{f"{PORT}/rate": "200 Gb/sec"}])
    assert [(each["node"], each["fault"]) for each in found["suspects"]] == [
        (f"node{n}", "low bandwidth") for n in "12"
    ]


def test_an_ordinary_run_charges_the_node_and_passes_the_module(run):
    found = run("--nodes=2", "--only=gpu", everywhere=[{"gpu0/remap_pending": 1}])
    assert found["verdict"] == "pass"
    assert [*with_result(found, "fail").values()] == [{"gpu-memory"}] * 2
