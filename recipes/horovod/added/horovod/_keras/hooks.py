"""What Keras does outside the optimizer. Each hook leaves other optimizers alone."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from horovod._keras.exchange import unzip
from horovod._keras.mixins import Distributed
from horovod.tensorflow import xla
from horovod.tensorflow.keras_state import build_optimizer, unwrapped
from horovod.tensorflow.variables import key
from horovod.tensorflow.view import view_as
from horovod.tensorflow.xla_pieces import between_collectives


def is_keras3(keras: Any) -> bool:
    return hasattr(keras, "ops")


@functools.cache
def install(keras: Any) -> None:
    """compile() makes its own LossScaleOptimizer and tells the inner optimizer nothing, so the classes are hooked."""
    loss_scale = keras.mixed_precision.LossScaleOptimizer
    if is_keras3(keras):
        _wrap(loss_scale, "apply", _apply_together)
        _wrap(loss_scale, "__deepcopy__", _copy_loss_scale, default=_deep_copy)
    else:
        for variant in loss_scale.__subclasses__():
            _wrap(variant, "apply_gradients", _apply_gradients_together)
    _wrap(keras.Model, "make_train_function", _train_with_xla)
    _wrap(keras.Model, "__deepcopy__", _copy_model, default=_deep_copy)


def with_inner(optimizer: Any, inner: Distributed) -> Any:
    """`inner`, in place of `optimizer` or of the one in its loss scale. `optimizer` is left as it is."""
    plain = unwrapped(optimizer)
    if plain is optimizer:
        return inner
    outer = object.__new__(type(optimizer))
    vars(outer).update({name: inner if value is plain else value for name, value in vars(optimizer).items()})
    vars(outer)["register_local_var"] = inner.register_local_var
    return outer


def _wrap(owner: type, name: str, hook: Callable[..., Any], default: Any = None) -> None:
    original = getattr(owner, name, default)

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
        build_optimizer(outer, variables)
        inner._build_for(variables)
        return inner._exchange.step_with_loss_scale(list(grads), variables, apply)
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
    inner._build_for(variables)

    def check_and_step(agreed: list[Any], variables: list[Any]) -> Any:
        return apply(list(zip(agreed, variables, strict=True)), *args, **kwargs)

    return inner._exchange.step_with_loss_scale(gradients, variables, check_and_step)


def _train_with_xla(model: Any, make: Any, force: bool = False) -> Any:
    """jit_compile="auto", Keras 3's default, has become True by now if there is a GPU."""
    if (model.train_function is not None and not force) or not model.jit_compile or xla.requested():
        return make(force)
    # Any step may hold a collective. Keras makes the functions for a view of the model, which shares its attributes.
    steps = {name: between_collectives(getattr(model, name)) for name in ("train_step", "test_step", "predict_step")}
    members = {name: property(lambda _, step=step: step) for name, step in steps.items()}  # type: ignore[misc]
    view = view_as(type(type(model).__name__, (type(model),), {**members, "jit_compile": False}), model)
    view.make_test_function(force=True)
    view.make_predict_function(force=True)
    return make.func(view, force)


def _deep_copy(original: Any, memo: dict[int, Any]) -> Any:
    """What copy.deepcopy does with an object that has no __deepcopy__."""
    return copy._reconstruct(original, memo, *original.__reduce_ex__(4))  # type: ignore[attr-defined]


def _copy_loss_scale(outer: Any, deep_copy: Callable[..., Any], memo: dict[int, Any]) -> Any:
    """Keras copies by saving and loading, which gives a plain optimizer."""
    return _distributed_like(outer, deep_copy(memo))


def _copy_model(model: Any, deep_copy: Callable[..., Any], memo: dict[int, Any]) -> Any:
    duplicate = deep_copy(memo)
    inner = unwrapped(getattr(model, "optimizer", None))
    if isinstance(inner, Distributed) and getattr(duplicate, "optimizer", None) is not None:
        duplicate.optimizer = _distributed_like(model.optimizer, duplicate.optimizer)
        for weight, its_copy in zip(model.weights, duplicate.weights, strict=False):
            if key(weight) in inner._exchange.local:
                duplicate.optimizer.register_local_var(its_copy)
    return duplicate


def _distributed_like(original: Any, duplicate: Any) -> Any:
    inner = unwrapped(original)
    if not isinstance(inner, Distributed):
        return duplicate
    return with_inner(duplicate, inner._like_this(unwrapped(duplicate)))
