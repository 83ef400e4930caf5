"""The table is sound, and the page is what it says."""

import io
import re
from typing import get_args

import pytest

from hvdkit.diagnose.advice import advice_for
from hvdkit.diagnose.looks import LOOKS
from hvdkit.diagnose.page import troubleshooting
from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.scan import Scan
from hvdkit.diagnose.table import FOLDER, QUOTED, Role, known_failures
from support.commands import ROOT

TABLE = known_failures()


@pytest.mark.parametrize("row", [row for row in TABLE.rows if row.example], ids=lambda row: row.id)
def test_each_row_explains_its_own_example(row, explained):
    scan = Scan()
    scan.read(io.BytesIO(row.example.encode()))
    own = next(found for found in scan.results() if found.row is row)
    first = explained(row.example).findings[0]
    assert (first.kind, first.line) == (row.kind, own.place[1])
    assert first.fix and not re.search(r"\bNAME\b", first.cause)


def test_rows_are_complete_and_no_two_spell_out_the_same_advice():
    for row in TABLE.rows:
        assert row.role in get_args(Role)
        assert all([row.kind, row.cause, row.fix]) == (row.role not in ("noise", *QUOTED)), row.id
    with_examples = [(row.cause, row.fix) for row in TABLE.rows if row.example]
    assert sorted(with_examples) == sorted({(row.cause, row.fix) for row in TABLE.rows if row.fix})
    assert {row.kind for row in TABLE.rows} - {""} == set(TABLE.kinds)
    assert {row.look for row in TABLE.rows} - {""} == set(LOOKS)


def test_names_are_unique_defined_and_used():
    files = [path for path in FOLDER.glob("*.yml") if path.stem not in ("kinds", "values")]
    names = [name for path in files for name in re.findall(r"(?m)^([\w-]+):$", path.read_text())]
    assert len(names) == len(set(names))
    opened = {name for row in TABLE.rows for name in (row.after, *row.not_after) if name}
    seen = {name for row in TABLE.rows for name in row.if_seen + row.unless_seen}
    seen |= {name for row in TABLE.rows for name in re.findall(r"<(?:if|unless) ([\w-]+)>", row.fix)}
    seen |= {"setting", "launched-many"}  # the code asks for these
    assert opened <= {mark.id for mark in TABLE.marks if mark.reach}
    assert {mark.id for mark in TABLE.marks} <= opened | seen <= set(names)
    roles = {row.id: row.role for row in TABLE.rows}
    assert all(roles[other] == row.role for row in TABLE.rows for other in row.outranks)


def test_every_pattern_stands_alone_and_needs_some_text():
    for entry in [*TABLE.rows, *TABLE.marks]:
        for pattern in entry.match.splitlines():
            assert Pattern(pattern).find(b"step 1") is None, pattern


def test_names_from_a_log_are_safe_to_paste_into_a_shell():
    for row in TABLE.rows:
        hostile = re.sub(r"\b(n\d|mlx5_\d|4711|scratch)\b", r"\1$(reboot)`reboot`;reboot", row.example)
        assert "reboot`" not in advice_for(row, hostile.encode().splitlines()).fix, row.id
        assert "<name>" not in row.fix, "a row's own group may match anything, so it belongs in the cause"


def test_the_page_is_current():
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert page == troubleshooting() + "\n", "run scripts/make-troubleshooting"
