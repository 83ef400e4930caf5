"""One small allreduce in every step, which says what kind of gradient each rank has for each variable.

It travels with the gradients, and a rank whose gradients are all dense sends them without waiting for it.
A rank that has called join() adds zeros, and so is not counted.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.reduction.missing import Missing

DENSE, SPARSE, FROM_EARLIER_PASS, MISSING, MUST_STAY_NONE = KINDS = range(5)


class Census(NamedTuple):
    """Shares of the process set, from 0 to 1."""

    checking_replicas: Any
    kinds: Any  # a row for each variable, and a column for each of KINDS
    anyone_supplied: Any  # whether some rank will get a gradient where its last backward pass gave None

    def anyone_dense(self, position: int) -> Any:
        return self.kinds[position, DENSE] + self.kinds[position, FROM_EARLIER_PASS] > 0

    def anyone_sparse(self, position: int) -> Any:
        return self.kinds[position, SPARSE] > 0

    def conflicts(self) -> Any:
        """For each variable, whether one rank has a gradient that another can't accept."""
        return tf.reduce_sum(self.kinds[:, :MISSING], 1) * self.kinds[:, MUST_STAY_NONE] > 0


def take_census(channel: Channel, gradients: Sequence[Any], check_replicas: Any, accepts_supplied: bool) -> Census:
    header = [tf.cast(check_replicas, tf.float32), 0.0, 0.0, 0.0, 0.0]
    kinds = [_kind(gradient, accepts_supplied) for gradient in gradients]
    table = channel.mean(tf.concat([[header], kinds], 0), "census_with_a_row_for_each_variable")
    return Census(table[0, 0], table[1:], _anyone_supplied(table[1:]))


def _anyone_supplied(kinds: Any) -> Any:
    return tf.reduce_any(tf.reduce_sum(kinds[:, :MISSING], 1) * kinds[:, MISSING] > 0)


def _kind(gradient: Any, accepts_supplied: bool) -> list[Any]:
    row: list[Any] = [0.0 for _ in KINDS]
    if isinstance(gradient, Missing):
        row[FROM_EARLIER_PASS] = tf.cast(gradient.from_earlier_pass, tf.float32)
        row[MISSING] = 1.0
        row[MUST_STAY_NONE] = float(not accepts_supplied)
    elif gradient is not None:
        row[SPARSE if isinstance(gradient, tf.IndexedSlices) else DENSE] = 1.0
    return row
