"""Makes an eager tape differentiate collectives in the reverse of their order, on every rank.

Eager collectives have no names, so they are matched by order. A tape goes breadth first: a rank whose loss has one more
operation would swap two collectives' gradients. So each is made to depend on the one before, with a gradient of None.
"""

import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import should_record_backprop

_latest = threading.local()


def in_order(collective: Callable[[Any], Any], inputs: Any) -> Any:
    """`inputs` is a tensor or a list of them."""
    first, *others = tensors = inputs if isinstance(inputs, list) else [inputs]
    if not (first.dtype.is_floating and should_record_backprop(tensors)):
        return collective(inputs)
    first = _after(first, getattr(_latest, "token", 0.0))
    results = collective([first, *others] if isinstance(inputs, list) else first)
    _latest.token = _token(tf.nest.flatten(results)[0])
    return results


@tf.custom_gradient
def _after(tensor: Any, token: Any) -> Any:
    return tf.identity(tensor), lambda gradient: (gradient, None)


@tf.custom_gradient
def _token(result: Any) -> Any:
    return tf.zeros(()), lambda gradient: None
