"""How much this rank's batch counts in a step of Keras's `fit`, where ranks may have batches of different sizes.

The share is 1 if all have the same size, and 0 on a rank that has run out of data and repeats an old batch.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf


class Share:
    def __init__(self) -> None:
        self.variable = tf.Variable(1.0, trainable=False, name="horovod_share")
        self.value = 1.0
        self.in_step = False
        self.used_by: set[str] = set()  # "tape" or "optimizer", while the last step was traced, or ran eagerly

    def set(self, value: float) -> None:
        if value != self.value:
            self.variable.assign(value)
            self.value = value

    @contextlib.contextmanager
    def step(self, value: float) -> Iterator[None]:
        """Only what is traced in here reads the share, so a script's own loop pays nothing for it."""
        self.set(value)
        self.in_step, self.used_by = True, set()
        try:
            yield
        finally:
            self.in_step = False
            self.set(1.0)  # a callback, or the script after `fit`, may call the same trace


@functools.cache
def of_this_rank() -> Share:
    return Share()


def current() -> Any:
    """A tensor, or None outside a step of `fit`."""
    in_step = of_this_rank.cache_info().currsize and of_this_rank().in_step
    return of_this_rank().variable.read_value() if in_step else None


def weighed(gradients: list[Any], summed: bool, by_tape: bool = False) -> list[Any]:
    """Gradients whose average is that of all ranks' rows. Those that will be `summed` count in full or not at all."""
    share = current()
    if share is None or (summed and not by_tape and "tape" in of_this_rank().used_by):  # they are all ranks' by now
        return gradients
    of_this_rank().used_by.add("tape" if by_tape else "optimizer")
    values = {
        at: each.values if isinstance(each, tf.IndexedSlices) else each
        for at, each in enumerate(gradients)
        if tf.is_tensor(each)
    }

    def scaled() -> dict[int, Any]:
        factor = tf.sign(share) if summed else share
        return {at: tf.math.multiply_no_nan(each, tf.cast(factor, each.dtype)) for at, each in values.items()}

    gradients = list(gradients)
    for at, new in tf.cond(tf.equal(share, 1), lambda: values, scaled).items() if values else ():
        old = gradients[at]
        gradients[at] = tf.IndexedSlices(new, old.indices, old.dense_shape) if values[at] is not old else new
    return gradients
