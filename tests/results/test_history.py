"""Kept results: a drop against earlier runs, what counts as a passed build, and required checks."""

import json
import os
from datetime import timedelta
from types import SimpleNamespace

import pytest

from hvdkit.errors import InputError
from hvdkit.publish.prefix import Prefix
from hvdkit.results.check_names import required_names, with_requirements
from hvdkit.results.history import against_history
from hvdkit.results.runs import Check, Point, Run, Series
from hvdkit.results.store import Results
from hvdkit.results.verdict import build_verdict
from hvdkit.site.model import Site
from support.commands import refusal
from support.stored import FIRST_NIGHT

MODULE = "horovod/0.28.1-full-openmpi"


def run_of(*samples, day=0, result="pass", workload="resnet50", check="synthetic:pytorch", **fields):
    point = Point(nodes=2, ranks=2, samples=list(samples), efficiency=1, low=1, high=1)
    return Run(
        **{"module": MODULE, "build": f"{MODULE}-20260101.aaaa", "partition": "cpu"} | fields,
        started=FIRST_NIGHT + timedelta(days=day),
        checks=[Check(name=check, result=result, reason="")],
        series=[Series(benchmark="synthetic", framework="pytorch", workload=workload, points=[point])],
    )


STEADY = [run_of(value) for value in (100, 101, 99, 100)]


@pytest.mark.parametrize(
    ("now", "newest_first", "result"),
    [
        pytest.param(run_of(80, 81, 82), STEADY, "fail", id="a real drop"),
        pytest.param(run_of(94, 95, 96), STEADY, "pass", id="within the site's limit"),
        pytest.param(run_of(50, 99, 100), STEADY, "pass", id="one slow repeat"),
        pytest.param(run_of(80), [run_of(value) for value in (100, 120, 80, 110, 90)], "pass", id="a noisy machine"),
        pytest.param(run_of(80), STEADY[:1], "pass", id="scatter still unknown"),
        pytest.param(run_of(50), STEADY[:1], "fail", id="gross, after one run"),
        pytest.param(run_of(80), [run_of(80, result="fail")] * 20 + STEADY, "fail", id="a regression that lasts"),
        pytest.param(run_of(80, accepted=True), STEADY, "pass", id="accepted"),
        pytest.param(run_of(80), [run_of(80, accepted=True), *STEADY], "pass", id="after accepting"),
        pytest.param(run_of(50), [run_of(100, result="fail", check="compile")], "fail", id="an unrelated failure"),
        pytest.param(run_of(80), [run_of(8, accepted=True, workload="vgg16"), *STEADY], "fail", id="accepted another"),
        pytest.param(run_of(10, workload="vgg16"), STEADY, "skip", id="another workload"),
    ],
)
def test_against_earlier_runs(now, newest_first, result):
    assert [check.result for check in against_history(now, newest_first, 0.1)] == [result]


@pytest.fixture
def results(tmp_path):
    return Results(Site(), Prefix(tmp_path))


def test_history_outlives_builds_and_is_kept_by_module_and_partition(results):
    mine = [run_of(2, day=2, build=f"{MODULE}-20260103.0000"), run_of(1, day=1)]
    for run in (*mine, run_of(3, partition="../.."), run_of(4, module=f"{MODULE}-nccl")):
        assert results.save(run).resolve().parents[2] == results.folders[0]
    assert results.history(MODULE, "cpu") == mine


def test_an_account_that_cant_write_to_the_prefix_keeps_its_own_results(results, tmp_path, monkeypatch):
    results.save(run_of(1))
    monkeypatch.setattr("os.access", lambda path, mode: not path.is_relative_to(tmp_path))
    assert not results.save(run_of(2, day=1)).is_relative_to(tmp_path)
    assert len(results.history(MODULE, "cpu")) == 2


def test_a_damaged_result_is_left_out(results, caplog):
    results.save(run_of(1))
    results.save(run_of(2, day=1)).write_text('{"format": 1, "mod')
    assert results.history(MODULE, "cpu") == [run_of(1)]
    assert "damaged" in caplog.text


def test_a_newer_format_is_refused_before_any_job(verify_words, horovod, tmp_path):
    path = Results(Site(), Prefix(tmp_path), tmp_path / "results").save(run_of(1, partition="local"))
    path.write_text(json.dumps({"format": 2}))
    assert "needs a newer hvdkit" in refusal(*verify_words(horovod))
    assert not (tmp_path / "results" / "logs").exists()


def test_a_build_has_passed_only_by_a_complete_run_of_its_own_with_no_failure_since(results, tmp_path):
    build = SimpleNamespace(module=MODULE, build=run_of(1).build, site={})
    for run, passed in (
        (run_of(1, day=1, build=f"{MODULE}-20260101.bbbb"), False),
        (run_of(1, day=2, complete=False), False),
        (run_of(1, day=3), True),
        (run_of(1, day=4, result="fail", partition="gpu"), False),
        (run_of(1, day=5, partition="gpu"), True),
    ):
        results.save(run)
        assert build_verdict(Results(Site(), Prefix(tmp_path), of=[build]), build).verified == passed


def test_a_module_without_the_back_end_meets_its_group_but_not_the_check():
    checks = [
        Check(name="ranks:pytorch", result="pass", reason=""),
        Check(name="ddp:pytorch", result="skip", reason=""),
    ]
    assert [with_requirements(checks, [name])[1].result for name in ("correctness", "ddp")] == ["skip", "fail"]


def test_a_required_check_fails_when_skipped_or_absent():
    checks = [Check(name=name, result="skip", reason="why") for name in ("nccl-network:pytorch", "network:pytorch")]
    judged = with_requirements(checks, required_names(["GPU", "compile"]))
    assert [(check.name, check.result) for check in judged] == [
        ("nccl-network:pytorch", "fail"),
        ("network:pytorch", "skip"),
        ("compile", "fail"),
    ]
    with pytest.raises(InputError, match="did you mean 'tf_cnn_benchmarks'"):
        required_names(["tf_cnn_benchmark"])


@pytest.mark.parametrize("name", ["synthetic:pytorch", "job:pytorch"])
def test_a_faulty_node_doesnt_fail_the_module_through_a_required_check(name):
    checks = [
        Check(name=name, result="skip", reason="it ran on n2 (dead)", log="/job1", undecided=True, suspects=["n2"]),
        Check(name="network", result="skip", reason=f"not judged, because {name} failed", log="/job1"),
        Check(name="gpu-placement", result="skip", reason="there are no GPUs", log="/job2"),
    ]
    judged = with_requirements(checks, ["synthetic", "network", "gpu", "compile"])
    assert [check.name for check in judged if check.result == "fail"] == ["gpu-placement", "compile"]


@pytest.mark.parametrize(("across_nodes", "result"), [(True, "fail"), (False, "skip")])
def test_a_required_benchmark_must_scale_where_there_are_node_counts_to_compare(across_nodes, result):
    checks = [
        Check(name="synthetic", result="pass", reason=""),
        Check(name="synthetic-scaling", result="skip", reason=""),
    ]
    assert with_requirements(checks, ["synthetic"], across_nodes)[1].result == result


def test_results_are_found_where_the_builds_site_file_put_them(tmp_path):
    Results(Site(), Prefix(tmp_path), tmp_path / "nightly").save(run_of(1))
    build = SimpleNamespace(module=MODULE, build=run_of(1).build, site={"verify": {"results": f"{tmp_path}/nightly"}})
    assert build_verdict(Results(Site(), Prefix(tmp_path), of=[build]), build).verified


def test_results_in_the_prefix_are_for_all_to_read(results):
    umask = os.umask(0o077)
    try:
        path = results.save(run_of(1))
    finally:
        os.umask(umask)
    assert [place.stat().st_mode & 0o044 for place in (path, *path.parents[:3])] == [0o044] * 4
