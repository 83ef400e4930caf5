"""Reads the manual's pages as GitHub shows them."""

import re

from support.commands import ROOT


def without_code_blocks(text):
    """Of the same length, so that positions in it are positions in the text."""
    return re.sub(r"(?ms)^```.*?^```", lambda block: " " * len(block[0]), text)


def sections(page):
    """The text under each heading, with its subsections, by its anchor."""
    text = page.read_text()
    headings = list(re.finditer(r"(?m)^(#+) (.*)", without_code_blocks(text)))
    found = {}
    for at, heading in enumerate(headings):
        end = next((later.start() for later in headings[at + 1 :] if len(later[1]) <= len(heading[1])), None)
        anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
        found.setdefault(anchor, text[heading.end() : end])
    return found


def section(address):
    page, _, anchor = address.partition("#")
    return sections(ROOT / page)[anchor]
