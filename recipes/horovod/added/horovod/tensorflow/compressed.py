"""Reduces compressed tensors. If a sum overflows in float16, all ranks reduce the tensors again as they were given."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from horovod.tensorflow import mpi_ops, tracing, xla
from horovod.tensorflow.compression import Compression


def reduce(collective: Callable[..., Any], inputs: Any, compression: Any, name: str | None, **options: Any) -> Any:
    """`inputs` is a tensor, or a list for a grouped collective."""
    if compression is Compression.none:
        return collective(inputs, name=name, **options)
    is_group = isinstance(inputs, list)
    parts, contexts = zip(*map(compression.compress, inputs if is_group else [inputs]), strict=True)
    can_repeat = options["op"] in (mpi_ops.Sum, mpi_ops.Average) and not xla.compiling()
    totals = collective(list(parts) if is_group else parts[0], name=name, stays_float16=can_repeat, **options)
    totals = totals if is_group else [totals]
    results = list(map(compression.decompress, totals, contexts))
    results = results if is_group else results[0]
    finite = [tf.reduce_all(tf.math.is_finite(each)) for each in totals if each.dtype == tf.float16]
    if not (can_repeat and finite):
        return results

    is_finite = tf.reduce_all(finite)
    if collective in (mpi_ops._reducescatter, mpi_ops._grouped_reducescatter):  # each rank has seen only its own part
        naming = {key: options[key] for key in options.keys() & {"process_set", "ignore_name_scope"}}
        is_finite = mpi_ops._allreduce(is_finite, name and f"{name}_finite", mpi_ops.Min, **naming)
    again = name and f"{name}_uncompressed"
    results = tf.cond(is_finite, lambda: results, lambda: collective(inputs, name=again, **options))
    if not tf.executing_eagerly():
        tracing.always_run(tf.nest.flatten(results)[0].op)
    return results
