"""Gradients that are None on this rank. They count as zero if another rank has one, and otherwise stay None."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from horovod.tensorflow import tracing, xla
from horovod.tensorflow.variables import tf_variable


class Missing(NamedTuple):
    """Stands in for a gradient that the last backward pass didn't give."""

    shape: Any
    stand_in: Any  # a zero, or the sum of the earlier passes of this step
    from_earlier_pass: Any  # whether one of those gave a gradient


class Supplied(NamedTuple):
    """What the ranks made of a Missing. Under tf.function, that is known only when the step runs."""

    is_dense: Any
    is_sparse: Any
    values: Any
    indices: Any
    shape: Any
    on_any_rank: Any  # whether any rank was supplied with any gradient in this step


def shape_of(tensor: Any) -> Any:
    known = tensor.shape.is_fully_defined()
    return tf.constant(tensor.shape.as_list(), tf.int64) if known else tf.shape(tensor, tf.int64)


def missing(source: Any, leading_shape: Any = ()) -> Missing | None:
    """For a source whose gradient, or Jacobian, is None. The result is None too if no rank can have one."""
    source = tf_variable(source)
    if not (source.dtype.is_floating or source.dtype.is_complex):
        return None
    shape = tf.concat([tf.convert_to_tensor(leading_shape, tf.int64), shape_of(source)], 0)
    return Missing(shape, tf.zeros((), source.dtype.base_dtype), tf.constant(False))


def resolved(gradient: Any) -> Any:
    """An ordinary gradient, or None. Needs eager execution."""
    if not isinstance(gradient, Supplied):
        return gradient
    if gradient.is_dense:
        return gradient.values
    return tf.IndexedSlices(gradient.values, gradient.indices, gradient.shape) if gradient.is_sparse else None


def unshared(gradient: Missing) -> Any:
    """For a local variable: what the earlier passes gave, if anything."""
    given, no_rows = gradient.from_earlier_pass, tf.zeros([0], tf.int64)
    supplied = Supplied(given, tf.constant(False), gradient.stand_in, no_rows, gradient.shape, given)
    return resolved(supplied) if tf.executing_eagerly() else supplied


def own(gradients: list[Any]) -> list[Any]:
    return [None if isinstance(gradient, Supplied) else gradient for gradient in gradients]


def update_with(gradients: list[Any], variables: list[Any], update: Callable[[list[Any]], Any]) -> None:
    """Call `update` with ordinary gradients, in a function that is being traced.

    A trace has fixed which variables it updates, so Python finishes a step in which any rank is supplied. If that
    leaves no None, some rank may have had every gradient. It updates in its graph, and only a graph rounds alike.
    """
    supplied = [at for at, gradient in enumerate(gradients) if isinstance(gradient, Supplied)]
    layout = tf.nest.flatten(gradients, expand_composites=True)

    def eagerly(ordinary: list[Any]) -> None:
        update(ordinary)

    in_a_graph = tf.function(eagerly, autograph=False, reduce_retracing=True, jit_compile=xla.cutting())

    def finish(*tensors: Any) -> None:
        given = iter(tensors)
        flat = [None if each is None else next(given) for each in layout]
        ordinary = list(map(resolved, tf.nest.pack_sequence_as(gradients, flat, expand_composites=True)))
        (eagerly if any(ordinary[at] is None for at in supplied) else in_a_graph)(ordinary)

    def with_supplied() -> None:
        tracing.call_python(finish, tracing.tensors_in(gradients), [tf_variable(variables[at]) for at in supplied])

    on_any_rank = tf.reduce_any([gradients[at].on_any_rank for at in supplied])
    tf.cond(on_any_rank, with_supplied, lambda: eagerly(own(gradients)))
