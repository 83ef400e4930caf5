"""`scripts/cluster` itself."""

import os

import pytest

from support.cluster import Cluster


def on_each_node(cluster, script):
    return sorted(cluster.run("srun", "--nodes=2", "sh", "-c", script).stdout.splitlines())


def test_nodes_have_their_own_name_and_core_and_no_route_out(cluster):
    assert cluster.run("hostname").stdout == "head\n"
    assert on_each_node(cluster, "hostname") == ["node1", "node2"]
    cores = on_each_node(cluster, "awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status")
    assert cores == sorted(map(str, (sorted(os.sched_getaffinity(0)) * 2)[:2]))
    assert [route.split()[0] for route in on_each_node(cluster, "/sbin/ip route")] == ["10.77.0.0/24"] * 2


def test_a_larger_cluster_comes_and_goes_beside_another(cluster, scratch):
    other = Cluster(scratch)
    other.script("up", 3)
    try:
        assert sorted(other.run("srun", "--nodes=3", "hostname").stdout.split()) == ["node1", "node2", "node3"]
        assert "already up" in other.script("up", check=False).stderr
    finally:
        other.script("down")
    assert not (scratch / "state").exists()
    assert "not up" in other.run("true", check=False).stderr
    assert on_each_node(cluster, "hostname") == ["node1", "node2"]


@pytest.mark.parametrize("action", ["up", "down"])
def test_a_folder_that_it_didnt_make_is_left_alone(tmp_path, action):
    precious = tmp_path / "state" / "thesis.tex"
    precious.parent.mkdir()
    precious.touch()
    assert Cluster(tmp_path).script(action, check=False).returncode == 1
    assert precious.exists()
