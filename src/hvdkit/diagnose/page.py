"""Writes docs/troubleshooting.md from the table of known failures."""

import textwrap
from collections.abc import Iterator

from hvdkit.diagnose.advice import advice_for
from hvdkit.diagnose.table import Row, known_failures

_HEAD = """<!-- Written by scripts/make-troubleshooting from src/hvdkit/diagnose/failures/. Edit those files. -->

# Troubleshooting

[`hvdkit explain LOG`](diagnose.md#a-log) finds these failures in a log, in many more wordings than the ones quoted, and
[`hvdkit doctor`](diagnose.md#an-installation) examines an installed Horovod. If you read a log yourself, start from its
first error: "Horovod has been shut down" and the launcher's closing messages are only consequences.
A fix's line that begins with words in brackets is for a message that has those words."""


def troubleshooting() -> str:
    table = known_failures()
    parts = [_HEAD]
    for kind, meaning in table.kinds.items():
        entries = ["\n".join(_entry(row)) for row in table.rows if row.kind == kind and row.example]
        parts += [f"## {kind}", meaning, "```text\n" + "\n\n".join(entries) + "\n```"]
    return "\n\n".join(parts)


def _entry(row: Row) -> Iterator[str]:
    advice = advice_for(row, [])
    yield from (f"| {line.strip()}" for line in row.example.splitlines())
    yield from textwrap.wrap(advice.cause, 120, break_on_hyphens=False)
    yield "Fix: " + advice.fix.replace("\n", "\n     ")
