"""Quotations from long output leave out whole words only."""

import pytest

from hvdkit.diagnose.explain import excerpt, explain_text
from hvdkit.diagnose.imports import find_imports
from hvdkit.errors import InputError
from support.long_text import LONG_TEXTS, broken_words
from support.machine import write_program

each_long_text = pytest.mark.parametrize("text", LONG_TEXTS, ids=len)


@each_long_text
def test_a_line_of_a_failed_step(text):
    (line,) = excerpt(f"    {text}")
    assert not broken_words(line)
    assert line.startswith("    a") and line.endswith(" ...") and len(line) < 350


@each_long_text
def test_the_evidence_around_a_known_failure(text):
    (finding,) = explain_text(f"{text} Horovod has been shut down {text}")
    assert not broken_words(finding.evidence)
    assert "Horovod has been shut down" in finding.evidence and len(finding.evidence) < 500


def test_a_long_name_in_a_cause():
    module = "training" + "_subpackage" * 12
    (finding, *_) = explain_text(f"[1,0]<stderr>:ModuleNotFoundError: No module named '{module}'")
    assert module in finding.cause


@each_long_text
def test_the_output_of_an_interpreter_that_fails(text, tmp_path):
    (tmp_path / "train.py").touch()
    python = write_program(tmp_path / "python", f"echo {text}; exit 1")
    with pytest.raises(InputError) as error:
        find_imports(tmp_path / "train.py", python)
    assert not broken_words(str(error.value).partition("or later")[2])
