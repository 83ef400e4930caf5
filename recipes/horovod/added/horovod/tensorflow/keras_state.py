"""The variables that make up a training run, in any version of Keras."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf


def session() -> Any:
    """Keras 2's, with eager execution disabled. `tf.keras.backend` doesn't have it."""
    return tf.compat.v1.keras.backend.get_session()


def unwrapped(optimizer: Any) -> Any:
    """The optimizer that makes the updates: compile() hides it in a LossScaleOptimizer under mixed_float16."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def with_loss_scale(model: Any, optimizer: Any) -> Any:
    """`optimizer`, or the model's own if that is the same one with a loss scale around it."""
    compiled = getattr(model, "optimizer", None)
    return compiled if optimizer is None or optimizer is unwrapped(compiled) else optimizer


def optimizer_variables(optimizer: Any) -> list[Any]:
    if optimizer is None:
        return []
    variables = list(optimizer.variables() if callable(optimizer.variables) else optimizer.variables)
    if getattr(optimizer, "dynamic_counter", None) is not None:  # Keras 2 doesn't list its loss scale
        variables += [optimizer._loss_scale.current_loss_scale, optimizer.dynamic_counter]
    return variables


def is_built(optimizer: Any) -> bool:
    own = vars(optimizer)
    return bool(own.get("built") or own.get("_built") or own.get("_slots"))  # Keras 3, Keras 2, optimizers.legacy


def build_optimizer(optimizer: Any, variables: list[Any]) -> None:
    """Make the variables that the optimizer would otherwise make in its first step."""
    with tf.init_scope():
        if hasattr(optimizer, "_create_all_weights"):  # Keras 2's optimizers.legacy
            unwrapped(optimizer)._create_all_weights(variables)
        elif hasattr(optimizer, "build") and variables and not is_built(optimizer):
            optimizer.build(variables)


def optimizers_of(model: Any, optimizer: Any) -> dict[str, Any]:
    """`optimizer`, and the others that the model holds, as a GAN does. They are named by where they are kept."""
    found = {} if optimizer is None else {"": optimizer}
    layers = model._flatten_layers() if hasattr(model, "_flatten_layers") else [model]
    for number, layer in enumerate(each for each in layers if each is model or hasattr(each, "compile")):
        for name, value in sorted(vars(layer).items()):
            for place, held in _items(value) if not name.startswith("_self_") else ():
                is_optimizer = hasattr(type(held), "apply_gradients")
                if is_optimizer and all(unwrapped(held) is not unwrapped(other) for other in found.values()):
                    found[f"{number}.{name}{place}"] = held
    return found


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(f"[{place!r}]", held) for place, held in value.items()]
    if isinstance(value, list | tuple):
        return [(f"[{place}]", held) for place, held in enumerate(value)]
    return [("", value)]


def snapshot_optimizers(model: Any, optimizer: Any) -> dict[str, list[Any]]:
    optimizers = optimizers_of(model, optimizer).items()
    return {place: [tf.identity(variable) for variable in optimizer_variables(each)] for place, each in optimizers}


def restore_optimizers(model: Any, optimizer: Any, snapshot: dict[str, list[Any]]) -> None:
    for place, each in optimizers_of(model, optimizer).items():
        for variable, value in zip(optimizer_variables(each), snapshot.get(place, ()), strict=False):
            variable.assign(value)


def _exchanges(model: Any, optimizer: Any) -> list[Any]:
    inner = [unwrapped(each) for each in optimizers_of(model, optimizer).values()]
    return [each._exchange for each in inner if hasattr(each, "_exchange")]


def local_variables(model: Any, optimizer: Any) -> set[Any]:
    """The keys of those that a distributed optimizer leaves to each rank."""
    return set().union(*(exchange.local for exchange in _exchanges(model, optimizer)))


def accumulators(model: Any, optimizer: Any) -> list[Any]:
    """Those of backward_passes_per_step."""
    return [exchange.accumulator for exchange in _exchanges(model, optimizer) if exchange.accumulator]
