"""Keras's methods that Horovod wraps for the whole process. Each acts as before on what is not distributed."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras import fitting
from horovod._keras.exchange import unzip
from horovod._keras.mixins import Distributed, distributed_optimizers, parts_of, with_inner
from horovod._keras.ranks import Ranks
from horovod._keras.replicas import RELOADED, was_distributed
from horovod._keras.versions import has_its_own_loops, is_a, is_keras3, version_of
from horovod.common.replica_guard import ReplicaError
from horovod.tensorflow import xla
from horovod.tensorflow.keras_state import build_optimizer, unwrapped
from horovod.tensorflow.variables import key
from horovod.tensorflow.view import view_as
from horovod.tensorflow.xla_pieces import between_collectives

ELASTIC_CALLBACKS = ("CommitStateCallback", "UpdateBatchStateCallback", "UpdateEpochStateCallback")


@functools.cache
def install(keras: Any) -> None:
    """The classes, since a model or a LossScaleOptimizer tells the optimizer that it holds nothing of itself."""
    if keras.backend.backend() != "tensorflow":
        return
    # Horovod's loops take the place of Keras's, so they would skip what an experiment tracker has put around those.
    if has_its_own_loops(keras):
        _wrap(keras.Model, "fit", _fit)
        _wrap(keras.Model, "evaluate", _evaluate)
    loss_scale = keras.mixed_precision.LossScaleOptimizer
    if is_keras3(keras):
        _wrap(loss_scale, "apply", _apply_together)
        _wrap(loss_scale, "__deepcopy__", _copy_loss_scale, default=_deep_copy)
    else:
        for variant in loss_scale.__subclasses__():
            _wrap(variant, "apply_gradients", _apply_gradients_together)
    _wrap(keras.Model, "make_train_function", _make_train_function)
    _wrap(keras.Model, "__deepcopy__", _copy_model, default=_deep_copy)


def _wrap(owner: type, name: str, hook: Callable[..., Any], default: Any = None) -> None:
    original = getattr(owner, name, default)

    @functools.wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return hook(self, functools.partial(original, self), *args, **kwargs)

    setattr(owner, name, method)


def _arguments(model: Any, method: Any, args: Any, kwargs: Any) -> dict[str, Any] | None:
    """By name. None where Keras's own method is to run, or to complain."""
    if not (hvd.is_initialized() and tf.executing_eagerly() and version_of(model).runs_on_one_device()):
        return None
    try:
        bound = inspect.signature(method).bind(*args, **kwargs)
    except TypeError:
        return None
    bound.apply_defaults()
    return None if bound.arguments.get("kwargs") else bound.arguments


def _fit(model: Any, fit: Any, *args: Any, **kwargs: Any) -> Any:
    if (arguments := _arguments(model, fit, args, kwargs)) is None:
        return fit(*args, **kwargs)
    callbacks = fitting.listed(arguments["callbacks"])
    sets = {each.process_set.process_set_id: each.process_set for each in distributed_optimizers(model)}
    process_set = next(iter(sets.values())) if len(sets) == 1 else hvd.global_process_set
    is_elastic = any(is_a(each, *ELASTIC_CALLBACKS) for each in callbacks)
    has_company = process_set.included() and process_set.size() > 1
    is_ours = sets or any(is_a(each, "BroadcastGlobalVariablesCallback", "MetricAverageCallback") for each in callbacks)
    if (is_ours and has_company) or (is_elastic and process_set.included()):
        return fitting.Fit(model, Ranks(process_set), arguments).run()
    return fit(*args, **kwargs)


def _evaluate(model: Any, evaluate: Any, *args: Any, **kwargs: Any) -> Any:
    """Scripts often evaluate on one rank alone, so only the callback makes it a collective."""
    if arguments := _arguments(model, evaluate, args, kwargs):
        callbacks = arguments["callbacks"]
        averages = hvd.size() > 1 and any(is_a(each, "MetricAverageCallback") for each in fitting.listed(callbacks))
        if averages or hasattr(callbacks, "_horovod_fit"):
            return fitting.evaluate(model, Ranks(hvd.global_process_set), arguments)
    return evaluate(*args, **kwargs)


def _apply_together(outer: Any, apply: Callable[..., Any], grads: Any, trainable_variables: Any = None) -> Any:
    """A rank that skipped an overflowing step alone would miss an allreduce, and halve only its own loss scale."""
    inner = outer.inner_optimizer
    if isinstance(inner, Distributed):
        variables = list(inner._trainable_variables if trainable_variables is None else trainable_variables)
        build_optimizer(outer, variables)
        inner._build_for(variables)
        return inner._exchange.step_with_loss_scale(list(grads), variables, apply)
    for part in parts_of(outer):
        if isinstance(part, Distributed):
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


def _make_train_function(model: Any, make: Any, force: bool = False) -> Any:
    """For any fit, and train_on_batch. Keras 3's default, jit_compile="auto", is True by now if there is a GPU."""
    if hvd.is_initialized() and hvd.size() > 1 and was_distributed(model):
        raise ReplicaError(RELOADED)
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
