"""`hvdkit report`, and the verdict that it shows, on generated results."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hvdkit.errors import InputError
from hvdkit.report.chart import HEIGHT, WIDTH, Chart, Dot, Line
from hvdkit.report.html import render_report
from hvdkit.results.nodes import NodeStatus, record_nodes
from hvdkit.results.runs import Check
from hvdkit.results.status import RUNS_SHOWN, ModuleStatus, module_statuses
from hvdkit.results.store import Results
from hvdkit.results.verdict import build_verdict, record, verdict_after
from hvdkit.site.model import Site
from support.commands import hvdkit_json
from support.generated import MODULE, judged_run


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    @property
    def structure(self):
        return [(tag, list(attributes)) for tag, attributes in self.tags]


@pytest.fixture
def results(prefix):
    return Results(Site(), prefix)


def scaling(run):
    return next(check for check in run.checks if check.kind == "synthetic-scaling")


def test_1024_nodes_get_a_verdict_a_cause_and_a_page(publish, prefix, results, tmp_path):
    counts = [1, 4, 16, 64, 1024]
    healthy = judged_run(counts)
    throttled = judged_run(counts, day=1, link=5e8)
    dragged = judged_run(counts, day=2, slow_node=700)
    assert [scaling(run).result for run in (healthy, throttled, dragged)] == ["pass", "fail", "fail"]
    assert re.search(r"9\d% \(.*\) on 1024 nodes", scaling(healthy).reason)
    assert re.search(r"Likely cause: the network[^;]*$", scaling(throttled).reason)
    assert re.search(r"on 1024 nodes.*Likely cause: a slow node[^;]* nid0700 \(40%\)[^;]*$", scaling(dragged).reason)

    build = publish(module=MODULE).build
    never_verified = publish(module="horovod/0.28.1-untried").module
    for run in (healthy, throttled, dragged):
        results.save(run.model_copy(update={"build": build}))
    written = hvdkit_json("report", "--prefix", prefix.path, cwd=tmp_path)
    assert {row["module"]: row["state"] for row in written["modules"]} == {MODULE: "fail", never_verified: "unverified"}
    html = Path(written["report"]).read_text()
    page = Page(html)
    assert page.text.index("nid0700") < page.text.index("Modules × checks") < page.text.index("the network")
    assert "images/s, 4,096 ranks" in page.text
    assert [svg["aria-label"].split()[:2] for svg in page.all("svg")] == [
        *(["Images", "per"], ["Scaling", "efficiency,"], ["Allreduce", "bus"], ["Images", "per"])
    ]
    assert all(0 < float(dot["cx"]) < WIDTH and 0 < float(dot["cy"]) < HEIGHT for dot in page.all("circle"))
    assert [run["class"] for run in page.all("i")] == ["pass", "fail", "fail"]
    assert not re.search(r'<script|<link|src=|url\(|@import|href="[^#]', html)
    assert len(html) < 50_000


def test_a_chart_puts_values_where_its_axes_say():
    dots = [Dot(1, 1), Dot(10, 100), Dot(100, 10), Dot(50, 0), Dot(50, float("nan"))]
    page = Page(Chart("", "", [Line("", dots, 0)], {1: "", 10: "", 100: ""}, log_x=True, log_y=True).svg())
    levels = [text["y"] for text in page.all("text") if text.get("text-anchor") == "end"]
    ticks = sorted((text["x"] for text in page.all("text")[4:7]), key=float)
    expected = [(ticks[0], levels[0]), (ticks[1], levels[2]), (ticks[2], levels[1])]
    assert [(dot["cx"], dot["cy"]) for dot in page.all("circle")] == expected
    assert float(ticks[1]) * 2 == float(ticks[0]) + float(ticks[2])


def test_rerunning_one_check_hides_no_other():
    failed = judged_run([1, 2], link=1e8)
    partial = failed.model_copy(update={"complete": False, "checks": [Check(name="ranks", result="pass", reason="")]})
    assert verdict_after([partial, failed]).state == "fail"
    assert verdict_after([judged_run([1, 2]), failed]).state == "pass"


def page_with(text, run=judged_run([1, 2])):  # noqa: B008
    log = "/" + text.partition("://")[0]
    checks = [Check(name=f"{result}:{text}", result=result, reason=text, log=log) for result in ("fail", "skip")]
    series = [run.series[0].model_copy(update={"workload": text})]
    sweeps = [run.sweeps[0].model_copy(update={"framework": text})]
    changed = run.model_copy(update={"build": text, "checks": checks, "series": series, "sweeps": sweeps})
    return Page(
        render_report(
            [ModuleStatus(text, text, text, verdict_after([changed]), [changed, changed], built_with=text)], Site()
        )
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(st.lists(st.sampled_from([*"<>&\"'\\$é \n", "</title>", "<script>", "{{ 1 }}", "&lt;", "<!--"]), min_size=1))
@example(['"><img src=x onerror=alert(1)>'])
def test_any_text_stays_text(pieces):
    text = f"a{''.join(pieces)}z"
    page, plain = page_with(text), page_with("plain")
    assert page.structure == plain.structure
    assert page.text.replace(text, "plain").count("plain") == plain.text.count("plain")


def test_backticks_become_code_and_what_they_hold_stays_text():
    page = page_with("give `--only <b>` a try")
    assert "give --only <b> a try" in page.text
    assert len(page.all("code")) > len(page_with("plain").all("code"))
    assert len(page.all("b")) == len(page_with("plain").all("b"))


def test_checks_that_dont_apply_are_grey():
    style = page_with("plain").text
    assert re.search(r"\.skip[^{]*\{ --tone: var\(--(\w+)\)", style)[1] == "faint"


def test_the_view_of_1024_nodes(publish, prefix, results, tmp_path):
    publish()
    (prefix.path / "site.toml").write_text('scheduler.kind = "slurm"')
    faulty = {"state": "suspect", "fault": "slow link", "reason": "at best 9 MB/s"}
    tested = {"partition": "gpu", "time": judged_run([1]).started, "state": "healthy"}
    nodes = [NodeStatus(node=f"n{number}", **tested | (faulty if number in (7, 8) else {})) for number in range(1024)]
    record_nodes(results, nodes)
    written = hvdkit_json("report", "--prefix", prefix.path, cwd=tmp_path)
    page = Page(Path(written["report"]).read_text())
    assert [suspect["node"] for suspect in written["suspects"]] == ["n7", "n8"]
    assert [mark["class"] for mark in page.all("b") if "title" in mark] == ["pass"] * 7 + ["fail"] * 2 + ["pass"] * 1015
    assert "scontrol update NodeName='n[7-8]' State=DRAIN" in page.text


def test_no_credentials_reach_the_page():
    page = page_with("see https://ada:s3cret@mirror.example/t/abcdef-0123456789-secret/conda")
    assert "mirror.example" in page.text
    assert not re.search("ada:|s3cret|-secret", page.text + str(page.tags))


def test_long_histories_are_not_read(publish, prefix, results, monkeypatch):
    """What keeps `report` and `list` quick with tens of thousands of results."""
    manifest, run = publish(module=MODULE), judged_run([1, 2])
    run = run.model_copy(update={"build": manifest.build})
    record(results, run)
    (newest,) = results.paths(MODULE, "gpu")
    for number in range(300):
        newest.with_name(f"2025{number:04}T000000.000000-{newest.name.partition('-')[2]}").hardlink_to(newest)
    opened, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path.parent) or read_bytes(path))
    assert build_verdict(results, manifest).verified
    assert opened.count(newest.parent) == 1
    assert (
        len(module_statuses(prefix, prefix.manifests(), results, None)[0].runs)
        == RUNS_SHOWN
        == opened.count(newest.parent) - 2
    )


def test_damaged_newer_and_missing_results(prefix, results, caplog):
    with pytest.raises(InputError, match="Run `hvdkit verify`"):
        module_statuses(prefix, prefix.manifests(), results, None)
    saved = results.save(judged_run([1, 2]))
    with pytest.raises(InputError, match=f"did you mean '{MODULE}'"):
        module_statuses(prefix, prefix.manifests(), results, MODULE + "x")
    saved.with_name("3000.json").write_text(saved.read_text()[:99])
    assert [len(status.runs) for status in module_statuses(prefix, prefix.manifests(), results, MODULE)] == [1]
    assert "3000.json is damaged" in caplog.text
    saved.with_name("3000.json").write_text('{"format": 99}')
    assert module_statuses(prefix, [], Results(Site(), prefix), None)[0].state == "pass"
    assert "needs a newer hvdkit" in caplog.text
