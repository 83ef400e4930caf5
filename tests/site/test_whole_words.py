"""Notes that quote a scheduler's long answer leave out whole words only."""

import os

import pytest

from hvdkit.site.schedulers.find import detect_scheduler
from hvdkit.site.schedulers.survey import Survey
from support.long_text import LONG_TEXTS, broken_words
from support.machine import write_program


@pytest.mark.parametrize("text", LONG_TEXTS, ids=len)
def test_a_line_that_isnt_understood(text):
    survey = Survey()
    survey.not_understood("sinfo", [text])
    assert not broken_words(survey.notes[0])


@pytest.mark.parametrize("text", LONG_TEXTS, ids=len)
def test_the_version_of_an_unknown_scheduler(text, tmp_path, monkeypatch):
    for name in ("qsub", "qstat"):
        write_program(tmp_path / name, f"echo {text}")
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    notes = []
    detect_scheduler(notes)
    assert not broken_words(notes[0].partition(" says ")[2])
