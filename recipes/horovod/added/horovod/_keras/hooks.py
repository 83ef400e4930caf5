"""Two decisions that Keras takes outside the optimizer. Each hook leaves other optimizers alone."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from horovod._keras.mixins import Distributed, unzip
from horovod.tensorflow import xla
from horovod.tensorflow.keras_state import unwrapped


def is_keras3(keras: Any) -> bool:
    return hasattr(keras, "ops")


@functools.cache
def install(keras: Any) -> None:
    """compile() makes its own LossScaleOptimizer and tells the inner optimizer nothing, so the classes are hooked."""
    loss_scale = keras.mixed_precision.LossScaleOptimizer
    if is_keras3(keras):
        _wrap(loss_scale, "apply", _apply_together)
        _wrap(keras.Model, "make_train_function", _train_without_xla)
    else:
        for variant in loss_scale.__subclasses__():
            _wrap(variant, "apply_gradients", _apply_gradients_together)


def _wrap(owner: type, name: str, hook: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return hook(self, functools.partial(original, self), *args, **kwargs)

    setattr(owner, name, method)


def _distributed_parts(optimizer: Any) -> list[Distributed]:
    inner = unwrapped(optimizer)
    parts = [inner, *getattr(inner, "optimizers", [])]  # those of a MultiOptimizer
    return [part for part in parts if isinstance(part, Distributed)]


def _apply_together(outer: Any, apply: Callable[..., Any], grads: Any, trainable_variables: Any = None) -> Any:
    """A rank that skipped an overflowing step alone would miss an allreduce, and halve only its own loss scale."""
    inner = outer.inner_optimizer
    if isinstance(inner, Distributed):
        variables = list(inner._trainable_variables if trainable_variables is None else trainable_variables)
        return inner._exchange.step_with_loss_scale(list(grads), variables, lambda agreed: apply(agreed, variables))
    for part in _distributed_parts(outer):
        grads = part._exchange.share_overflow(list(grads))
    return apply(grads, trainable_variables)


def _apply_gradients_together(
    outer: Any, apply: Callable[..., Any], grads_and_vars: Any, *args: Any, **kwargs: Any
) -> Any:
    inner = outer.inner_optimizer
    if not isinstance(inner, Distributed):
        return apply(grads_and_vars, *args, **kwargs)
    gradients, variables = unzip(grads_and_vars)
    return inner._exchange.step_with_loss_scale(
        gradients, variables, lambda agreed: apply(list(zip(agreed, variables, strict=True)), *args, **kwargs)
    )


def _train_without_xla(model: Any, make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """jit_compile="auto", the default, has become True by now if there is a GPU."""
    if _distributed_parts(getattr(model, "optimizer", None)) and model.jit_compile and not xla.requested():
        warnings.warn("XLA can't compile Horovod's allreduce. Proceeding with `jit_compile=False`.", stacklevel=2)
        model.jit_compile = False
    return make(*args, **kwargs)
