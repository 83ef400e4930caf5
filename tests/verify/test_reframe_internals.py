"""Notices when a release of ReFrame changes what reframe_internals.py relies on."""

import ast
import inspect

import pytest
from reframe.core.backends import getscheduler
from reframe.core.schedulers import Job

from support.commands import ROOT, hvdkit, refusal


@pytest.fixture
def verify_words(publish, prefix):
    publish()
    return ["verify", "--prefix", prefix.path, "--only=correctness"]


def test_no_other_file_imports_reframe():
    def imports(path):
        nodes = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        return {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in nodes}

    assert [path.name for path in ROOT.glob("src/**/*.py") if "reframe" in imports(path)] == ["reframe_internals.py"]


def test_each_job_is_noted_and_its_result_shown(verify_words, prefix):
    done = hvdkit(*verify_words, "--set=python=false", check=False)
    assert "Correctness with tensorflow on local: FAIL" in done.stderr
    (noted,) = prefix.path.glob("results/logs/*/local-jobs.txt")
    assert noted.read_text().strip().isdecimal()


@pytest.mark.parametrize("setting", ["batch=many", "stall_seconds=0"], ids=["its type", "a hook"])
def test_a_value_that_a_check_refuses_stops_the_run(verify_words, prefix, setting):
    assert "refuse a variable's value" in refusal(*verify_words, "--set", setting)
    assert not list(prefix.path.glob("results/logs/*/local-jobs.txt"))


def test_jobs_keep_their_state_where_it_is_corrected():
    assert "return self._state" in inspect.getsource(Job.state.fget)
    assert "job._completed = True" in inspect.getsource(getscheduler("pbspro").poll)
