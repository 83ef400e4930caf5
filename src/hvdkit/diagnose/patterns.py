"""Patterns for logs. They are RE2's, which never backtrack, so that no line can make a search slow."""

from collections.abc import Iterable
from typing import Any

import re2


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # so that `.` is any byte
    options.case_sensitive = False
    options.never_nl = True
    options.max_mem = 48 << 20
    return options


class Pattern:
    def __init__(self, pattern: str) -> None:
        self._compiled = re2.compile(f"(?m){pattern}".encode(), _options())

    def find(self, text: bytes, start: int = 0) -> int | None:
        match = self._compiled.search(text, start)
        return int(match.start()) if match else None

    def group(self, text: bytes) -> bytes | None:
        """What the first group that took part has matched."""
        match = self._compiled.search(text)
        return next(filter(None, match.groups()), None) if match else None


class PatternSet:
    """Tries any number of patterns in one pass over the text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._set = re2.Set.SearchSet(_options())
        for pattern in patterns:
            self._set.Add(f"(?m){pattern}".encode())
        self._set.Compile()

    def matching(self, text: bytes) -> list[int]:
        return sorted(self._set.Match(text) or ())
