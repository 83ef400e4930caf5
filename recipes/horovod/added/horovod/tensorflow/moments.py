"""The mean and variance of a batch that is spread over all ranks."""

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from horovod.tensorflow.mpi_ops import Sum, _allreduce, size


def pooled_moments(mean: Any, variance: Any, inputs: Any, axes: Sequence[int], mask: Any) -> tuple[Any, Any]:
    """Combine each rank's moments of `inputs`, weighted by how many unmasked values it has."""
    if size() == 1 and not int(os.environ.get("HOROVOD_ELASTIC", 0)):  # an elastic job may grow after tracing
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
    total, first, second = tf.unstack(_allreduce(sums, op=Sum), num=3)
    first, second = tf.math.divide_no_nan(first, total), tf.math.divide_no_nan(second, total)
    return tf.cast(first, mean.dtype), tf.cast(second - tf.square(first), variance.dtype)
