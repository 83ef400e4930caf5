"""The ranks of one `fit` or `evaluate`, and what they have in common."""

from collections.abc import Sequence
from typing import Any

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from horovod.tensorflow.keras_broadcast import broadcast_model
from horovod.tensorflow.keras_state import build_optimizer


class Ranks:
    """A rank that has called join() is missing from all that is gathered."""

    def __init__(self, process_set: Any) -> None:
        self.process_set = process_set

    def gather(self, value: Any) -> dict[int, Any]:
        return dict(hvd.allgather_object((hvd.rank(), value), process_set=self.process_set))

    def values(self, value: Any) -> list[Any]:
        return list(self.gather(value).values())

    def table(self, row: Sequence[float]) -> Any:
        """Every rank's numbers, in half the time that `gather` takes."""
        with tf.device("/cpu:0"):
            return hvd.allgather(tf.constant(np.array([row], np.float64)), process_set=self.process_set).numpy()

    def means(self, arrays: Sequence[Any], weight: float) -> list[Any]:
        """In float64, and in one collective."""
        flat = np.concatenate([[1], *map(np.ravel, arrays)], dtype=np.float64)
        with tf.device("/cpu:0"):
            own = tf.constant(flat * weight if weight else np.zeros_like(flat))
            sums = hvd._allreduce(own, op=hvd.Sum, process_set=self.process_set).numpy()
        total, *parts = np.split(sums, np.cumsum([1, *map(np.size, arrays)])[:-1])
        return [part.reshape(np.shape(old)) / total[0] for old, part in zip(arrays, parts, strict=True)]

    def send(self, value: Any, root: int) -> Any:
        return hvd.broadcast_object(value, root, process_set=self.process_set)

    def send_model(self, model: Any, root: int, local: set[Any]) -> None:
        if model.built and model.optimizer is not None:  # Keras 2 restores an optimizer's variables as it makes them
            build_optimizer(model.optimizer, model.trainable_variables)
        broadcast_model(model, model.optimizer, root, local, self.process_set)
