"""Short logs, each with the kind of its root cause (model-labelled), in the forms in which logs reach us."""

import re
from pathlib import Path

import pytest
import yaml

CASES = yaml.load((Path(__file__).parent / "cases.yml").read_bytes(), yaml.CSafeLoader)
WORDINGS = yaml.load((Path(__file__).parent / "wordings.yml").read_bytes(), yaml.CSafeLoader)
LABELLED = re.compile(r"<std(out|err)>:|^ *\d+: |^\[\d+\] |pid=", re.MULTILINE)


def each_line(change):
    return lambda log: "".join(change(line) + "\n" for line in log.splitlines())


def in_halves(label, between=""):
    return each_line(lambda line: f"{label}{line[: len(line) // 2]}{between}{label}{line[len(line) // 2 :]}")


SAVED = {
    "plain": lambda log: log,
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "bare-cr": lambda log: log.replace("\n", "\r"),
    "no-last-newline": str.rstrip,
    "utf-16": lambda log: log.encode("utf-16"),
    "stray-bytes": lambda log: b"\xef\xbb\xbf" + log.encode().replace(b" ", b"\xff\0 "),
    "colours": lambda log: re.sub(r"(?i)error|[a-z]{9}", "\x1b[01;31m\x1b[K\\g<0>\x1b[m", log),
    "timestamps": each_line(lambda line: f"2025-03-01T10:00:00.123Z {line}"),
    "docker": each_line(lambda line: f"#12 7.231 {line}"),
    "among-output": lambda log: "Epoch 1/9 - loss: 0.25\n" * 1420 + log + "Epoch 2/9 - loss: 0.21\n" * 50,
}
LAUNCHED = {
    "tagged": each_line(lambda line: f"[1,0]<stderr>:{line}"),
    "gloo": each_line(lambda line: f"Sat Mar  1 10:00:00 2025[0]<stderr>:{line}"),
    "srun": each_line(lambda line: f" 0: {line}"),
    "hydra": each_line(lambda line: f"[0] {line}"),
    "ray": each_line(lambda line: f"\x1b[36m(Worker pid=77, ip=10.0.0.2)\x1b[0m {line}"),
    "broken": in_halves("[1,0]<stderr>:"),
    "open-mpi-5": each_line(lambda line: f"[prterun-n1-77@1,0]<stderr>: {line}"),
    "broken-ray": in_halves("(Worker pid=77) "),
    "interleaved": in_halves("[1,0]<stderr>:", between="[1,1]<stdout>:step 7\n"),
}


def root(found):
    return found.findings[0].kind if found.findings else None


@pytest.mark.parametrize("name", CASES)
def test_the_root_cause_comes_first_however_the_log_was_saved(name, explained):
    case = CASES[name]
    forms = SAVED if LABELLED.search(case["log"]) else SAVED | LAUNCHED
    if re.search(r"(?m)^ *\d+: |^\[\d+\] ", case["log"]):  # such labels count only at the start of a line
        forms = {form: change for form, change in forms.items() if form not in ("timestamps", "docker")}
    assert {form: root(explained(change(case["log"]))) for form, change in forms.items()} == dict.fromkeys(
        forms, case["kind"]
    )


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["kind"] is None])
def test_only_an_unknown_error_is_shown_where_there_is_no_finding(name, explained):
    first = explained(CASES[name]["log"]).first_error
    assert (first and first.line) == CASES[name].get("first_error")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "cure" in case])
def test_the_first_finding_has_the_cure(name, explained):
    assert CASES[name]["cure"] in explained(CASES[name]["log"]).findings[0].fix


@pytest.mark.parametrize("kind", WORDINGS)
def test_each_wording_has_its_kind_and_a_fix(kind, explained):
    for log in WORDINGS[kind]:
        found = explained(log)
        assert (root(found) or ("quoted" if found.first_error else "nothing")) == kind, log
        assert all(finding.fix for finding in found.findings), log


def test_a_kill_comes_before_the_complaints_of_those_that_it_left(explained):
    log = "[1,0]<stderr>:Horovod has been shut down.\nprocess rank 3 with PID 0 on node n1 exited on signal 9 (Killed)."
    assert explained(log).findings[0].line == 2


def test_pickling_is_blamed_only_where_something_was_pickled(explained):
    log = "[1,0]<stderr>:ModuleNotFoundError: No module named 'albumentations'\n"
    assert "pickle" not in explained(log).findings[0].cause
    assert "pickle" in explained(f"[1,0]<stderr>:  cloudpickle.loads(text)\n{log}").findings[0].cause
