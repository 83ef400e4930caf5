"""Where a build stands: `list`, `default` and `report` say the same, and it is never better than what was proved."""

import json
from xml.etree import ElementTree

import pytest

from hvdkit.results.history import against_history
from hvdkit.results.runs import Check
from hvdkit.results.store import Results
from hvdkit.results.verdict import build_verdict, record, rerun_command, verdict_after
from hvdkit.site.model import Site
from support.commands import hvdkit, hvdkit_json
from support.generated import judged_run
from support.published import delete
from support.stored import FIRST_NIGHT, night

SCALING = "synthetic-scaling:pytorch"


@pytest.fixture
def results(prefix):
    return Results(Site(), prefix)


@pytest.fixture
def at(prefix):
    return ["--prefix", prefix.path]


@pytest.fixture
def reported(at, tmp_path):
    return lambda *more: hvdkit_json("report", *at, "--output", tmp_path / "report", *more)["modules"]


def test_a_candidate_that_passes_doesnt_hide_the_live_builds_failure(publish, results, reported):
    live, candidate = publish(), publish()
    results.save(night(live, 1, {SCALING: "fail"}))
    results.save(night(candidate, 2, {SCALING: "pass"}))
    assert reported()[0]["state"] == "fail"
    assert [(row["build"], row["live"], row["state"]) for row in reported()] == [
        (live.build, True, "fail"),
        (candidate.build, False, "pass"),
    ]


def test_a_live_build_doesnt_inherit_the_verdict_of_the_one_before(publish, prefix, results, reported):
    results.save(night(publish(), 1))
    prefix.switch(publish())
    assert [row["state"] for row in reported()] == ["unverified"]


@pytest.mark.parametrize(
    ("failed", "later", "conditions", "state"),
    [
        pytest.param(SCALING, {SCALING: "skip"}, {"nodes": 1}, "fail", id="skipped on one node"),
        pytest.param(SCALING, {SCALING: "pass"}, {"nodes": 2}, "fail", id="passed on fewer nodes"),
        pytest.param(SCALING, {SCALING: "pass"}, {"workload": "paced"}, "fail", id="passed with another model"),
        pytest.param(SCALING, {SCALING: "noisy"}, {}, "fail", id="undecided"),
        pytest.param("ranks:pytorch", {}, {"nodes": 1}, "fail", id="joined on one node"),
        pytest.param("compile", {"compile": "skip"}, {}, "fail", id="not compiled again"),
        pytest.param(SCALING, {SCALING: "pass"}, {}, "pass", id="passed as it had failed"),
        pytest.param(SCALING, {SCALING: "pass"}, {"nodes": 2, "accepted": True}, "pass", id="accepted"),
        pytest.param("job:pytorch", {}, {"nodes": 2}, "pass", id="a job that was never run"),
    ],
)
def test_a_failure_stands_until_a_run_proves_as_much(publish, results, reported, at, failed, later, conditions, state):
    build = publish()
    results.save(night(build, 1, {failed: "fail"}, nodes=4))
    results.save(night(build, 2, later, **{"nodes": 4} | conditions))
    assert [row["state"] for row in reported()] == [state]
    assert hvdkit_json("list", *at)["builds"][0]["verified"] == (state == "pass")


def test_a_failure_outlasts_any_number_of_runs_that_dont_repeat_it(publish, results, reported):
    build = publish()
    record(results, night(build, 0, {SCALING: "fail"}))
    for day in range(1, 60):
        record(results, night(build, day / 4, nodes=1))
    (failure,) = (check for check in reported()[0]["checks"] if check["result"] == "fail")
    assert (failure["name"], failure["time"]) == (SCALING, FIRST_NIGHT.isoformat())


def test_a_failure_stands_although_a_run_that_started_later_ended_first(publish, results):
    """The night's run waits in the queue, while an admin tries something quick."""
    build = publish()
    quick = night(build, 1.1, nodes=1)
    record(results, quick)
    record(results, night(build, 1, {SCALING: "fail"}))
    verdict = build_verdict(results, build)
    assert (verdict.state, verdict.last_run) == ("fail", quick.started)


def test_a_drop_in_bandwidth_stands_until_the_bandwidth_is_measured_again():
    def judged(run):
        return run.model_copy(update={"checks": against_history(run, [judged_run([1, 2])], 0.1)})

    dropped = judged(judged_run([1, 2], day=1, link=1e8).model_copy(update={"series": []}))
    only_training = judged(judged_run([1, 2], day=2).model_copy(update={"sweeps": []}))
    assert (dropped.state, only_training.state) == ("fail", "pass")
    assert verdict_after([only_training, dropped]).state == "fail"
    assert verdict_after([judged(judged_run([1, 2], day=2)), dropped]).state == "pass"


@pytest.mark.parametrize(
    ("counts", "state"), [([2, 4], "fail"), ([1, 8], "fail"), ([1, 4], "pass"), ([1, 2, 4], "pass")]
)
def test_poor_scaling_stands_until_the_same_node_counts_are_measured(counts, state):
    """From 2 nodes to 4, a slow network looks fine."""
    failed = judged_run([1, 4], link=1e8)
    assert verdict_after([judged_run(counts, day=1), failed]).state == state


def test_a_drop_stands_until_its_node_count_is_measured_again():
    def judged(run):
        return run.model_copy(update={"checks": against_history(run, [judged_run([1, 2, 4])], 0.1)})

    dropped = judged(judged_run([1, 2, 4], day=1, slow_node=1))
    assert verdict_after([judged(judged_run([1, 4], day=2)), dropped]).state == "fail"
    assert verdict_after([judged(judged_run([2, 4], day=2)), dropped]).state == "pass"


def crashed(workload, day=0):
    """A benchmark that measured nothing."""
    title = f"synthetic, tensorflow, {workload}"
    check = Check(name="synthetic:tensorflow", result="fail", reason=f"no memory on day {day}", workload=title)
    return judged_run([1, 2], day=day).model_copy(update={"checks": [check], "series": [], "node_counts": [1, 2]})


@pytest.mark.parametrize(("workload", "state"), [("vgg16, batch 64, gpu", "fail"), ("resnet50, batch 64, gpu", "pass")])
def test_a_crash_stands_until_its_workload_passes(workload, state):
    assert verdict_after([judged_run([1, 2], day=1), crashed(workload)]).state == state


def test_a_second_failure_of_one_check_outlasts_the_first(publish, results):
    module = publish().module
    runs = [judged_run([1, 2], module, 0, link=1e8), judged_run([1, 4], module, 1, link=1e8)]
    runs += [judged_run([1, 2], module, 2), judged_run([1, 4], module, 3)]
    states = [record(results, run).verdict_so_far.state for run in runs]
    assert states == ["fail", "fail", "fail", "pass"]


def test_a_crash_with_a_second_workload_outlasts_the_first():
    crashes = [crashed("vgg16, batch 64, gpu", day) for day in (3, 2, 1)] + [crashed("resnet50, batch 64, gpu")]
    [latest] = verdict_after([judged_run([1, 2], day=4), *crashes]).problems
    assert (latest.check.reason, latest.others) == ("no memory on day 3", [])


def test_a_drop_in_bandwidth_stands_although_training_was_timed_on_as_many_nodes():
    def judged(run):
        return run.model_copy(update={"checks": against_history(run, [judged_run([1, 4, 8]), judged_run([1, 4])], 0.1)})

    dropped = judged(judged_run([1, 4], day=1, link=1e8).model_copy(update={"series": []}))
    assert verdict_after([judged(judged_run([1, 4, 8], day=2)), dropped]).state == "fail"


def test_a_crash_that_happens_again_is_shown_as_it_was_last():
    [latest] = verdict_after([crashed("vgg16, batch 8, gpu", day) for day in (1, 0)]).problems
    assert latest.check.reason == "no memory on day 1"


def test_the_command_that_checks_again_repeats_what_failed():
    [crash] = verdict_after([crashed("vgg16, batch 8, gpu")]).problems
    assert rerun_command("B", "default", crash) == "hvdkit verify B --nodes 1,2 -S model=vgg16 -S batch=8"
    assert "--nodes 1 " in rerun_command("B", "default", crash.model_copy(update={"nodes": 1}))
    [slow] = verdict_after([judged_run([1, 2, 4], link=1e8).model_copy(update={"sweeps": []})]).problems[-1:]
    assert "--nodes 1,2,4 " in rerun_command("B", "default", slow)


@pytest.mark.parametrize(("folder", "words"), [("/sw/tf benchmarks", "'/sw/tf benchmarks'"), (None, "DIR")])
def test_the_command_that_checks_again_names_the_benchmarks(folder, words):
    check = Check(name="tf_cnn_benchmarks:tensorflow", result="fail", reason="")
    run = judged_run([1]).model_copy(update={"checks": [check], "benchmarks": folder})
    assert rerun_command("B", "default", *verdict_after([run]).problems) == f"hvdkit verify B --benchmarks {words}"


def test_a_live_build_whose_manifest_is_damaged_isnt_green(publish, results, reported, at):
    build = publish()
    record(results, night(build, 1))
    (build.folder / "manifest.json").write_text("{")
    (row,) = reported()
    assert row["state"] == hvdkit_json("list", *at)["builds"][0]["state"] == "fail"
    assert "manifest.json is damaged" in row["checks"][0]["reason"]


def test_a_module_that_failed_and_was_removed_leaves_no_red(publish, prefix, results, reported, tmp_path):
    kept, removed = publish(), publish(module="horovod/0.28.1-removed")
    record(results, night(kept, 1))
    record(results, night(removed, 1, {SCALING: "fail"}))
    delete(prefix, removed)
    assert {row["module"]: row["live"] for row in reported()} == {kept.module: True, removed.module: False}
    above_the_table = (tmp_path / "report").read_text().partition("Modules × checks")[0]
    assert "1 passed" in above_the_table and "badge fail" not in above_the_table
    reported("--format", "junit")
    assert ElementTree.parse(tmp_path / "report").find(".//failure") is None


def test_a_try_on_the_login_node_isnt_expected_of_later_builds(publish, prefix, results, reported):
    earlier, live = publish(), publish()
    record(results, night(earlier, 0, partition="local"))
    prefix.switch(live)
    record(results, night(live, 1))
    assert [(row["partition"], row["state"]) for row in reported()] == [("cpu", "pass")]


def test_list_says_what_failed_where_and_when(publish, results, at):
    results.save(night(publish(), 1, {SCALING: "fail"}, partition="gpu"))
    said = hvdkit("list", *at).stdout
    assert "not verified" not in said
    assert f"{SCALING} failed on gpu" in said and "days ago" in said


def test_default_names_the_old_failure_on_another_partition(publish, results, at):
    _, candidate = publish(), publish()
    results.save(night(candidate, 1, {SCALING: "fail"}, partition="gpu"))
    results.save(night(candidate, 9))
    done = hvdkit("default", candidate.build, *at, check=False)
    assert done.returncode == 1
    assert f"{SCALING} failed on gpu" in done.stderr
    assert f"hvdkit verify {candidate.build} --partition gpu --nodes 1,2" in done.stderr


def test_a_check_that_was_too_noisy_is_undecided_everywhere(publish, results, reported, at, tmp_path):
    _, candidate = publish(), publish()
    results.save(night(candidate, 1, {SCALING: "noisy"}))
    assert reported()[-1]["state"] == "undecided"
    assert '<span class="badge undecided">' in (tmp_path / "report").read_text()
    reported("--format", "junit")
    error = ElementTree.parse(tmp_path / "report").find(f".//testcase[@name='{SCALING}']/error")
    assert error.get("message").startswith("undecided: ")
    assert hvdkit_json("list", *at)["builds"][-1]["state"] == "undecided"
    assert "undecided" in hvdkit("default", candidate.build, *at, check=False).stderr


def no_samples(path):
    run = json.loads(path.read_text())
    run["series"][0]["points"][0]["samples"] = []
    path.write_text(json.dumps(run))


DAMAGE = {
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a dangling link": lambda path: (path.unlink(), path.symlink_to("gone")),
    "a newer format": lambda path: path.write_text('{"format": 99}'),
    "deeply nested": lambda path: path.write_text("[" * 100_000),
    "no time zone": lambda path: path.write_text(path.read_text().replace('00Z"', '00"')),
    "no samples": no_samples,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unreadable_result_costs_only_itself(publish, results, at, tmp_path, damage):
    build = publish()
    results.save(night(build, 1))
    DAMAGE[damage](path := results.save(night(build, 2)))
    listed = hvdkit("list", "--json", *at)
    assert json.loads(listed.stdout)["builds"][0]["verified"]
    for done in (listed, hvdkit("report", *at, "--output", tmp_path / "report.html")):
        assert done.stderr.count(f"warning: {path}") == 1
