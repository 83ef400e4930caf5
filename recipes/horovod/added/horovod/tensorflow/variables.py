"""Keras 3's variables, seen as the TensorFlow variables that Horovod's operations need."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from horovod.tensorflow.mpi_ops import broadcast

# Horovod has no kernel for these types (Keras keeps seeds as uint32), but a broadcast only has to move the bits.
SENT_AS = {tf.uint32: tf.int32, tf.uint64: tf.int64, tf.bfloat16: tf.int16}


def tf_variable(variable: Any) -> Any:
    """The tf.Variable inside a Keras 3 variable. TensorFlow's own variables and tensors are returned as they are."""
    return variable if hasattr(variable, "ref") else variable.value


def is_variable(candidate: Any) -> bool:
    return isinstance(candidate, tf.Variable) or isinstance(getattr(candidate, "value", None), tf.Variable)


def key(variable: Any) -> Any:
    """A hashable identity. A name is none: Keras 3 calls every kernel "kernel"."""
    return tf_variable(variable).ref()


def group_numbers(variables: Iterable[Any], groups: Any) -> list[int | None]:
    """For each variable, which of the explicit `groups` holds it, if any does."""
    explicit = groups if isinstance(groups, list) else []
    numbers = {key(variable): number for number, group in enumerate(explicit) for variable in group}
    return [numbers.get(key(variable)) for variable in variables]


def assign_from_root(variables: Iterable[Any], root_rank: int, process_set: Any) -> list[Any]:
    """Broadcast tf.Variables, matched by position: a rank that loaded the model names them differently."""
    assignments = []
    for position, variable in enumerate(variables):
        dtype = variable.dtype.base_dtype
        bits = tf.bitcast(variable, SENT_AS[dtype]) if dtype in SENT_AS else variable
        bits = broadcast(bits, root_rank, name=f"HorovodBroadcast_variable_{position}", process_set=process_set)
        assignments.append(variable.assign(tf.bitcast(bits, dtype) if dtype in SENT_AS else bits))
    return assignments
