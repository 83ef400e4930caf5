"""The methods that turn a Keras optimizer into a distributed one."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf
from horovod._keras.exchange import Exchange, unzip
from horovod._keras.options import Options
from horovod._keras.versions import is_keras3, is_kerass, keras_of
from horovod.tensorflow.keras_state import build_optimizer, optimizers_of, unwrapped
from horovod.tensorflow.variables import key
from horovod.tensorflow.view import view_as

if TYPE_CHECKING:
    from keras.optimizers import Optimizer
else:
    Optimizer = object  # the user's own class, which `distributed_view` puts next in line

SAVED_PREFIX = "Horovod"  # of the name in the config, by which `fit` knows one that came back from a file as plain


class Distributed(Optimizer):
    # All other attributes may be shared with a plain optimizer, and Keras saves, tracks and copies only those.
    __slots__ = ()
    OWN_ATTRIBUTES = ("_exchange", "_pinned_learning_rate")
    _horovod_options: Options
    _horovod_plain_class: type
    _exchange: Exchange

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._connect()
        super().__init__(*args, **kwargs)

    def _connect(self) -> None:
        object.__setattr__(self, "_exchange", Exchange(self._horovod_options, f"Distributed{type(self).__name__}"))
        object.__setattr__(self, "_pinned_learning_rate", None)

    @property
    def _agg_helper(self) -> Any:
        return self._exchange.accumulator

    @property
    def process_set(self) -> Any:
        return self._horovod_options.process_set

    def register_local_var(self, var: Any) -> None:
        """Register a variable as worker local: its gradient is applied without being reduced."""
        self._exchange.local.add(key(var))

    def get_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().get_config()
        return (
            config | {"name": SAVED_PREFIX + config["name"].removeprefix(SAVED_PREFIX)} if "name" in config else config
        )

    def _plain(self) -> Any:
        return view_as(self._horovod_plain_class, self)

    def _like_this(self, plain: Any) -> "Distributed":
        other: Distributed = view_as(type(self), plain)
        other._connect()
        other._exchange.local |= self._exchange.local
        return other

    def __copy__(self) -> "Distributed":
        return self._like_this(copy.copy(self._plain()))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Distributed":
        return self._like_this(copy.deepcopy(self._plain(), memo))

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        options = self._horovod_options
        if isinstance(options.groups, list):  # of variables, which the pickle doesn't bring along
            options = dataclasses.replace(options, groups=None)
        return distributed_view, (self._plain(), options)


class DistributedKeras3(Distributed):
    """Reduces in `apply`, which every update goes through, and which clips, decays and accumulates afterwards."""

    __slots__ = ()

    def apply(self, grads: Sequence[Any], trainable_variables: Iterable[Any] | None = None) -> None:
        variables = list(self._trainable_variables if trainable_variables is None else trainable_variables)
        if len(grads) == 0 or (trainable_variables is None and len(grads) != len(variables)):
            super().apply(grads, trainable_variables)  # nothing to do, or Keras's own error
            return
        self._build_for(variables)
        update = self._apply_after_passes if self._agg_helper else super().apply
        self._exchange.step(list(grads), variables, update, lambda: self._passes().assign_add(1))

    def _build_for(self, variables: list[Any]) -> None:
        build_optimizer(self, variables)  # variables can't be made inside a conditional
        self._exchange.built_for = list(self._trainable_variables)

    def _apply_after_passes(self, gradients: list[Any], variables: list[Any]) -> None:
        """Schedules count backward passes. Bias correction, the moving average and accumulation count updates."""
        earlier_passes = tf.identity(self._passes())
        if callable(getattr(self, "_learning_rate", None)):
            object.__setattr__(self, "_pinned_learning_rate", self.learning_rate)
        self._passes().assign(earlier_passes // self._agg_helper.passes)
        try:
            super().apply(gradients, variables)
        finally:
            self._passes().assign(earlier_passes + 1)
            object.__setattr__(self, "_pinned_learning_rate", None)

    def _get_current_learning_rate(self) -> Any:
        pinned = self._pinned_learning_rate
        return super()._get_current_learning_rate() if pinned is None else pinned

    def _passes(self) -> Any:
        # Later versions of Keras compute `iterations` from a private variable.
        return (self._iterations if hasattr(self, "_iterations") else self.iterations).value


class DistributedKeras2(Distributed):
    """Reduces in `compute_gradients`, which `fit` calls, or else in `apply_gradients`, for a custom train_step."""

    __slots__ = ()

    def compute_gradients(self, loss: Any, var_list: Any, tape: Any = None) -> list[tuple[Any, Any]]:
        return self._compute_gradients(loss, var_list, tape=tape)

    def _compute_gradients(
        self, loss: Any, var_list: Any, grad_loss: Any = None, tape: Any = None
    ) -> list[tuple[Any, Any]]:
        if self._is_legacy():
            gradients, variables = unzip(super()._compute_gradients(loss, var_list, grad_loss, tape=tape))
        else:
            gradients, variables = unzip(super().compute_gradients(loss, var_list, tape=tape))
        return list(zip(self._exchange.reduce_early(gradients, variables), variables, strict=True))

    def get_gradients(self, loss: Any, params: Any) -> list[Any]:
        """What `fit` calls with eager execution disabled."""
        return self._exchange.reduce_early(super().get_gradients(loss, params), params)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Any]], *args: Any, **kwargs: Any) -> Any:
        apply = super().apply_gradients
        gradients, variables = unzip(grads_and_vars)
        if not variables:
            return apply([], *args, **kwargs)
        self._build_for(variables)

        def update(reduced: list[Any], variables: list[Any]) -> Any:
            # Keras 2 takes `iterations`, which counts backward passes, for the number of updates.
            attributes = self.__dict__
            frequency = attributes.get("ema_overwrite_frequency")
            if frequency:
                attributes["ema_overwrite_frequency"] *= self._horovod_options.backward_passes_per_step
            try:
                return apply(list(zip(reduced, variables, strict=True)), *args, **kwargs)
            finally:
                if frequency:
                    attributes["ema_overwrite_frequency"] = frequency

        result = self._exchange.step(gradients, variables, update, lambda: self.iterations.assign_add(1))
        return tf.no_op() if result is None else result  # a loss scale's conditional needs an operation back

    def _build_for(self, variables: list[Any]) -> None:
        build_optimizer(self, variables)  # so that all ranks have the same variables, after any pass

    def _build_index_dict(self, var_list: Iterable[Any]) -> None:
        self._exchange.built_for = list(var_list)
        super()._build_index_dict(self._exchange.built_for)

    def _is_legacy(self) -> bool:
        return hasattr(self._horovod_plain_class, "_compute_gradients")

    @property
    def variables(self) -> list[Any]:
        """Both `variables` and `variables()` work, also for optimizers.legacy."""
        return CallableList(super().variables())


class CallableList(list[Any]):
    def __call__(self) -> list[Any]:
        return self


def distributed_view(optimizer: Any, options: Options) -> Any:
    """A distributed optimizer that shares its state with this one."""
    inner = unwrapped(optimizer)
    plain = inner._horovod_plain_class if isinstance(inner, Distributed) else type(inner)
    mixin = DistributedKeras3 if is_keras3(keras_of(plain)) else DistributedKeras2
    # Under the plain class's name and module, a saved model also loads where there is no Horovod.
    members: dict[str, Any] = {"__module__": plain.__module__, "__slots__": Distributed.OWN_ATTRIBUTES}
    members |= {"_horovod_options": options, "_horovod_plain_class": plain}
    view = view_as(type(plain.__name__, (mixin, plain), members), inner)
    view._connect()
    if isinstance(inner, Distributed):
        view._exchange.built_for = inner._exchange.built_for  # Keras 2's optimizers don't keep their variables
    return with_inner(optimizer, view)


def with_inner(optimizer: Any, inner: Distributed) -> Any:
    """`inner`, in place of `optimizer` or of the one in its loss scale. `optimizer` is left as it is."""
    plain = unwrapped(optimizer)
    if plain is optimizer:
        return inner
    outer = object.__new__(type(optimizer))
    vars(outer).update({name: inner if value is plain else value for name, value in vars(optimizer).items()})
    vars(outer)["register_local_var"] = inner.register_local_var
    return outer


def parts_of(optimizer: Any) -> list[Any]:
    """Those that make the updates, inside a loss scale or a MultiOptimizer."""
    inner = unwrapped(optimizer)
    return [inner, *getattr(inner, "optimizers", [])]


def distributed_optimizers(model: Any) -> list[Distributed]:
    """Those that a step may use. Keras's own leaves out that of an inner model which was compiled earlier."""
    own = getattr(model, "optimizer", None)
    optimizers = [own] if is_kerass(model.train_step) else optimizers_of(model, own).values()
    return [part for each in optimizers for part in parts_of(each) if isinstance(part, Distributed)]
