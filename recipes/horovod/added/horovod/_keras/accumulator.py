"""The sums behind backward_passes_per_step."""

from typing import Any

import tensorflow as tf
from horovod.tensorflow import xla
from horovod.tensorflow.reduction.missing import Missing, shape_of
from horovod.tensorflow.variables import key, tf_variable


class Accumulator:
    """One rank's gradients since the last update. They are not the optimizer's, so never saved or broadcast."""

    def __init__(self, passes: int, average: bool) -> None:
        self.passes = passes
        self.divisor = passes if average else 1
        self.keys: list[Any] = []
        self.sums: list[Any] = []
        self.ever_given: set[int] = set()
        with tf.init_scope():
            self.counter = _variable(tf.constant(0, tf.int64))

    def add(self, gradients: list[Any], variables: list[Any]) -> Any:
        """Count one backward pass; the result is true if it was the step's last."""
        self._check(variables)
        if not self.sums:
            # For all at once: the pass that is traced now may have to finish a step that another trace began.
            with tf.init_scope():
                self.sums = [_variable(tf.zeros_like(tf_variable(each))) for each in variables]
                self.given = _variable([False] * len(variables))
        for total, gradient in zip(self.sums, gradients, strict=True):
            if isinstance(gradient, tf.IndexedSlices):
                total.scatter_add(gradient)
            elif gradient is not None:
                total.assign_add(gradient)
        self.given.assign(tf.logical_or(self.given, [gradient is not None for gradient in gradients]))
        self.ever_given |= {at for at, gradient in enumerate(gradients) if gradient is not None}
        return self.counter.assign_add(1) >= self.passes

    def take(self, last_gradients: list[Any]) -> list[Any]:
        gradients = [self._total(at, gradient is not None) for at, gradient in enumerate(last_gradients)]
        self.clear()
        return gradients

    def clear(self) -> None:
        self.counter.assign(0)
        for variable in [*self.sums, self.given] if self.sums else []:
            variable.assign(tf.zeros_like(variable))

    def _total(self, position: int, in_last_pass: bool) -> Any:
        total = self.sums[position] / self.divisor
        if in_last_pass:
            return total
        if xla.compiling():  # which can't choose the variables to update while it runs
            return total if position in self.ever_given else None
        return Missing(shape_of(total), total, self.given.read_value()[position])

    def _check(self, variables: list[Any]) -> None:
        keys = [key(variable) for variable in variables]
        if self.keys and keys != self.keys:
            raise ValueError(
                "With backward_passes_per_step > 1, an optimizer must get the same variables in every pass. "
                "Use one DistributedOptimizer for each set of variables."
            )
        if any(getattr(variable, "overwrite_with_gradient", False) for variable in variables):
            raise ValueError("backward_passes_per_step can't sum float8 scales; use gradient_accumulation_steps.")
        self.keys = keys


def _variable(value: Any) -> Any:
    variable = tf.Variable(value, trainable=False)
    if not tf.executing_eagerly():
        tf.keras.__internal__.backend.track_variable(variable)  # Keras's session then initializes it
    return variable
