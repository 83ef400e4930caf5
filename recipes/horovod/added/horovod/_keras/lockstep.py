"""Gives all ranks the same number of steps, whatever their numbers of batches.

Each rank reads a few batches ahead, and they tell each other their sizes, so that most steps need no message. A rank
that has run out repeats a batch, which counts for nothing. It thus runs every collective and callback of the others.
"""

import collections
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras.ranks import Ranks

MOST_BATCHES_AHEAD = 32
MOST_BYTES_AHEAD = 64 * 2**20


class Turn(NamedTuple):
    batch: Any
    rows: int  # 0 if the batch is only repeated
    share: float  # of all ranks' rows, times the number of ranks


class Lockstep:
    """One epoch. With `reads_ahead`, some steps may pass before the ranks learn that one `wants_to_stop`."""

    def __init__(
        self, ranks: Ranks, batches: Iterator[Any], wants_to_stop: Callable[[], bool], reads_ahead: bool
    ) -> None:
        self.ranks, self.batches, self.wants_to_stop, self.reads_ahead = ranks, batches, wants_to_stop, reads_ahead
        self.waiting: collections.deque[tuple[Any, int]] = collections.deque()
        self.has_ended = False

    def __iter__(self) -> Iterator[Turn]:
        batch, depth, size = None, 0, self.ranks.process_set.size()
        while True:
            self._read(1, up_to=1)
            rows = [rows for _, rows in self.waiting] + [0] * (MOST_BATCHES_AHEAD - len(self.waiting))
            table = self.ranks.table([hvd.rank(), self.wants_to_stop(), self.has_ended, *rows]).astype(int)
            ranks, stops, has_ended, everyones = table[:, 0], table[:, 1], table[:, 2] > 0, table[:, 3:]
            counts = (everyones > 0).sum(1)
            if stops.any() or not counts.any():
                return
            if batch is None:
                batch = self.waiting[0][0] if self.waiting else None
                if not counts.all():  # a rank with no batch at all needs one to repeat
                    batch = self.ranks.send(batch, int(ranks[counts.argmax()]))
                depth = _depth(batch) if self.reads_ahead else 0

            steps = counts.max() if has_ended.all() else counts[~has_ended].min()
            for total in everyones[:, :steps].sum(0).tolist():
                batch, own_rows = self.waiting.popleft() if self.waiting else (batch, 0)
                yield Turn(batch, own_rows, own_rows * size / total)
                self._read(2, up_to=depth)  # little by little, so that the input pipeline works beside the steps
            if has_ended.all():
                return

    def _read(self, count: int, up_to: int) -> None:
        goal = min(len(self.waiting) + count, up_to)
        while len(self.waiting) < goal and not self.has_ended:
            batch = next(self.batches, None)
            self.has_ended = batch is None
            if not self.has_ended and (rows := _rows(batch)):
                self.waiting.append((batch, rows))


def _rows(batch: Any) -> int:
    """As Keras counts them for the loss that it reports."""
    shapes = (each.shape for each in tf.nest.flatten(batch) if tf.is_tensor(each))
    return int(next((shape[0] for shape in shapes if shape.rank), 1))


def _depth(batch: Any) -> int:
    tensors = [each for each in tf.nest.flatten(batch, expand_composites=True) if isinstance(each, tf.Tensor)]
    size = sum(each.shape.num_elements() * each.dtype.size for each in tensors)
    return int(min(MOST_BATCHES_AHEAD, MOST_BYTES_AHEAD // max(size, 1)))
