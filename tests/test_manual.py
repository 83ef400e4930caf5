"""Whatever leads into the manual, or out of it, arrives."""

import re

import pytest

from support.commands import ROOT
from support.manual import sections, without_code_blocks

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.md")])
SOURCE_FOLDERS = [".ci", "checks", "envs", "examples", "recipes", "scripts", "src", "tests"]


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", without_code_blocks(page.read_text()))


def resolves(address, start):
    path, _, anchor = address.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in sections(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_every_page_that_the_source_names_exists():
    files = [file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*") if file.is_file()]
    named = {
        (address, str(file.relative_to(ROOT)))
        for file in files
        if file.suffix != ".pyc" and ROOT / "tests/released" not in file.parents
        for address in re.findall(r"(?<![\w/])docs/[\w-]+\.(?:md|svg|csv)(?:#[\w-]+)?", file.read_text(errors="ignore"))
    }
    assert named
    assert sorted(each for each in named if not resolves(each[0], ROOT / "README.md")) == []
