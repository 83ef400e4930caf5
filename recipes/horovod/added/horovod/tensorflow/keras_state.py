"""The variables that make up a training run, in any version of Keras, and making them equal on all ranks."""

from collections.abc import Collection
from typing import Any

import tensorflow as tf
from horovod.tensorflow.functions import allgather_object, broadcast_variables
from horovod.tensorflow.variables import key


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


def build_optimizer(optimizer: Any, variables: list[Any]) -> None:
    """Make the variables that the optimizer would otherwise make in its first step."""
    if hasattr(optimizer, "_create_all_weights"):  # Keras 2's optimizers.legacy
        unwrapped(optimizer)._create_all_weights(variables)
    elif hasattr(optimizer, "build") and variables and not getattr(optimizer, "built", False):
        with tf.init_scope():
            optimizer.build(variables)


def drop_accumulated_gradients(optimizer: Any) -> None:
    """Start backward_passes_per_step afresh, as a rank that has just joined does."""
    accumulator = getattr(unwrapped(optimizer), "_agg_helper", None)
    if accumulator is not None:
        accumulator.clear()


def shared_weights(model: Any, local: Collection[Any]) -> list[Any]:
    """What ranks have in common. Metrics stay their own, and so do seeds, or all would draw the same dropout masks."""
    own = {*local, *(key(variable) for metric in getattr(model, "metrics", []) for variable in metric.variables)}
    weights = model.weights if hasattr(model, "weights") else model.variables
    return [weight for weight in weights if key(weight) not in own]


def broadcast_before_training(model: Any, optimizer: Any, root_rank: int, local: Collection[Any]) -> bool:
    """Broadcast if every rank has built its model by now, and say whether that was so."""
    counts = allgather_object((len(model.weights) if model.built else 0, len(optimizer_variables(optimizer))))
    weights, slots = zip(*counts, strict=True)
    if not all(weights):
        return False
    if len(set(slots)) > 1:  # some ranks have loaded a checkpoint
        build_optimizer(optimizer, model.trainable_variables)
    variables = shared_weights(model, local) + optimizer_variables(optimizer)
    if len(set(allgather_object(len(variables)))) > 1:
        return False
    broadcast_variables(variables, root_rank)
    return True


def broadcast_model(model: Any, optimizer: Any, root_rank: int, local: Collection[Any] = ()) -> None:
    variables = shared_weights(model, local) + optimizer_variables(optimizer)
    counts = allgather_object(len(variables))
    if len(set(counts)) > 1:
        raise ValueError(
            f"Can't broadcast the model and its optimizer: the ranks have {counts} variables. "
            "Every rank must build the same model and compile it with the same optimizer."
        )
    broadcast_variables(variables, root_rank)
