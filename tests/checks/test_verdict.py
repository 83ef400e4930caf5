"""The verdict on scaling and its causes, from generated measurements."""

from dataclasses import replace

import pytest

from checks.judge import scaling
from checks.judge.causes import causes
from checks.judge.claims import Broken, Failed, Skipped
from checks.judge.launch import Launch
from support.generated import launch


def changed(original, **facts):
    return replace(original, reports=[report | facts for report in original.reports])


def verdict(*launches):
    return scaling.efficiency(scaling.points([scaling.Throughput.of(each) for each in launches]), 0.75, launches[-1])


def measured(samples_by_nodes):
    return scaling.points([scaling.Throughput(launch(nodes), samples) for nodes, samples in samples_by_nodes.items()])


def test_efficiency_is_against_the_smallest_count_whatever_that_is():
    points = measured({8: [300, 320, 340], 2: [100, 100, 100]})
    assert [(point["nodes"], point["efficiency"]) for point in points] == [(2, 1), (8, 0.8)]
    assert scaling.efficiency(points, 0.75, launch(8)) == "80% (78% to 82%) on 8 nodes"
    with pytest.raises(Failed, match=r"80% .* below the 90% required. Likely cause: neither the network"):
        scaling.efficiency(points, 0.9, launch(8))


def test_noise_is_said_to_be_too_large_only_where_it_matters():
    def judge(samples):
        return scaling.efficiency(measured({1: [100, 100, 100], 2: samples}), 0.75, launch(2))

    with pytest.raises(Skipped, match="too noisy to judge against 75%"):
        judge([100, 140, 200])
    with pytest.raises(Failed):
        judge([20, 60, 120])
    assert judge([160, 180, 240]).startswith("90%")


def test_one_node_count_gives_no_verdict():
    with pytest.raises(Skipped, match="two node counts"):
        verdict(launch(2))


def test_one_slow_node_among_1024_is_named():
    with pytest.raises(Failed, match=r"on 1024 nodes.* a slow node: .* nid0777 \(40%\) falls short") as failure:
        verdict(launch(1, 1), launch(1024, 1, slow_node=777))
    assert "the network" not in str(failure.value)


def test_a_slow_node_in_the_base_run_doesnt_flatter_the_result():
    with pytest.raises(Failed, match=r"efficiency seems to be 9\d%.* nid0000"):
        verdict(launch(1, slow_node=0), launch(4, slow_node=0))


def test_each_cause_is_found_alone():
    healthy = launch(4)
    over_tcp = healthy.reports[0]["exchange"] | {"tcp_bytes": 100 << 20}
    assert causes(healthy) == []
    for faulty, said in (
        (launch(4, link=3e8), "the network: summing 100 MiB"),
        (changed(healthy, exchange=over_tcp), "MPI fell back to TCP where the site expects infiniband"),
        (changed(healthy, cores=[0]), "ranks are confined to too few cores on nid0000"),
    ):
        (cause,) = causes(faulty)
        assert cause.startswith(said)


def test_a_benchmark_that_crashes_at_its_end_gives_no_figure():
    with pytest.raises(Broken, match="exited with code 139"):
        verdict(launch(1), replace(launch(2), exit_code=139))


def tf_cnn_run(global_batch, total="total images/sec: 2.36"):
    printed = f"Batch size:  {global_batch} global\n             4 per device\n---\n{total}\n"
    reports = [
        {"rank": rank, "size": 2, "host": f"node{rank}", "printed": printed, "finished": True} for rank in (0, 1)
    ]
    return Launch({"nodes": 2, "ranks": 2}, reports)


def test_tf_cnn_benchmarks_total_is_already_global_and_its_batch_proves_the_ranks():
    assert scaling.printed_by_tf_cnn(tf_cnn_run(8)).samples == [2.36]
    with pytest.raises(Broken, match="the global batch is 4, not 2 ranks times 4"):
        scaling.printed_by_tf_cnn(tf_cnn_run(4))
    with pytest.raises(Broken, match="no total"):
        scaling.printed_by_tf_cnn(tf_cnn_run(8, total=""))
