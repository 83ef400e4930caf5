"""`hvdkit report --prometheus`, and the alert rules, under Prometheus's own promtool."""

import os
import re
import shutil
from statistics import median
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from hvdkit.cli.report import report
from hvdkit.results.nodes import NodeStatus, record_nodes
from hvdkit.results.runs import Check
from hvdkit.results.store import Results
from hvdkit.results.verdict import record
from hvdkit.site.model import Site
from support.commands import ROOT, hvdkit, hvdkit_json, refusal, run
from support.generated import MODULE, judged_run
from support.published import delete
from support.stored import FIRST_NIGHT, night

PROMTOOL = os.environ.get("HVDKIT_TEST_PROMTOOL") or shutil.which("promtool")
RULES = ROOT / "recipes/prometheus/alerts.yml"
ODD = 'a "b" \\ é'


@pytest.fixture
def results(prefix):
    return Results(Site(), prefix)


@pytest.fixture
def metrics(prefix, tmp_path):
    if not PROMTOOL:
        pytest.skip("needs promtool, on PATH or in HVDKIT_TEST_PROMTOOL")

    def write():
        report(prometheus=tmp_path / "horovod.prom", prefix=prefix.path)
        text = (tmp_path / "horovod.prom").read_text()
        run(PROMTOOL, "check", "metrics", input=text)
        return text

    return write


def values(text, name, *labels):
    """By these labels."""
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    return {tuple(map(each.labels.get, labels)): each.value for each in samples if each.name == f"hvdkit_{name}"}


def test_the_figures_are_in_base_units_and_cover_each_partition(publish, results, metrics):
    measured = judged_run([1, 2]).model_copy(update={"build": publish(module=MODULE).build})
    for partition in ("gpu", ODD):
        record(results, measured.model_copy(update={"partition": partition}))
    text = metrics()
    (series,), (sweep,) = measured.series, measured.sweeps
    points = {(partition, str(point.nodes)): point for partition in ("gpu", ODD) for point in series.points}
    throughput = values(text, "throughput_images_per_second", "partition", "nodes")
    assert throughput == {key: median(point.samples) for key, point in points.items()}
    assert values(text, "scaling_efficiency_ratio", "nodes") == {("1",): 1, ("2",): series.points[1].efficiency}
    assert values(text, "allreduce_latency_seconds", "nodes") == {("2",): pytest.approx(8e-4, rel=0.02)}
    assert values(text, "allreduce_bus_bandwidth_bytes_per_second", "device") == {
        ("gpu",): sweep.messages[-1].bus_bandwidth
    }
    assert values(text, "last_run_timestamp_seconds", "module") == {(MODULE,): measured.started.timestamp()}
    assert text.count(measured.build) == 1


def test_a_verdict_keeps_the_time_of_its_own_run(publish, results, metrics):
    build = publish()
    runs = [night(build, 0, {"synthetic-scaling:pytorch": "fail"}), night(build, 1, nodes=1)]
    for each in runs:
        record(results, each)
    text = metrics()
    verdict = {key for key, value in values(text, "check_verdict", "check", "verdict").items() if value}
    assert verdict == {("synthetic-scaling:pytorch", "fail"), ("ranks:pytorch", "pass")}
    times = {
        ("synthetic-scaling:pytorch",): runs[0].started.timestamp(),
        ("ranks:pytorch",): runs[1].started.timestamp(),
    }
    assert values(text, "check_timestamp_seconds", "check") == times


def test_a_module_that_the_site_wrote_has_metrics_beside_those_of_the_prefix(publish, results, metrics):
    own, easybuilds = publish(), "Horovod/0.28.1-foss-2024a"
    record(results, night(SimpleNamespace(module=easybuilds, build=easybuilds), 0))
    assert set(values(metrics(), "last_run_timestamp_seconds", "module")) == {(own.module,), (easybuilds,)}


def test_one_run_on_the_login_node_isnt_overdue_for_ever(publish, results, metrics):
    build = publish()
    record(results, night(build, 0, partition="local"))
    assert set(values(metrics(), "last_run_timestamp_seconds", "partition")) == {("local",)}
    record(results, night(build, 1))
    assert set(values(metrics(), "last_run_timestamp_seconds", "partition")) == {("cpu",)}


def test_the_rules_fire_on_what_hvdkit_writes_and_on_nothing_else(publish, prefix, results, metrics, tmp_path):
    outcomes = {
        "fine": {"gpu-placement": "skip"},
        "broken": {"training": "fail"},
        "noisy": {"synthetic-scaling": "noisy"},
    }
    outcomes |= {"slow": {"history": "fail"}, "removed": {"training": "fail"}}
    builds = {name: publish(module=f"horovod/0.28.1-{name}") for name in [*outcomes, "new", "untried"]}
    for name, outcome in outcomes.items():
        record(results, night(builds[name], 0, outcome))
    unmet = Check(name="history", result="fail", reason="required, but skipped: no earlier run")
    record(results, night(builds["new"], 0).model_copy(update={"checks": [unmet]}))
    record(results, night(publish(module=builds["fine"].module), 0, {"training": "fail"}))  # a candidate
    delete(prefix, builds["removed"])
    tested = {"partition": "cpu", "time": FIRST_NIGHT}
    suspect = NodeStatus(node="n2", state="suspect", fault="slow link", **tested)
    record_nodes(results, [NodeStatus(node="n1", state="healthy", **tested), suspect])
    text = metrics()
    assert values(text, "suspect_nodes", "partition") == {("cpu",): 1}

    def series(line):
        """promtool's clock starts at 0, so the run is moved to its first hour; it is scraped for 50 hours."""
        name, value = line.rsplit(" ", 1)
        return {"series": name, "values": f"{3600 if float(value) == FIRST_NIGHT.timestamp() else value}x1500"}

    def firing(time, *alerts):
        samples = [{"labels": f'{{alertname="{name}", {labels}}}', "value": 1} for name, labels in alerts]
        return {"expr": "count by (alertname, module, check, node) (ALERTS)", "eval_time": time, "exp_samples": samples}

    def of(name):
        return f'module="horovod/0.28.1-{name}"'

    lasting = [
        ("HorovodCheckFailed", f'{of("broken")}, check="training"'),
        ("HorovodCheckFailed", f'{of("new")}, check="history"'),
        ("HorovodCheckUndecided", f'{of("noisy")}, check="synthetic-scaling"'),
        ("HorovodSlower", of("slow")),
        ("HorovodNodeSuspect", 'node="n2"'),
    ]
    overdue = [("HorovodNotChecked", of(name)) for name in builds if name != "removed"]
    test = {
        "interval": "2m",
        "input_series": [series(line) for line in text.splitlines() if not line.startswith("#")],
        "promql_expr_test": [
            firing("1h", *lasting),
            firing("49h", *lasting, ("HorovodNotChecked", of("untried"))),
            firing("50h", *lasting, *overdue),
            firing("52h", ("HorovodMetricsMissing", "")),
        ],
    }
    unit_test = {"rule_files": [str(RULES)], "evaluation_interval": "1h", "tests": [test]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(unit_test))
    run(PROMTOOL, "check", "rules", RULES)
    run(PROMTOOL, "test", "rules", tmp_path / "test.yml")


def test_the_manual_lists_every_metric_and_alert(publish, metrics):
    publish()
    names = [*re.findall(r"# TYPE (\w+)", metrics()), *re.findall(r"alert: (\w+)", RULES.read_text())]
    manual = (ROOT / "docs/verify.md").read_text()
    assert sorted(re.findall(r"(?m)^\| `(hvdkit_\w+|Horovod\w+)`", manual)) == sorted(names)


def test_the_file_is_replaced_whole_and_a_page_is_written_only_if_asked_for(publish, prefix, tmp_path):
    publish()
    (tmp_path / "out").mkdir()
    file, options = tmp_path / "out/horovod.prom", ["--prefix", prefix.path, "--prometheus", "horovod.prom"]
    file.write_text("earlier")
    with file.open() as being_scraped:
        assert hvdkit("report", *options, cwd=file.parent, umask=0o077).stdout == f"{file}\n"
        assert being_scraped.read() == "earlier"
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o644)
    both = hvdkit_json("report", *options, "-o", "page.html", cwd=file.parent)
    assert (both["report"], both["prometheus"]) == (str(file.with_name("page.html")), str(file))
    assert "<html" in file.with_name("page.html").read_text() and "hvdkit_module_info" in file.read_text()


def test_a_file_that_the_exporter_would_never_read(publish, prefix, tmp_path):
    publish()
    assert "--prometheus: " in refusal("report", "--prefix", prefix.path, "--prometheus", tmp_path)
    assert "ends in .prom" in hvdkit("report", "--prefix", prefix.path, "--prometheus", tmp_path / "a.txt").stderr
