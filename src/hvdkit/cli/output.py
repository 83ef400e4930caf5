"""Results go to standard output; progress and errors to standard error."""

import contextlib
import json
import logging
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.status import Status

_PROGRESS_LINE = re.compile(r"\[ *\d+(/\d+|%)\]|Download")
_COMPILER_COMMAND = re.compile(r"(?<=\]) .*/")  # of a compiler's command line, only the last file's name is shown
_SECONDS_BETWEEN_LINES = 5.0


class _Progress(logging.Handler):
    """On a terminal, a spinner with the step's latest line. In a batch log, a line of progress now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._status: Status | None = None
        self._shown = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            say(f"warning: {message}")
        elif record.levelno == logging.INFO:
            say(f"==> {message}" if getattr(record, "step", False) else message)
        elif sys.stderr.isatty():
            self._spin(message)
        elif _PROGRESS_LINE.match(message) and time.monotonic() - self._shown > _SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            say(f"    {_COMPILER_COMMAND.sub(' ', message)}")

    def _spin(self, message: str) -> None:
        from rich.console import Console
        from rich.text import Text

        width = max(10, shutil.get_terminal_size().columns - 2)  # the spinner takes two columns
        line = textwrap.shorten(message.partition("\n")[0], width, placeholder=" ...", break_on_hyphens=False)
        text = Text(line, style="dim", no_wrap=True, overflow="ellipsis")
        if self._status is None:
            self._status = Console(stderr=True).status(text)
            self._status.start()
        self._status.update(text)

    def pause(self) -> None:
        if self._status:
            self._status.stop()
            self._status = None


_progress = _Progress()


@contextlib.contextmanager
def show_progress() -> Iterator[None]:
    logger = logging.getLogger("hvdkit")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_progress)
    try:
        yield
    finally:
        _progress.pause()
        logger.removeHandler(_progress)


def say(text: str = "") -> None:
    _progress.pause()
    print(text, file=sys.stderr, flush=True)


def show(text: str = "") -> None:
    _progress.pause()
    try:
        print(text, flush=True)
    except OSError as error:
        drop_unwritable_output()
        raise OSError(error.errno, error.strerror, "standard output") from error


def drop_unwritable_output() -> None:
    """As on a full disk. Python would try again at its exit, and report that in its own words."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show_json(content: object) -> None:
    show(json.dumps(content, indent=2, default=str))


def show_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Plain columns that are never cut, so that names can be copied and lines given to grep."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
