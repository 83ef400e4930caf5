"""What must start afresh after join() and shutdown(), where the ranks' histories have stopped being alike."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator

from horovod.common.process_sets import ProcessSet

before_join: list[Callable[[], None]] = []
after_join: list[Callable[[], None]] = []
at_shutdown: list[Callable[[], None]] = []

_unnamed: weakref.WeakKeyDictionary[ProcessSet, Iterator[int]] = weakref.WeakKeyDictionary()


def operation_name(name: str | None, process_set: ProcessSet) -> bytes:
    """Numbers unnamed collectives within their process set, so that what a rank did elsewhere can't shift them."""
    return (name or f"noname.{next(_unnamed.setdefault(process_set, itertools.count()))}").encode()


def notify(listeners: list[Callable[[], None]]) -> None:
    _unnamed.clear()
    for listener in listeners:
        listener()
