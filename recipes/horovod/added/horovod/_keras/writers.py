"""Of the ranks whose callbacks name the same file, only the first writes it."""

import contextlib
import os
import socket
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras.ranks import Ranks
from horovod._keras.versions import is_a, is_kerass

PATH_ATTRIBUTES = {
    "ModelCheckpoint": "filepath",
    "CSVLogger": "filename",
    "TensorBoard": "log_dir",
    "BackupAndRestore": "backup_dir",
}


@contextlib.contextmanager
def one_for_each_file(ranks: Ranks, callbacks: list[Any]) -> Iterator[list[Any]]:
    """The callbacks that this rank runs. The user's own subclass, which may do more, writes to a temporary folder."""
    targets = [_target(callback) for callback in callbacks]
    taken = _taken_by_an_earlier_rank(ranks, set(filter(None, targets)))
    with contextlib.ExitStack() as undo:
        kept = []
        for callback, target in zip(callbacks, targets, strict=True):
            if target in taken:
                if is_kerass(type(callback)) or is_a(callback, "BackupAndRestore"):
                    continue
                attribute, path = target
                undo.callback(setattr, callback, attribute, getattr(callback, attribute))
                folder = undo.enter_context(tempfile.TemporaryDirectory())
                setattr(callback, attribute, os.path.join(folder, os.path.basename(path)))
            kept.append(callback)
        yield kept


def _target(callback: Any) -> Any:
    for name, attribute in PATH_ATTRIBUTES.items():
        if is_a(callback, name) and (path := str(getattr(callback, attribute, None) or "")):
            if Path(path).is_char_device() or Path(path).is_fifo():  # such as /dev/null
                return None
            return attribute, path if "://" in path else os.path.realpath(path)
    return None


def _taken_by_an_earlier_rank(ranks: Ranks, targets: set[tuple[str, str]]) -> set[Any]:
    """One path may be the same file on two hosts, or not. So each host leaves a mark, which the others look for."""
    me, host = hvd.rank(), socket.gethostname()
    everyones = ranks.gather((host, uuid.uuid4().hex, targets))
    first_of_host: dict[Any, dict[str, int]] = {}
    for rank, (its_host, _, its_targets) in sorted(everyones.items()):
        for target in its_targets:
            first_of_host.setdefault(target, {}).setdefault(its_host, rank)
    taken = {target for target in targets if first_of_host[target][host] != me}
    if all(len(hosts) == 1 for hosts in first_of_host.values()):
        return taken

    def mark(target: tuple[str, str], rank: int) -> str:
        return os.path.join(_folder(*target), f".horovod-{everyones[rank][1]}")

    marks = {mark(target, me) for target in targets - taken if len(first_of_host[target]) > 1}
    for path in marks:
        tf.io.gfile.makedirs(os.path.dirname(path))
        tf.io.write_file(path, "")
    ranks.table([0])
    for target in targets - taken:
        if any(tf.io.gfile.exists(mark(target, rank)) for rank in first_of_host[target].values() if rank < me):
            taken.add(target)
    ranks.table([0])
    for path in marks:
        tf.io.gfile.remove(path)
    return taken


def _folder(attribute: str, path: str) -> str:
    return path if attribute.endswith("_dir") else os.path.dirname(path.partition("{")[0])
