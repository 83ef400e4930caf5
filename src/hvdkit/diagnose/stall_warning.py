"""Reads from Horovod's stall warning which ranks haven't joined which collectives."""

import re
from collections.abc import Iterable, Iterator

from hvdkit.diagnose.finding import rank_ranges
from hvdkit.journal import redact
from hvdkit.text import whole_words

# Horovod lists each rank with its tensors, and adds "!" where it shuts the job down. Old releases list each tensor.
_BY_RANK = re.compile(r"(?:^|\s)(?P<ranks>\d{1,6})!?: \[(?P<tensors>[^\]]*)")
_BY_TENSOR = re.compile(r"(?P<tensors>\S+) \[missing ranks: (?P<ranks>\d{1,6}(?:, \d{1,6})*)")
_MAX_TENSORS = 3
_TENSOR_WIDTH = 100


def who_is_missing(lines: Iterable[bytes]) -> str:
    """Such as "Ranks 1-3 have not joined 'allreduce.loss'"."""
    ranks: set[int] = set()
    tensors: dict[str, None] = {}
    for entry in _entries(lines):
        ranks.update(map(int, entry["ranks"].split(", ")))
        tensors |= dict.fromkeys(entry["tensors"].removesuffix(" ...").split(", "))
    if not ranks:
        return "Some ranks have not joined a collective"
    named = ", ".join(f"'{whole_words(tensor, 0, _TENSOR_WIDTH)}'" for tensor in list(tensors)[:_MAX_TENSORS])
    if len(tensors) > _MAX_TENSORS:
        named += " and more"
    who = f"Rank {rank_ranges(ranks)} has" if len(ranks) == 1 else f"Ranks {rank_ranges(ranks)} have"
    return f"{who} not joined {named}"


def _entries(lines: Iterable[bytes]) -> Iterator[re.Match[str]]:
    for line in lines:
        text = redact("".join(filter(str.isprintable, line[:1000].decode(errors="ignore"))))
        if entry := _BY_TENSOR.search(text) or _BY_RANK.search(text):
            yield entry
