"""Each collective's gradient is its adjoint: the one with which the average over the ranks is one process's."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from horovod.common.process_sets import _temp_process_set_object
from horovod.tensorflow import mpi_ops, tracing
from horovod.tensorflow.mpi_ops import Adasum, Average, Product, Sum, rank_op, size_op

Tensors = Sequence[Any]


class Forward:
    """The collective that is being differentiated. It runs the gradient's collectives, and names them after itself."""

    def __init__(self, operation: Any) -> None:
        self.inputs, self.outputs, self.attribute = list(operation.inputs), operation.outputs, operation.get_attr
        self.process_set = _temp_process_set_object(self.attribute("process_set_id"))

    def run(self, collective: Callable[..., Any], inputs: Any, part: str, **options: Any) -> Any:
        name = tracing.name_after(self.outputs[0], part)
        ignore = bool(self.attribute("ignore_name_scope"))
        return collective(inputs, name=name, ignore_name_scope=ignore, process_set=self.process_set, **options)

    def reduce(self, tensors: Tensors, part: str, op: int = Sum, **scales: float) -> Tensors:
        if len(tensors) == 1:  # XLA can compile only this one
            return [self.run(mpi_ops._allreduce, tensors[0], part, op=op, **scales)]
        return list(self.run(mpi_ops._grouped_allreduce, tensors, part, op=op, **scales))

    def gather(self, tensors: Tensors, part: str) -> Tensors:
        return list(self.run(mpi_ops.grouped_allgather, tensors, part))

    def everyones(self, numbers: Tensors) -> tuple[Any, Tensors]:
        """This rank's position among those that haven't joined, and their values for each of these numbers."""
        with tf.device("/cpu:0"):
            (table,) = self.gather([tf.stack([rank_op(), *numbers])[None]], "rows")
            ranks, *values = tf.unstack(table, 1 + len(numbers), axis=1)
            return tf.argmax(tf.equal(ranks, rank_op()), output_type=tf.int32), values


def _gradient_of(*kinds: str) -> Callable[[Callable[[Forward, Tensors], Tensors]], None]:
    def register(adjoint: Callable[[Forward, Tensors], Tensors]) -> None:
        def gradient(operation: Any, *gradients: Any) -> Tensors:
            # For an unused result of a group, TensorFlow may pass float32 zeros whatever its type.
            pairs = zip(gradients, operation.outputs, strict=True)
            dense = [tf.cast(tf.convert_to_tensor(each), out.dtype) for each, out in pairs if out.dtype.is_floating]
            return adjoint(Forward(operation), dense) if dense else [None] * len(operation.inputs)

        for kind in kinds:
            tf.RegisterGradient(f"Horovod{kind}")(gradient)

    return register


@_gradient_of("Allreduce", "GroupedAllreduce")
def _allreduce(forward: Forward, gradients: Tensors) -> Tensors:
    op = forward.attribute("reduce_op")
    scales = {key: forward.attribute(key) for key in ("prescale_factor", "postscale_factor")}
    if op == Adasum:
        raise NotImplementedError("An allreduce with Adasum has no gradient. Pass its input through tf.stop_gradient.")
    if op in (Sum, Average):
        return forward.reduce(gradients, "gradient", op, **scales)
    factors = _others_products(forward) if op == Product else _shares_of_extreme(forward, op)
    totals = forward.reduce(gradients, "gradient", **scales)
    return [total * tf.cast(factor, total.dtype) for total, factor in zip(totals, factors, strict=True)]


def _others_products(forward: Forward) -> Tensors:
    """Dividing the result by this rank's factor would fail at zero."""
    position, _ = forward.everyones([])
    factors = forward.gather(
        [(each * forward.attribute("prescale_factor"))[None] for each in forward.inputs], "factors"
    )
    return [tf.reduce_prod(tf.concat([each[:position], each[position + 1 :]], 0), 0) for each in factors]


def _shares_of_extreme(forward: Forward, op: int) -> Tensors:
    """Ranks that tie share equally, as in tf.reduce_max. The scaled result can't be compared with the inputs."""
    values = [tf.stop_gradient(each if forward.attribute("prescale_factor") >= 0 else -each) for each in forward.inputs]
    extremes = forward.reduce(values, "extreme", op)
    wins = [tf.cast(tf.equal(value, extreme), tf.int64) for value, extreme in zip(values, extremes, strict=True)]
    return [win / ties for win, ties in zip(wins, forward.reduce(wins, "ties"), strict=True)]


@_gradient_of("Allgather", "GroupedAllgather")
def _allgather(forward: Forward, gradients: Tensors) -> Tensors:
    position, rows = forward.everyones([tf.shape(each)[0] for each in forward.inputs])
    results = []
    for total, counts, mine in zip(forward.reduce(gradients, "gradient"), rows, forward.inputs, strict=True):
        before, after = tf.reduce_sum(counts[:position]), tf.reduce_sum(counts[position + 1 :])
        results.append(tf.reshape(tf.split(total, tf.stack([before, counts[position], after]))[1], tf.shape(mine)))
    return results


@_gradient_of("Reducescatter", "GroupedReducescatter")
def _reducescatter(forward: Forward, gradients: Tensors) -> Tensors:
    scale = forward.attribute("prescale_factor") * forward.attribute("postscale_factor")
    size, rank = size_op(forward.process_set.process_set_id), forward.process_set.rank()
    if forward.attribute("reduce_op") == Average:
        scale /= tf.cast(size, tf.float64)
    # A rank that has joined sends nothing, so the rows come with their numbers.
    counts = [tf.shape(each)[0] for each in forward.inputs]
    starts = [rank * (count // size) + tf.minimum(rank, count % size) for count in counts]
    numbers = [start + tf.range(tf.shape(each)[0]) for start, each in zip(starts, gradients, strict=True)]
    scaled = [each * tf.cast(tf.convert_to_tensor(scale, tf.float64), each.dtype) for each in gradients]
    parts = zip(forward.gather(scaled, "gradient"), forward.gather(numbers, "rows"), counts, strict=True)
    return [tf.math.unsorted_segment_sum(*part) for part in parts]


@_gradient_of("Broadcast")
def _broadcast(forward: Forward, gradients: Tensors) -> Tensors:
    (total,) = forward.reduce(gradients, "gradient")
    return [tf.where(tf.equal(rank_op(), forward.attribute("root_rank")), total, tf.zeros_like(total))]


@_gradient_of("Alltoall")
def _alltoall(forward: Forward, gradients: Tensors) -> Tensors:
    sent, _ = forward.run(mpi_ops.alltoall, gradients[0], "gradient", splits=forward.outputs[1])
    shape = tf.shape(forward.inputs[0])
    unsent = tf.zeros(tf.concat([shape[:1] - tf.shape(sent)[:1], shape[1:]], 0), sent.dtype)  # beyond the splits' sum
    return [tf.reshape(tf.concat([sent, unsent], 0), shape), None]
