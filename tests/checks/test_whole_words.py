"""A reason that quotes a long text leaves out whole words only."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from checks.judge import correctness
from checks.judge.launch import Launch
from checks.programs.correctness import float32_cases, judged
from support.commands import ROOT, run
from support.long_text import LONG_TEXTS, broken_words
from support.machine import write_program

OPTIONS = {"nodes": 1, "ranks": 1}
RANK = {"host": "n0", "rank": 0, "doing": "training"}


def mpi_reason(version_text):
    report = RANK | {"extension": {}, "mpi": {"text": version_text, "libraries": ["/mpi/libmpi.so"]}}
    return correctness.mpi_library(Launch(OPTIONS, [report]), None, None)


@pytest.mark.parametrize(
    ("name", "details"),
    [
        ("Open MPI v4.1.4", ", package: Debian OpenMPI, ident: 4.1.4, repo rev: v4.1.4, May 26, 2022"),
        ("MPICH Version: 5.0.2", " MPICH Release date: unreleased development copy"),
        ("Intel(R) MPI Library 2021.18", " for Linux* OS"),
        ("MPI VERSION : CRAY MPICH version 8.1.27.26", " (ANL base 3.4a2) MPI BUILD INFO"),
    ],
)
def test_an_mpi_is_called_by_its_name_and_version(name, details):
    assert mpi_reason(name + details) == f"{name} from /mpi/libmpi.so"


@pytest.mark.parametrize("text", LONG_TEXTS, ids=len)
def test_long_errors_output_and_version_texts(text):
    raised = Launch(OPTIONS, [RANK | {"error": text}], "", 1).failure_reason()
    printed = Launch(OPTIONS, [], text, 1).failure_reason()
    for reason in (raised, printed, mpi_reason(text)):
        assert not broken_words(reason)
        assert "..." in reason and len(reason) < 600


def test_the_values_of_a_wrong_collective():
    def any_collective(*_, **__):
        return [1234567.5] * 100

    names = ("allreduce", "allgather", "broadcast", "alltoall", "reducescatter")
    hvd = SimpleNamespace(
        rank=lambda: 0, size=lambda: 2, Sum=None, Compression=None, **dict.fromkeys(names, any_collective)
    )
    framework = SimpleNamespace(hvd=hvd, tensor=list, values=list, on_gpu=bool)
    wrong = judged(framework, SimpleNamespace(stage=str), float32_cases(framework))["allreduce"]["wrong"]
    assert set(re.findall(r"\d[\d.]*", wrong.partition(" in place of ")[0])) == {"1234567.5"}
    assert len(wrong) < 200


def test_the_error_of_a_failed_compile(tmp_path):
    install = write_program(tmp_path / "install", f"echo error: {LONG_TEXTS[0]} >&2")
    variables = (f"-Sinstall={install}", "-Svalid_prog_environs=builtin")
    reframe = (Path(sys.executable).with_name("reframe"), "-c", ROOT / "checks/compile.py", "--report-file=run.json")
    run(*reframe, *variables, "--run", cwd=tmp_path, env={"HOME": tmp_path}, check=False)
    (case,) = json.loads((tmp_path / "run.json").read_text())["runs"][0]["testcases"]
    (verdict,) = case["verdicts"]
    assert not broken_words(verdict["reason"])
    assert verdict["reason"].startswith("Horovod no longer builds: a Z") and len(verdict["reason"]) < 1000
