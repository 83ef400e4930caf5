"""What happens to gradients between the backward pass and the update, in any version of Keras."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras.accumulator import Accumulator
from horovod.tensorflow.variables import key

Update = Callable[[list[Any]], Any]


@dataclass(frozen=True)
class Options:
    """The arguments of DistributedOptimizer."""

    name: str | None = None
    device_dense: str = ""
    device_sparse: str = ""
    compression: Any = hvd.Compression.none
    sparse_as_dense: bool = False
    gradient_predivide_factor: float = 1.0
    op: int = hvd.Average
    backward_passes_per_step: int = 1
    average_aggregated_gradients: bool = False
    groups: Any = None
    process_set: Any = hvd.global_process_set
    scale_local_gradients: bool = True


class Exchange:
    """Reduces each of one optimizer's gradients exactly once, whichever way they reach it."""

    def __init__(self, options: Options, name: str) -> None:
        passes = options.backward_passes_per_step
        if passes < 1:
            raise ValueError(f"backward_passes_per_step must be at least 1, not {passes}.")
        self.options = options
        self.accumulator = Accumulator(passes, options.average_aggregated_gradients) if passes > 1 else None
        self.local: set[Any] = set()
        self._reduced: set[Any] = set()  # variables whose gradients were reduced, and are yet to be applied
        self._allreduce = hvd._make_allreduce_grads_fn(
            options.name or name,
            options.device_dense,
            options.device_sparse,
            options.compression,
            options.sparse_as_dense,
            options.op,
            options.gradient_predivide_factor,
            options.groups,
            options.process_set,
        )

    def reduce_early(self, gradients: list[Any], variables: list[Any]) -> list[Any]:
        """Reduce gradients that will come back to `step`, for those who look at them in between."""
        if self.accumulator:
            return gradients
        self._reduced.update(map(key, variables))
        return self._reduce(gradients, variables)

    def step(self, gradients: list[Any], variables: list[Any], update: Update, wait: Callable[[], Any]) -> Any:
        """Call `update` with the reduced gradients, or `wait` if the step needs more backward passes."""
        accumulator = self.accumulator
        if accumulator is None:
            return update(self._reduce_once(gradients, variables))

        def last_pass() -> None:
            update(self._reduce(accumulator.take(), variables))

        def earlier_pass() -> None:
            wait()

        return tf.cond(accumulator.add(gradients, variables), last_pass, earlier_pass)

    def step_with_loss_scale(self, gradients: list[Any], variables: list[Any], check_and_step: Update) -> Any:
        """Give a LossScaleOptimizer gradients that overflow on all ranks or on none, so that all skip together."""
        if self.accumulator:
            return check_and_step(self.share_overflow(gradients))
        gradients = self._reduce_once(gradients, variables)  # still scaled, which is what fp16 compression needs
        self._reduced.update(map(key, variables))
        try:
            return check_and_step(self.share_overflow(gradients) if self.local else gradients)
        finally:
            self._reduced.difference_update(map(key, variables))

    def share_overflow(self, gradients: list[Any]) -> list[Any]:
        """Spoil one gradient if any rank has one that isn't finite."""
        present = [position for position, gradient in enumerate(gradients) if gradient is not None]
        if not present:
            return gradients
        finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(_values(gradients[at]))) for at in present])
        mine = tf.where(finite, 0.0, float("nan"))
        anyones = hvd._allreduce_cond(
            mine, op=hvd.Sum, name="HorovodAllreduce_overflow", process_set=self.options.process_set
        )
        return [_times(each, 1 + anyones) if at == present[0] else each for at, each in enumerate(gradients)]

    def _reduce_once(self, gradients: list[Any], variables: list[Any]) -> list[Any]:
        keys = set(map(key, variables))
        done = keys <= self._reduced
        self._reduced.difference_update(keys)
        return gradients if done else self._reduce(gradients, variables)

    def _reduce(self, gradients: list[Any], variables: list[Any]) -> list[Any]:
        if len(gradients) != len(variables):
            raise ValueError(f"Got {len(gradients)} gradients for {len(variables)} variables.")
        shared = [at for at, variable in enumerate(variables) if key(variable) not in self.local]
        reduced = iter(self._allreduce([gradients[at] for at in shared], [variables[at] for at in shared]))
        return [
            self._scale_local(gradients[at]) if key(variable) in self.local else next(reduced)
            for at, variable in enumerate(variables)
        ]

    def _scale_local(self, gradient: Any) -> Any:
        if gradient is None or not self.options.scale_local_gradients:
            return gradient
        return _times(gradient, 1 / hvd.size_op(process_set_id=self.options.process_set.process_set_id))


def _values(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient


def _times(gradient: Any, factor: Any) -> Any:
    values = _values(gradient) * tf.cast(factor, gradient.dtype)
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return values
