"""Shortens versions, and text that is quoted in a message."""

import re

# A longer run of characters without a space is data, not a word, and may be cut anywhere.
_REST_OF_WORD = re.compile(r"\S{0,200}(?!\S)")


def whole_words(text: str, start: int, end: int) -> str:
    """`text[start:end]`, widened so that it cuts no word, with "..." wherever text is left out."""
    start = max(0, start)
    start -= _length_of_first_word(text[:start][::-1])
    end += _length_of_first_word(text[end:])
    before, after = "... " if start > 0 else "", " ..." if end < len(text) else ""
    return before + text[start:end] + after


def _length_of_first_word(text: str) -> int:
    word = _REST_OF_WORD.match(text)
    return word.end() if word else 0


def minor_release(version: str) -> str:
    """2.18 for 2.18.1."""
    return ".".join(version.split(".")[:2])
