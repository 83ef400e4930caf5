"""A scheduler's options as lists of words, and as the text of a directive."""

import re
import shlex
from collections.abc import Mapping

from hvdkit.errors import InputError
from hvdkit.site.schedulers.table import Submitting

Option = list[str]  # its name and its value, as one word or two


def split_into_options(words: list[str]) -> list[Option]:
    """Each option with its value, where that is a word of its own."""
    options: list[Option] = []
    for word in words:
        if options and not word.startswith("-") and re.fullmatch(r"-[\w-]+", options[-1][-1]):
            options[-1].append(word)
        else:
            options.append([word])
    return options


def as_searchable_text(options: list[Option]) -> str:
    """For the scheduler table's patterns. A value ends at its first space, or its text could pass for options."""
    return " ".join(word.partition(" ")[0] for option in options for word in option)


def filled_in(words: list[str], values: Mapping[str, object]) -> list[str]:
    """Not `str.format`: a site's GPU request may hold other braces."""
    return [re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), word) for word in words]


def as_directive(option: Option, row: Submitting) -> str:
    """The text that the scheduler reads back as exactly these words."""
    text = shlex.join(option)
    if re.search(r"[\x00-\x1f]", text):
        raise InputError(f"The scheduler option {text!r} holds a line break or control character.")
    return text.replace("\\", "\\\\") if row.backslash_escapes_in_quotes else text
