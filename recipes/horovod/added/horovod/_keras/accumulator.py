"""The sums behind backward_passes_per_step."""

from typing import Any

import tensorflow as tf
from horovod.tensorflow.variables import key, tf_variable


class Accumulator:
    """One rank's gradients since the last update. They are not the optimizer's, so never saved or broadcast."""

    def __init__(self, passes: int, average: bool) -> None:
        self.passes = passes
        self.divisor = passes if average else 1
        self.keys: list[Any] = []
        self.sums: dict[int, Any] = {}
        with tf.init_scope():
            self.counter = tf.Variable(0, dtype=tf.int64, trainable=False)

    def add(self, gradients: list[Any], variables: list[Any]) -> Any:
        """Count one backward pass; the result is true if it was the step's last."""
        self._check(variables)
        for position, gradient in enumerate(gradients):
            if gradient is None:
                continue
            if position not in self.sums:
                with tf.init_scope():
                    self.sums[position] = tf.Variable(tf.zeros_like(tf_variable(variables[position])), trainable=False)
            if isinstance(gradient, tf.IndexedSlices):
                self.sums[position].scatter_add(gradient)
            else:
                self.sums[position].assign_add(gradient)
        return self.counter.assign_add(1) >= self.passes

    def take(self) -> list[Any]:
        gradients = [self.sums[at] / self.divisor if at in self.sums else None for at in range(len(self.keys))]
        self.clear()
        return gradients

    def clear(self) -> None:
        self.counter.assign(0)
        for total in self.sums.values():
            total.assign(tf.zeros_like(total))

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
