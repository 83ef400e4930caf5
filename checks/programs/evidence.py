"""Each process keeps its own record of what it saw and how far it came.

The records go to files, because launchers interleave the output of different ranks, and lose it when one is killed.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import re
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LONGEST_WORD = 200  # a longer run of characters without a space is data, and may be cut anywhere


class Evidence:
    def __init__(self, folder: Path) -> None:
        self.stem = f"{folder}/{socket.gethostname()}.{os.getpid()}"
        self.options: dict[str, Any] = json.loads((folder / "options.json").read_text())
        self._records = Path(f"{self.stem}.jsonl").open("w", buffering=1)  # noqa: SIM115 - for the life of the process
        self._hang = Path(f"{self.stem}.hang").open("w")  # noqa: SIM115
        self._stages = 0

    def record(self, **facts: Any) -> None:
        self._records.write(json.dumps(facts) + "\n")

    def stage(self, doing: str, watched: bool = True) -> None:
        """Record what the process does next. If a watched stage outlasts `stall_seconds`, save a traceback and exit."""
        self._stages += 1
        self.record(doing=doing, stages=self._stages, time=time.time())
        faulthandler.cancel_dump_traceback_later()
        if watched:
            # Unlike a Python thread or a signal handler, this works while MPI holds the interpreter.
            faulthandler.dump_traceback_later(self.options["stall_seconds"], file=self._hang, exit=True)


@contextlib.contextmanager
def collecting() -> Iterator[Evidence]:
    """Records a program's start, and its error or its end. The program's one argument is the folder of its launch."""
    evidence = Evidence(Path(sys.argv[1]).absolute())
    for name, value in evidence.options.get("environment", {}).items():  # not every launcher forwards variables itself
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    evidence.record(host=socket.gethostname(), pid=os.getpid(), python=sys.executable)
    try:
        yield evidence
    except Exception as error:
        evidence.record(error=f"{type(error).__name__}: {error}")
        traceback.print_exc()
        os._exit(1)  # an orderly exit would wait for ranks that are waiting for this one
    evidence.stage("shutting down")
    evidence.record(finished=True)


def shortened(text: str, length: int) -> str:
    """The first `length` characters, the rest of the word that they end in, and "..." if more follows."""
    rest_of_word = re.match(rf"\S{{0,{LONGEST_WORD}}}(?!\S)", text[length:])
    end = length + (rest_of_word.end() if rest_of_word else 0)
    return text if end >= len(text) else f"{text[:end]} ..."
