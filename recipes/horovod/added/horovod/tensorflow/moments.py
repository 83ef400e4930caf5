"""The mean and variance of a batch that is spread over all ranks."""

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from horovod.tensorflow import share
from horovod.tensorflow.mpi_ops import Sum, _allreduce, is_initialized, size


def pooled_moments(mean: Any, variance: Any, inputs: Any, axes: Sequence[int], mask: Any) -> tuple[Any, Any]:
    """Combine each rank's moments of `inputs`, weighted by how many unmasked values it has."""
    if not is_initialized() or (size() == 1 and not int(os.environ.get("HOROVOD_ELASTIC", 0))):  # may grow later
        return mean, variance
    if mask is None:
        count = tf.cast(tf.reduce_prod(tf.gather(tf.shape(inputs, tf.int64), list(axes))), tf.float64)
    else:
        unmasked = tf.broadcast_to(tf.cast(mask, tf.float32)[..., None], tf.shape(inputs))
        count = tf.cast(tf.reshape(tf.reduce_sum(unmasked, axes), tf.shape(mean)), tf.float64)

    # In float32, E[x^2] - E[x]^2 loses the variance of data that lies far from zero.
    first = tf.cast(mean, tf.float64)
    second = tf.cast(variance, tf.float64) + tf.square(first)
    sums = tf.math.multiply_no_nan(tf.stack([tf.ones_like(first), first, second]), count)
    total, first, second = tf.unstack(_summed(sums), num=3)
    first, second = tf.math.divide_no_nan(first, total), tf.math.divide_no_nan(second, total)
    return tf.cast(first, mean.dtype), tf.cast(second - tf.square(first), variance.dtype)


def _summed(sums: Any) -> Any:
    """In `fit`, each rank's loss counts by its share. What flows back here is weighed later, by this rank's share."""
    if (weight := share.current()) is None:
        return _allreduce(sums, op=Sum)
    weight = tf.cast(weight, sums.dtype)
    own = _with_gradient_times(tf.math.multiply_no_nan(sums, tf.sign(weight)), tf.math.reciprocal_no_nan(weight))
    return _with_gradient_times(_allreduce(own, op=Sum), weight)


def _with_gradient_times(value: Any, factor: Any) -> Any:
    constant = tf.stop_gradient(value)
    return constant + tf.math.multiply_no_nan(value - constant, factor)


def synchronize_kerass_layer() -> None:
    """Makes BatchNormalization(synchronized=True), which knows only tf.distribute, pool over Horovod's ranks."""
    layer = next((base for base in tf.keras.layers.BatchNormalization.__mro__ if "_moments" in vars(base)), None)
    if layer is None:
        raise ImportError("Horovod needs Keras 2, or 3.0.2 or later: upgrade Keras.")
    local_moments = layer._moments

    def _moments(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        mean, variance = local_moments(self, inputs, *args, **kwargs)
        if not self.synchronized or tf.distribute.has_strategy():
            return mean, variance
        is_keras3 = hasattr(self, "_reduction_axes")
        axes, mask = (self._reduction_axes, *args) if is_keras3 else (args[0], kwargs.get("mask"))
        return pooled_moments(mean, variance, inputs, axes, mask)

    layer._moments = _moments
