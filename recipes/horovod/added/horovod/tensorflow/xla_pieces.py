"""Has XLA compile a step but for its collectives. The step is traced once, and its graph copied piece by piece.

A graph lists its operations in the program's order, so each run between two collectives can be a function of its own.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from horovod.tensorflow import tracing, xla

CALLS, CONDITIONALS = ("PartitionedCall", "StatefulPartitionedCall"), ("If", "StatelessIf")
OUTSIDE_XLA = ("Horovod", "EagerPyFunc", "PyFunc")
PLUMBING = ("Identity", "NoOp")
Copies = dict[Any, Any]  # from a tensor's ref() to its copy, and from an operation to what finishes its work


def xla_function(step: Callable[..., Any], **options: Any) -> Any:
    """Like tf.function(step, jit_compile=True, **options), for a step with collectives."""
    return tf.function(between_collectives(step), **options)


def between_collectives(step: Callable[..., Any]) -> Any:
    """The result is for a tf.function that XLA doesn't compile."""

    @tf.autograph.experimental.do_not_convert
    @functools.wraps(step)
    def in_pieces(*args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly() or xla.cutting():
            return step(*args, **kwargs)
        token = xla.CUTTING.set(True)
        try:
            # Loops and conditionals are differentiated in another way for XLA. Tracing compiles nothing yet.
            traced = tf.function(lambda: step(*args, **kwargs), jit_compile=True).get_concrete_function()
        finally:
            xla.CUTTING.reset(token)
        with tf.name_scope("in_pieces"):
            outputs = iter(_copy_graph(traced.graph, traced.captured_inputs))
        layout = tf.nest.flatten(traced.graph.structured_outputs, expand_composites=True)
        flat = [None if each is None else next(outputs) for each in layout]
        return tf.nest.pack_sequence_as(traced.graph.structured_outputs, flat, expand_composites=True)

    return in_pieces


def _copy_graph(graph: Any, inputs: list[Any]) -> list[Any]:
    """Into the graph that is being traced. The last result is an extra one, so that there always is one."""
    copies: Copies = {placeholder.ref(): given for placeholder, given in zip(graph.inputs, inputs, strict=True)}
    operations = [each for each in _in_order(graph) if each.type not in ("Placeholder", "Const")]
    returned = {tensor.ref() for tensor in graph.outputs}
    for stays_outside, run in itertools.groupby(operations, _stays_outside):
        if stays_outside:
            for operation in run:
                _copy_outside(operation, copies)
        else:
            _compile(list(run), copies, returned)
    return [*(_copy_of(tensor, copies) for tensor in graph.outputs), tf.constant(True)]


def _in_order(graph: Any) -> list[Any]:
    """The program's order, but for the inputs that a loop was given later, for its gradient."""
    ordered: dict[Any, None] = {}

    def add(operation: Any) -> None:
        if operation not in ordered:
            for needed in [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]:
                add(needed)
            ordered[operation] = None

    for operation in graph.get_operations():
        add(operation)
    return list(ordered)


def _stays_outside(operation: Any) -> bool:
    if operation.type.startswith(OUTSIDE_XLA) or xla.UNCOMPILED in operation.node_def.attr:
        return True
    return any(_stays_outside(each) for called in _functions(operation) for each in called.graph.get_operations())


def _functions(operation: Any) -> Iterator[Any]:
    for attribute in operation.node_def.attr.values():
        for function in [attribute.func] if attribute.HasField("func") else attribute.list.func:
            yield operation.graph._get_function(function.name)


def _compile(piece: list[Any], copies: Copies, returned: set[Any]) -> None:
    inside = set(piece)
    inputs = [tensor for each in piece for tensor in each.inputs if tensor.op not in inside]
    outputs = [tensor for each in piece for tensor in each.outputs]
    outputs = [each for each in outputs if each.ref() in returned or not inside.issuperset(each.consumers())]
    # XLA's lists, such as a loop's record for its gradient, can't enter or leave it.
    if any(each.dtype == tf.variant for each in inputs + outputs) or all(each.type in PLUMBING for each in piece):
        for operation in piece:
            _copy(operation, copies)
        return

    def compiled_piece() -> list[Any]:
        own = {key: copy for key, copy in copies.items() if not isinstance(key, tf.Operation)}
        for operation in piece:
            _copy(operation, own)
        return [*(own[tensor.ref()] for tensor in outputs), tf.constant(True)]

    function = tf.function(compiled_piece, jit_compile=True, autograph=False).get_concrete_function()
    with tf.control_dependencies(_waited_for(piece, copies)):
        *results, finished = function()
    copies |= {tensor.ref(): result for tensor, result in zip(outputs, results, strict=True)}
    copies |= dict.fromkeys(piece, finished.op)


def _copy_outside(operation: Any, copies: Copies) -> None:
    """The update is often inside a conditional or a nested function, along with the collectives."""
    if operation.type not in CALLS + CONDITIONALS or xla.UNCOMPILED in operation.node_def.attr:
        _copy(operation, copies)
        return
    inputs = [_copy_of(tensor, copies) for tensor in operation.inputs]

    def body(attribute: str, inputs: list[Any]) -> list[Any]:
        return _copy_graph(operation.graph._get_function(operation.get_attr(attribute).name).graph, inputs)

    with tf.control_dependencies(_waited_for([operation], copies)), tf.name_scope(operation.name):
        if operation.type in CALLS:
            results = body("f", inputs)
        else:
            condition, *given = inputs
            results = tf.cond(condition, lambda: body("then_branch", given), lambda: body("else_branch", given))
    copies |= {tensor.ref(): result for tensor, result in zip(operation.outputs, results, strict=False)}
    copies[operation] = tf.group(results)


def _copy(operation: Any, copies: Copies) -> Any:
    graph = tf.compat.v1.get_default_graph()
    for function in _functions(operation):
        graph._add_function_recursive(function)
    attributes = {name: value for name, value in operation.node_def.attr.items() if name != "_class"}
    if operation.type in CONDITIONALS and not xla.compiling():  # as outside XLA: a branch can then use any device
        attributes["_lower_using_switch_merge"] = tf.compat.v1.AttrValue(b=True)
    inputs = [_copy_of(tensor, copies) for tensor in operation.inputs]
    types = [tensor.dtype for tensor in operation.outputs]
    with tf.control_dependencies(_waited_for([operation], copies)), tf.device(operation.device):
        copy = graph.create_op(operation.type, inputs, types, name=operation.name, attrs=attributes)
    if "_grappler_do_not_remove" in attributes:
        tracing.always_run(copy)
    for tensor, its_copy in zip(operation.outputs, copy.outputs, strict=True):
        its_copy.set_shape(tensor.shape)
        copies[tensor.ref()] = its_copy
    copies[operation] = copy
    return copy


def _copy_of(tensor: Any, copies: Copies) -> Any:
    """Each piece gets its own constants, which XLA needs to know when it compiles."""
    return _copy(tensor.op, {}).outputs[0] if tensor.op.type == "Const" else copies[tensor.ref()]


def _waited_for(operations: list[Any], copies: Copies) -> list[Any]:
    return list(dict.fromkeys(copies[other] for each in operations for other in each.control_inputs if other in copies))
