"""A bucket is one operation. It depends only on the sources, so it is the same whichever gradients a rank has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from horovod.common.util import split_list
from horovod.tensorflow import tracing
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.variables import group_numbers, is_variable, tf_variable

SMALLEST_BUCKET_BYTES = 25 << 20  # enough to fill a network
MOST_BUCKETS = 8
FLAT_BYTES = 256 << 10  # copying a larger gradient takes longer than sending it on its own


class Bucket(NamedTuple):
    """Positions among the sources."""

    flat: tuple[int, ...]  # joined into one tensor for each type
    whole: tuple[int, ...]  # reduced where they are


def divide(channel: Channel, sources: Sequence[Any], positions: list[int], groups: Any) -> tuple[Bucket, ...]:
    """The bucket that the backward pass completes last comes first."""
    sizes = {at: _bytes(sources[at]) for at in positions}
    members: dict[Any, list[int]] = {}
    if groups is None or isinstance(groups, list):
        limit, filled = max(sum(sizes.values()) // MOST_BUCKETS + 1, SMALLEST_BUCKET_BYTES), 0
        numbers = group_numbers(sources, groups) if groups else [None] * len(sources)
        for at in positions:
            members.setdefault((numbers[at], filled // limit if numbers[at] is None else 0), []).append(at)
            filled += sizes[at]
    elif positions:
        members = dict(enumerate(split_list(positions, groups)))
    flat = {at for at in positions if 0 < sizes[at] < FLAT_BYTES and channel.is_elementwise()}
    return tuple(
        Bucket(tuple(at for at in each if at in flat), tuple(at for at in each if at not in flat))
        for each in members.values()
        if each
    )


def reduce_bucket(channel: Channel, bucket: Bucket, tensors: Sequence[Any], number: int) -> dict[int, Any]:
    by_type: dict[Any, list[int]] = {}
    for at in bucket.flat:
        by_type.setdefault(tensors[at].dtype, []).append(at)
    joined = [tf.concat([tf.reshape(tensors[at], [-1]) for at in positions], 0) for positions in by_type.values()]
    with tracing.awaited(number == 0):
        results = channel.dense([*(tensors[at] for at in bucket.whole), *joined], f"bucket_{number}")

    reduced = dict(zip(bucket.whole, results, strict=False))
    for positions, result in zip(by_type.values(), results[len(bucket.whole) :], strict=True):
        parts = tf.split(result, [tf.size(tensors[at]) for at in positions])
        reduced |= {at: tf.reshape(part, tf.shape(tensors[at])) for at, part in zip(positions, parts, strict=True)}
    return reduced


def _bytes(source: Any) -> int:
    """0 if ranks may disagree: one trace can know a tensor's shape where another doesn't."""
    if not is_variable(source):
        return 0
    variable = tf_variable(source)
    return int(variable.shape.num_elements() or 0) * int(variable.dtype.size)
