"""Picks the lines of a row's fix that suit the log, and fills in names and numbers from it, and commands."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from hvdkit.diagnose.finding import rank_ranges
from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.table import Row, any_of, known_failures
from hvdkit.journal import redact
from hvdkit.text import whole_words

PLACEHOLDER = re.compile(r"<([a-z-]+)(?: (--[^<>]+))?>")
CONDITION = re.compile(r"<(on|if|unless|else) ?([^<>]*)>")
_NAME_WIDTH = 100
# Horovod lists each rank with its tensors, and adds "!" where it shuts the job down. Old releases list each tensor.
_BY_RANK = re.compile(r"(?:^|\s)(?P<ranks>\d{1,6})!?: \[(?P<tensors>[^\]]*)")
_BY_TENSOR = re.compile(r"(?P<tensors>\S+) \[missing ranks: (?P<ranks>\d{1,6}(?:, \d{1,6})*)")
_MAX_TENSORS = 3
_TENSOR_WIDTH = 100


@dataclass(frozen=True)
class Advice:
    cause: str
    fix: str


def advice_for(row: Row, evidence: Sequence[bytes], seen: Collection[str] = ()) -> Advice:
    """`evidence` is the message that the row matched. With none, the advice is general, and has all its cases."""

    def replacement(placeholder: re.Match[str]) -> str:
        name, options = placeholder.groups("")
        if name == "build":
            return _in_own_environment(options)
        if name == "rebuild":  # a log doesn't say which of the two the user has
            return f"{_in_own_environment(options)}\n{_with_loaded_module(options)}"
        if name == "who-is-missing":
            return who_is_missing(evidence)
        if name == "name":
            return _captured(row.match, evidence) or "NAME"
        value = known_failures().values[name]
        return _captured(value.match, evidence) or value.otherwise

    message = b"\n".join(evidence).decode(errors="ignore").lower()
    fix = "\n".join(_lines_that_apply(row.fix, message, seen) if evidence else _all_cases(row.fix))
    return Advice(PLACEHOLDER.sub(replacement, row.cause), PLACEHOLDER.sub(replacement, fix))


def _cases(fix: str) -> Iterator[tuple[str, str, str]]:
    for line in fix.splitlines():
        condition = CONDITION.match(line)
        yield (condition[1], condition[2], line[condition.end() :]) if condition else ("", "", line)


def _lines_that_apply(fix: str, message: str, seen: Collection[str]) -> Iterator[str]:
    has_a_case = False
    for word, argument, line in _cases(fix):
        is_said = word == "on" and any(words in message for words in argument.lower().split("|"))
        has_a_case |= is_said
        if {"": True, "on": is_said, "else": not has_a_case, "if": argument in seen, "unless": argument not in seen}[
            word
        ]:
            yield line


def _all_cases(fix: str) -> Iterator[str]:
    for word, argument, line in _cases(fix):
        if word != "if":
            yield f"[{argument.partition('|')[0]}] {line}" if word == "on" else "[otherwise] " * (word == "else") + line


def _captured(patterns: str, lines: Sequence[bytes]) -> str:
    pattern = Pattern(any_of(patterns))
    captured = next(filter(None, map(pattern.group, lines)), b"")
    return whole_words(captured.decode(errors="ignore"), 0, _NAME_WIDTH)


def _in_own_environment(options: str) -> str:
    """`--python` alone builds for CPUs even beside a CUDA framework, so the command always says `--gpu`."""
    command = f'hvdkit install --python "$(which python)" {options}'.rstrip()
    if "--gpu" in options:
        return f"In your own environment: {command}"
    remark = "" if "--cuda" in options else " (for CPUs, leave out --gpu nccl)"
    return f"In your own environment{remark}: {command} --gpu nccl"


def _with_loaded_module(options: str) -> str:
    """With nothing to change, `--like` alone would answer that the build is up to date."""
    command = f'hvdkit install --like "$HVDKIT_BUILD" {options or "--upgrade"}'
    return f"With a module of hvdkit's loaded: {command}"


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
