"""What a summary says of earlier runs: what has changed since the last one, and which of their failures still stand."""

from types import SimpleNamespace

import pytest

from hvdkit.cli import verify_summary
from hvdkit.results.changes import changes_in_run
from hvdkit.results.runs import Check
from hvdkit.results.store import Results
from hvdkit.results.verdict import record
from hvdkit.site.model import Site
from hvdkit.verify.all_modules import NightlyRun
from hvdkit.verify.run import Verified
from support.stored import night

BUILD = SimpleNamespace(module="horovod/0.28.1-a", build="horovod/0.28.1-a-20260101.aaaa")
SCALING = "synthetic-scaling:pytorch"


@pytest.fixture
def results(prefix):
    return Results(Site(), prefix)


def stored(results, run):
    record(results, run)
    return results.history(run.module, run.partition)[0]


def changes(results, run):
    return [change.text for change in changes_in_run(results, stored(results, run))]


def test_a_check_passes_again_only_when_its_failure_is_cleared(results):
    record(results, night(BUILD, 0, {SCALING: "fail"}, nodes=4))
    nights = [("pass", 2), ("pass", 2), ("fail", 2), ("fail", 2), ("pass", 2), ("pass", 4), ("pass", 4)]
    said = [
        changes(results, night(BUILD, day, {SCALING: result}, nodes=nodes))
        for day, (result, nodes) in enumerate(nights, 1)
    ]
    assert said == [[], [], [f"{SCALING} now fails"], [], [], [f"{SCALING} passes again"], []]


def test_a_faulty_node_makes_a_check_undecided_once_and_not_every_night(results):
    record(results, night(BUILD, 0))
    excused = {"checks": [Check(name="ranks:pytorch", result="skip", reason="", undecided=True, suspects=["n2"])]}
    runs = [*(night(BUILD, day).model_copy(update=excused) for day in (1, 2)), night(BUILD, 3)]
    assert [changes(results, run) for run in runs] == [
        ["ranks:pytorch is now undecided"],
        [],
        ["ranks:pytorch passes again"],
    ]


def test_a_run_that_passes_names_the_failure_that_it_left_standing(results, tmp_path, capsys):
    record(results, night(BUILD, 0, {SCALING: "fail"}, nodes=4, workload="vgg16"))
    verified = Verified(BUILD.module, BUILD.build, tmp_path, [stored(results, night(BUILD, 1, nodes=1))])
    verify_summary.show_module(verified, "slurm", " --results there")
    verify_summary.show_night(NightlyRun([verified], [], tmp_path), "slurm")
    said = capsys.readouterr().out
    assert said.count(f"{SCALING} failed on cpu") == said.count("--nodes 1,4") == said.count("vgg16") == 2
    assert "--nodes 1,4 --results there\n" in said
    (earlier,) = verify_summary.module_as_json(verified, "slurm")["earlier_problems"]
    assert (earlier["name"], earlier["result"], earlier["nodes"]) == (SCALING, "fail", 4)
