"""Writes docs/troubleshooting.md from the table of known failures."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from hvdkit.diagnose.advice import advice_for
from hvdkit.diagnose.table import Row, known_failures

_HEAD = """<!-- Written by scripts/make-troubleshooting from src/hvdkit/diagnose/failures/. Edit those files. -->

# Troubleshooting

[`hvdkit explain LOG`](diagnose.md#a-log) finds these failures in a log, in many more wordings than the ones quoted, and
[`hvdkit doctor`](diagnose.md#an-installation) examines an installed Horovod. If you read a log yourself, start from its
first error: "Horovod has been shut down" and the launcher's closing messages are only consequences."""


def troubleshooting() -> str:
    table = known_failures()
    index = [f"| [{kind}](#{kind}) | {meaning} |" for kind, meaning in table.kinds.items()]
    parts = [_HEAD, "\n".join(["| Kind | Meaning |", "|---|---|", *index])]
    for kind in table.kinds:
        alike: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in table.rows:
            if row.kind == kind:
                alike[row.cause, row.fix].append(row)
        parts += [f"## {kind}", *(part for rows in alike.values() for part in _entry(rows))]
    return "\n\n".join(parts)


def _entry(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    yield f"### {first.id.replace('-', ' ')}"
    advice = advice_for(first, [])
    yield textwrap.fill(advice.cause, 120, break_on_hyphens=False)
    yield _block("\n\n".join(row.example.rstrip() for row in rows))
    yield "Fix:"
    yield _block(advice.fix)


def _block(text: str) -> str:
    return f"```text\n{text}\n```"
