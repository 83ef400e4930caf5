"""A fault of the hardware is the node's: in the search by pairs, in an ordinary run, and in every report."""

from types import SimpleNamespace

import pytest

from hvdkit.errors import InputError
from hvdkit.publish.prefix import Prefix
from hvdkit.report import html, junit, prometheus
from hvdkit.results.check_names import required_names, with_requirements
from hvdkit.results.nodes import NodeCheck, node_statuses
from hvdkit.results.store import Results
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.values import bytes_per_second
from hvdkit.verify.cases import Case
from hvdkit.verify.check_variables import as_reframe_reads_them
from hvdkit.verify.module_or_node import required_but_not_run, with_nodes_judged
from hvdkit.verify.node_search import NodeSearch, PairResult
from hvdkit.verify.run import _with_new_measurements

JOB = SimpleNamespace(partition="gpu", queue="gpu", scheduler=scheduler_named("local"), submitting=None)


def found_in_pairs(links, least):
    def run(pair):
        reached = min(links[node] for node in pair)
        check = NodeCheck(
            name="bandwidth", result="pass" if reached >= least else "fail", reason="", shared=reached < least
        )
        return PairResult(pair, bandwidth=reached, checks={node: [check] for node in pair})

    search = NodeSearch(list(links), min_speed=0.75)
    while pairs := search.next_round():
        search.add(map(run, pairs))
    return {node: finding.fault or finding.state for node, finding in search.findings().items()}


@pytest.mark.parametrize("count", [3, 4, 5, 64])
def test_a_node_a_little_short_of_the_bandwidth_is_named_and_its_partners_are_not(count):
    links = {f"n{number}": 10 for number in range(count)}
    assert found_in_pairs(links | {"n1": 8}, least=9) == dict.fromkeys(links, "healthy") | {"n1": "low bandwidth"}


@pytest.mark.parametrize("count", [2, 3, 4, 5, 64])
def test_a_cluster_that_is_slow_everywhere_doesnt_pass(count):
    links = {f"n{number}": 10 for number in range(count)}
    assert set(found_in_pairs(links, least=20).values()) == {"low bandwidth"}


@pytest.fixture
def night(tmp_path):
    """One job on two nodes, as ReFrame reports it: `checks` are the second node's, and `failed` the module's."""

    def night(failed=None, **checks):
        claims = {name: "fail" if name == failed else "pass" for name in ("gpu-collectives", "nccl-network")}
        results = {"n1": dict.fromkeys(checks, "pass"), "n2": checks}
        entry = {
            "display_name": "HorovodGpu",
            "result": "fail" if failed or "fail" in checks.values() else "pass",
            "hosts": ["n1", "n2"],
            "verdicts": [{"name": name, "result": result, "reason": ""} for name, result in claims.items()],
            "node_verdicts": [
                {"node": [f"{node}.example", node], "name": name.replace("_", "-"), "result": result, "reason": "<why>"}
                for node, own in results.items()
                for name, result in own.items()
            ],
        }
        cases = [Case.from_report(entry, None, JOB)]
        (case,), nodes = with_nodes_judged(night, JOB, cases, lambda cases: SimpleNamespace(is_slower=False))
        return case.state, {node.node: [*node.faults] for node in nodes if node.faults}

    night.results = Results(Site(), Prefix(tmp_path), tmp_path)
    night.stored = lambda: {status.node: status.fault for status in node_statuses(night.results)}
    return night


def test_the_module_passes_on_a_sick_node_which_stays_suspect_until_that_check_passes(night):
    assert night(gpu_pcie="fail", gpu_memory="fail") == ("pass", {"n2": ["GPU memory", "narrow PCIe link"]})
    assert night(gpu_pcie="skip", gpu_memory="pass") == ("pass", {})
    assert night.stored() == {"n1": None, "n2": "narrow PCIe link"}
    night(gpu_pcie="pass")
    assert night.stored() == {"n1": None, "n2": None}


@pytest.mark.parametrize(
    ("failed", "check", "state"),
    [
        ("gpu-collectives", "gpu_bits", "undecided"),
        ("gpu-collectives", "gpu_pcie", "fail"),
        ("nccl-network", "gpu_socket", "fail"),
    ],
)
def test_a_nodes_fault_excuses_only_what_it_can_explain(night, failed, check, state):
    found, suspects = night(failed, **{check: "fail"})
    assert (found, [*suspects]) == (state, ["n2"])


def test_measuring_again_elsewhere_doesnt_forget_a_sick_node():
    checks = {"n1": [NodeCheck(name="gpu-clocks", result="fail", reason="")]}
    first = Case(name="gpu", checks=[], nodes={"n1"}, node_checks=checks)
    again = Case(name="gpu", checks=[], nodes={"n2"}, measurements={"messages": []})
    (kept,) = _with_new_measurements([first], {"gpu": again})
    assert (kept.nodes, kept.node_checks) == ({"n2"}, checks)


def test_a_required_check_of_nodes_that_is_skipped_leaves_the_run_undecided():
    results = {"gpu-pcie": "pass", "gpu-memory": "fail", "nvlink": "skip"}
    checks = [NodeCheck(name=name, result=result, reason="why") for name, result in results.items()]
    cases = [Case(name="gpu", checks=[], nodes={"n1"}, node_checks={"n1": checks})]
    required = required_names(["GPU_PCIe", "gpu-memory", "nvlink", "gpudirect"])
    found = with_requirements(required_but_not_run("gpu", cases, required), required)
    assert [(check.name, check.untested) for check in found] == [("verify:nvlink", True), ("verify:gpudirect", True)]
    assert "n1: why" in found[0].reason


def test_a_released_record_of_nodes_opens_and_its_fault_outlasts_healthy_hardware(night, tmp_path):
    (tmp_path / "nodes/gpu").mkdir(parents=True)
    (tmp_path / "nodes/gpu/20260101T000000.000000.json").write_text(
        '{"format":1,"nodes":[{"node":"n2","partition":"gpu","time":"2026-01-01T00:00:00Z","state":"suspect",'
        '"fault":"slow link","reason":"x","bandwidth":null,"speed":null}]}'
    )
    night(gpu_pcie="pass")
    assert night.stored() == {"n1": None, "n2": "slow link"}


def test_every_report_has_each_fault_and_each_skip(night):
    night(gpu_pcie="fail", gpu_memory="fail", nvlink="skip")
    nodes = node_statuses(night.results)
    metrics, page, suite = (each.render_report([], Site(), nodes) for each in (prometheus, html, junit))
    for fault in ("GPU memory", "narrow PCIe link"):
        assert f'hvdkit_suspect_node_info{{fault="{fault}",node="n2",partition="gpu"}} 1.0' in metrics
        assert fault in page and fault in suite
    assert 'hvdkit_node_check_info{check="nvlink",node="n2",partition="gpu",verdict="skip"} 1.0' in metrics
    assert '<span class="badge skip">' in page and "<why>" not in page


@pytest.mark.parametrize(
    "rate",
    [
        "25 GB/s",
        "25GBps",
        "200 Gb/s",
        "200 Gb/sec",
        "25\N{NO-BREAK SPACE}GB / s",
        "200 gbit/s",
        "200Gbps",
        "25000 MB/s",
        "25 Gbytes/s",
    ],
)
def test_a_bandwidth_as_people_write_it(rate):
    assert bytes_per_second(Site(partition={"gpu": {"bandwidth": rate}}).partition["gpu"].bandwidth) == 25e9


@pytest.mark.parametrize("rate", ["25", "25 gb/s", "200G", "0 GB/s", "fast"])
def test_an_ambiguous_bandwidth_is_refused(rate):
    with pytest.raises(ValueError, match="GB/s"):
        Site(partition={"gpu": {"bandwidth": rate}})
    with pytest.raises(InputError, match="GB/s"):
        as_reframe_reads_them({"bandwidth": rate})
