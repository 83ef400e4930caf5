"""A verdict stays true when clocks are wrong, when time passes, and when several processes record at once."""

import multiprocessing
from datetime import datetime, timedelta, timezone
from xml.etree import ElementTree

import pytest

from hvdkit.results import verdict as verdicts
from hvdkit.results.changes import changes_in_run
from hvdkit.results.nodes import NodeStatus, node_statuses, record_nodes
from hvdkit.results.store import Results, stamp
from hvdkit.results.verdict import build_verdict, record
from hvdkit.site.model import Site
from support.commands import hvdkit, hvdkit_json
from support.stored import night

SCALING = "synthetic-scaling:pytorch"


def ago(days):
    return datetime.now(timezone.utc) - timedelta(days=days)


def run_of(build, days_ago, results=None, **fields):
    return night(build, 0, results, **fields).model_copy(update={"started": ago(days_ago)})


@pytest.fixture
def results(prefix):
    return Results(Site(), prefix)


@pytest.fixture
def listed(prefix):
    def newest_build():
        build = hvdkit_json("list", "--prefix", prefix.path)["builds"][-1]
        return build["state"], build["verified"]

    return newest_build


@pytest.fixture
def report(prefix, tmp_path):
    def text(format_name):
        hvdkit("report", "--prefix", prefix.path, "--format", format_name, "--output", tmp_path / "report")
        return (tmp_path / "report").read_text()

    return text


def test_a_run_from_a_fast_clock_hides_no_later_result(publish, results, listed, report):
    build = publish()
    record(results, run_of(build, -30, {SCALING: "pass"}))
    failed = record(results, run_of(build, 0, {SCALING: "fail"}))
    assert listed() == ("fail", False)
    (sample,) = (line for line in report("prometheus").splitlines() if SCALING in line and '"fail"' in line)
    assert sample.endswith(" 1.0")
    assert [change.text for change in changes_in_run(results, failed)] == [f"{SCALING} now fails"]
    passed = record(results, run_of(build, 0, {SCALING: "pass"}))
    assert listed() == ("pass", True)
    assert build_verdict(results, build).last_run == passed.started


def test_failures_that_the_last_release_stored_behind_a_fast_clocks_run_come_to_light(publish, results, listed):
    build = publish()
    ahead = record(results, run_of(build, -30, {SCALING: "pass"}))
    for later in (run_of(build, 2, {SCALING: "fail"}), run_of(build, 1, nodes=1)):
        so_far = verdicts.verdict_after([later, ahead]).model_copy(update={"last_run": ahead.started})
        results.save(later.model_copy(update={"verdict_so_far": so_far}))
    assert listed() == ("fail", False)


def test_a_failure_from_a_slow_clock_counts(publish, results, listed, monkeypatch):
    class SlowClock(datetime):
        @classmethod
        def now(cls, zone=None):
            return ago(20)

    build = publish()
    record(results, run_of(build, 1, {SCALING: "pass"}))
    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "datetime", SlowClock)
        record(results, run_of(build, 20, {SCALING: "fail"}))
    assert listed() == ("fail", False)


def test_a_fast_clock_hides_no_later_suspect(results):
    (healthy, suspect) = (NodeStatus(node="n1", partition="cpu", time=ago(0), state=s) for s in ("healthy", "suspect"))
    record_nodes(results, [healthy])
    (path,) = results.writable().glob("nodes/cpu/*.json")
    path.rename(path.with_name(f"{stamp(ago(-30))}.json"))
    record_nodes(results, [suspect])
    assert node_statuses(results) == [suspect]


@pytest.mark.parametrize(
    ("days_ago", "result", "site", "expected"),
    [
        (29, "pass", "", ("pass", True)),
        (200, "pass", "", ("stale", False)),
        (200, "pass", "max_age = 365", ("pass", True)),
        (2, "pass", 'max_age = "36h"', ("stale", False)),
        (200, "fail", "", ("fail", False)),
        (-30, "pass", "", ("stale", False)),
    ],
)
def test_a_pass_counts_only_while_it_is_recent(publish, prefix, results, listed, days_ago, result, site, expected):
    record(results, run_of(publish(), days_ago, {SCALING: result}))
    (prefix.path / "site.toml").write_text(f"[verify]\n{site}\n")
    assert listed() == expected


def test_an_old_pass_is_green_nowhere(publish, prefix, results, report):
    _, candidate = publish(), publish()
    record(results, run_of(candidate, 200))
    refused = hvdkit("default", candidate.build, "--prefix", prefix.path, check=False)
    assert refused.returncode == 1 and "200 days ago" in refused.stderr
    prefix.switch(candidate)
    assert "stale" in hvdkit("list", "--prefix", prefix.path).stdout
    assert "badge stale" in report("html") and "badge pass" not in report("html")
    assert ElementTree.fromstring(report("junit")).find(".//testcase[@name='ranks:pytorch']/error") is not None
    (current,) = (line for line in report("prometheus").splitlines() if "verdict=" in line and line.endswith(" 1.0"))
    assert 'verdict="stale"' in current


def test_only_a_complete_run_renews_an_old_one(publish, results, listed):
    build = publish()
    record(results, run_of(build, 200, {SCALING: "pass", "compile": "pass"}))
    record(results, run_of(build, 200, partition="local"))
    record(results, run_of(build, 1, complete=False))
    assert listed() == ("pass", False)
    record(results, run_of(build, 0, {SCALING: "pass"}))
    assert listed() == ("pass", True)


def test_processes_that_record_side_by_side_lose_nothing(publish, results):
    build, context = publish(), multiprocessing.get_context("fork")
    together = context.Barrier(8)

    def record_both(number):
        together.wait()
        record_nodes(results, [NodeStatus(node=f"n{number}", partition="cpu", time=ago(0), state="suspect")])
        together.wait()
        record(results, run_of(build, 0, {f"check-{number}": "fail"}))

    processes = [context.Process(target=record_both, args=[number]) for number in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert (len(node_statuses(results)), len(build_verdict(results, build).problems)) == (8, 8)
