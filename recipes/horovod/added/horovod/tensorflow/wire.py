"""Horovod's kernels take a few real types, and one for a whole group. This fits users' arguments to that."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

SIGNED = {tf.uint32: tf.int32, tf.uint64: tf.int64}
# Reduced as a wider type: there is no kernel, or the sum for an average would overflow.
WIDER = dict.fromkeys([tf.bool, tf.int8, tf.uint8, tf.int16, tf.uint16], tf.int32) | {tf.uint32: tf.int64}


def as_tensor(value: Any, averaged: bool = False, summed: bool = False) -> Any:
    """Python's and NumPy's numbers add up as in Python: the average of 1 and 2 is 1.5."""
    if isinstance(value, tf.Tensor | tf.IndexedSlices):
        return value
    tensor = tf.convert_to_tensor(value)
    if tensor.dtype.is_floating or tensor.dtype.is_complex or hasattr(value, "assign"):  # a variable keeps its type
        return tensor
    is_pythons = not hasattr(value, "dtype")  # TensorFlow would give its integers only 32 bits
    if averaged:
        return tf.cast(tensor, tf.float64 if is_pythons or tensor.dtype.size == 8 else tf.float32)
    return tf.cast(tensor, tf.int64) if summed and (is_pythons or tensor.dtype == tf.bool) else tensor


def pack(tensor: Any, reduced: bool) -> Any:
    dtype = tensor.dtype
    if dtype.is_complex:
        return tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], -1)
    if reduced:
        return tf.cast(tensor, WIDER[dtype]) if dtype in WIDER else tensor
    return tf.bitcast(tensor, SIGNED[dtype]) if dtype in SIGNED else tensor


def unpack(packed: Any, dtype: Any) -> Any:
    if packed.dtype == dtype:
        return packed
    if dtype.is_complex:
        return tf.complex(*tf.unstack(packed, 2, -1))
    return tf.bitcast(packed, dtype) if packed.dtype.size == dtype.size else tf.cast(packed, dtype)


def mark_nans(tensor: Any, mark: float) -> Any:
    """MPI, Gloo and NCCL may each drop a NaN from a Min or Max, so a mark that always wins travels with it."""
    return tf.stack([tensor, tf.where(tf.math.is_nan(tensor), tf.constant(mark, tensor.dtype), tf.zeros_like(tensor))])


def restore_nans(marked: Any) -> Any:
    values, marks = tf.unstack(marked, 2)
    return tf.where(tf.equal(marks, 0), values, tf.constant(math.nan, values.dtype))


def for_each_dtype(run: Callable[[list[Any], Any], Any], tensors: Sequence[Any], name: str | None) -> list[Any]:
    """Calls `run` with the tensors of each type and a name for them, and puts the results back in order."""
    positions = defaultdict(list)
    for position, tensor in enumerate(tensors):
        positions[tensor.dtype.base_dtype].append(position)
    results: dict[int, Any] = {}
    for dtype, chosen in positions.items():
        own_name = f"{name}_{dtype.name}" if name and len(positions) > 1 else name
        results.update(zip(chosen, run([tensors[at] for at in chosen], own_name), strict=True))
    return [results[position] for position in range(len(tensors))]
