"""What a rank sends for its gradients, so that it matches ranks with other kinds of gradient.

If any rank's gradient is dense, all put it into its bucket. Otherwise its place there is empty, and if any rank's is
sparse, all gather its rows. So a bucket of dense gradients doesn't wait for the census.
"""

from typing import Any

import tensorflow as tf
from horovod.tensorflow import tracing
from horovod.tensorflow.reduction.buckets import Bucket, reduce_bucket
from horovod.tensorflow.reduction.census import Census, take_census
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.reduction.missing import Missing, Supplied


def exchange(
    channel: Channel, gradients: list[Any], buckets: tuple[Bucket, ...], check_replicas: Any, accepts_supplied: bool
) -> tuple[list[Any], Census]:
    """The reduced gradients, with a Supplied for each Missing."""
    gradients = [_dense_if_it_must_be(channel, gradient) for gradient in gradients]
    needed_soon = not all(isinstance(gradient, tf.Tensor) for gradient in gradients)
    # Otherwise it is ready just before the last bucket, and leaves in the same cycle.
    with tf.control_dependencies([] if needed_soon else gradients[:1]), tracing.awaited(needed_soon):
        census = take_census(channel, gradients, check_replicas, accepts_supplied)

    sent = [_for_bucket(census, gradient, position) for position, gradient in enumerate(gradients)]
    reduced = list(gradients)
    for number, bucket in enumerate(buckets):
        for position, dense in reduce_bucket(channel, bucket, sent, number).items():
            reduced[position] = _from_bucket(channel, census, gradients[position], dense, position)
    return reduced, census


def _dense_if_it_must_be(channel: Channel, gradient: Any) -> Any:
    if isinstance(gradient, tf.IndexedSlices) and (channel.sparse_as_dense or gradient.dtype.is_complex):
        return tf.convert_to_tensor(gradient)
    return gradient


def _for_bucket(census: Census, gradient: Any, position: int) -> Any:
    def if_anyone_is_dense(dense: Any, dtype: Any) -> Any:
        return tf.cond(census.anyone_dense(position), dense, lambda: tf.zeros([0], dtype))

    if isinstance(gradient, Missing):
        return if_anyone_is_dense(lambda: tf.broadcast_to(gradient.stand_in, gradient.shape), gradient.stand_in.dtype)
    if isinstance(gradient, tf.IndexedSlices):
        return if_anyone_is_dense(lambda: tf.convert_to_tensor(gradient), gradient.dtype)
    return gradient


def _from_bucket(channel: Channel, census: Census, gradient: Any, dense: Any, position: int) -> Any:
    if isinstance(gradient, Missing):
        return _supplied(channel, census, gradient, dense, position)
    if not isinstance(gradient, tf.IndexedSlices):
        return dense
    values, indices = tf.cond(
        census.anyone_dense(position),
        lambda: (dense, tf.range(tf.shape(dense, tf.int64)[0])),
        lambda: channel.sparse(gradient.values, gradient.indices, position),
    )
    values.set_shape(tf.TensorShape([None]).concatenate(gradient.values.shape[1:]))
    return tf.IndexedSlices(values, tf.cast(indices, gradient.indices.dtype), gradient.dense_shape)


def _supplied(channel: Channel, census: Census, gradient: Missing, dense: Any, position: int) -> Supplied:
    is_dense, is_sparse = census.anyone_dense(position), census.anyone_sparse(position)
    values, indices = dense, tf.zeros([0], tf.int64)

    def gathered() -> tuple[Any, Any]:
        return channel.sparse(tf.zeros(tf.concat([[0], gradient.shape[1:]], 0), dense.dtype), indices, position)

    if channel.carries_sparse() and not dense.dtype.is_complex:
        values, indices = tf.cond(is_sparse & ~is_dense, gathered, lambda: (dense, indices))
    return Supplied(is_dense, is_sparse, values, indices, gradient.shape, census.anyone_supplied)
