"""Keeps a collective in a tf.function the same on every rank, however often and for whichever shapes each has traced.

Horovod matches collectives by their nodes' names. A rank with a short batch traces again, and gets another graph.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from horovod.tensorflow import xla
from tensorflow.python.ops.resource_variable_ops import ResourceVariable
from tensorflow.python.saved_model.save_context import in_save_context

SHAPE_OPERATIONS = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}


def is_eager_or_function() -> bool:
    """False in a TensorFlow 1 graph, under XLA and in a SavedModel: none can call Python, so all stay as in 0.28.1."""
    return bool(tf.compat.v1.executing_eagerly_outside_functions()) and not (xla.compiling() or in_save_context())


def prepare(kind: str, inputs: Any, name: str | None, ignore_name_scope: bool, process_set: Any) -> tuple[Any, Any]:
    """The tensor, or tensors, and the name for a collective such as "HorovodAllreduce"."""
    if not is_eager_or_function():
        return inputs, name
    if name is None and not ignore_name_scope:
        name = _next_name(f"{kind}_set{process_set.process_set_id}")
    elif name and name.islower():  # a function's outputs get such names too, and then renumber the node
        name = f"{kind}/{name}"
    if kind.startswith("HorovodGrouped"):
        return [_not_constant(tensor) for tensor in inputs], name
    return _not_constant(inputs), name


def name_after(result: Any, part: str) -> str | None:
    """For a collective in the gradient of the one that gave `result`. Ranks may build their gradients in any order."""
    if tf.executing_eagerly() or not tf.is_symbolic_tensor(result):
        return None
    return _next_name(f"{result.op.name}_{part}")


def always_run(operation: Any) -> None:
    """TensorFlow drops what this rank doesn't use, such as a metric that only rank 0 prints. The others would wait."""
    if is_eager_or_function():
        operation._set_attr("_grappler_do_not_remove", tf.compat.v1.AttrValue(b=True))
        if dependencies := operation.graph.experimental_acd_manager:
            dependencies.run_independently(operation)


def _next_name(base: str) -> str:
    """In program order, as under eager execution. Scopes hold layers' names, which can differ between ranks."""
    graph = tf.compat.v1.get_default_graph()
    with graph.name_scope(None):
        return f"{graph.unique_name(base)}/"  # the slash keeps TensorFlow from adding the current scope


def _not_constant(tensor: Any) -> Any:
    """TensorFlow runs a collective on a constant, such as a known batch size, just once: when it optimizes a trace."""
    from horovod.tensorflow.mpi_ops import size_op

    tensor = tf.convert_to_tensor(tensor)
    return tensor if _varies(tensor) else tf.where(size_op() > 0, tensor, tensor)


def _varies(tensor: Any) -> bool:
    """Whether its value depends on a function's argument or on state, and not just on their shapes."""
    waiting, seen = [tensor], set()
    while waiting:
        operation = getattr(waiting.pop(), "op", None)  # an eager tensor from outside the function has none
        if operation is None or operation in seen or operation.type in SHAPE_OPERATIONS:
            continue
        seen.add(operation)
        captures = getattr(operation.graph, "captures", ()) if operation.type == "Placeholder" else ()
        outside = [outer for outer, inner in captures if inner is operation.outputs[0]]
        if operation.op_def.is_stateful or (operation.type == "Placeholder" and not outside):
            return True
        waiting += [*operation.inputs, *outside]
    return False


def marked(attribute: str, **value: Any) -> Any:
    """A context in which each new operation has this attribute."""
    return tf.compat.v1.get_default_graph()._attr_scope({attribute: tf.compat.v1.AttrValue(**value)})


def awaited(at_once: bool) -> Any:
    """A context that says whether an allreduce starts Horovod's next cycle. See reporting_waits.h."""
    return marked("_horovod_awaited", b=at_once)


@contextlib.contextmanager
def exactly_named(name: str) -> Iterator[None]:
    """For a collective that ignores its name scope, and must run under this very name.

    The new scope keeps TensorFlow from numbering a repeated name. The attribute keeps it from merging two collectives
    that have the same input on this rank only, as the gradients of a and b have for a + b.
    """
    # hvd.elastic.run knows a failed collective by this word in its node's name.
    with tf.name_scope("HorovodAllreduce"), marked("_horovod_name", s=name.encode()):
        yield


def own_variable(dtype: Any, name: str, value: int = 0) -> Any:
    """One that any trace can make: a tf.function refuses a new tf.Variable in every trace but its first."""
    with tf.init_scope(), tf.device("/cpu:0"):
        return ResourceVariable(value, dtype=dtype, trainable=False, name=name)


def call_python(function: Callable[..., None], tensors: list[Any], changed: list[Any]) -> None:
    """A tf.py_function that may assign to the variables in `changed`, whose later uses therefore wait for it."""
    with tf.control_dependencies([tf.py_function(function, tensors, [])]):
        for variable in changed:
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value_of(variable))


def value_of(variable: Any) -> Any:
    """As it is stored, whatever Keras's mixed precision would cast it to."""
    return tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)


@functools.cache
def _token(process_set_id: int) -> Any:
    return own_variable(tf.float32, f"horovod_order_{process_set_id}")


@contextlib.contextmanager
def in_program_order(process_set: Any) -> Iterator[list[Any]]:
    """Start this block only when the results of the one before are there, so that both can use the same names.

    Add the block's results to the list. TensorFlow orders the uses of a variable, even across nested functions.
    """
    token = _token(process_set.process_set_id)
    results: list[Any] = []
    with marked(xla.UNCOMPILED, b=True):
        with tf.control_dependencies([token.read_value()]):
            yield results
        with tf.control_dependencies(tensors_in(results)):
            token.assign(0.0)


def tensors_in(structure: Any) -> list[Any]:
    return [each for each in tf.nest.flatten(structure, expand_composites=True) if each is not None]
