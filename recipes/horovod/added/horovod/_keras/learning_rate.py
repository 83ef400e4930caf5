"""Reading and changing the learning rate, in any version of Keras."""

from typing import Any

import tensorflow as tf
from horovod.tensorflow.keras_state import unwrapped
from horovod.tensorflow.variables import is_variable


def current(optimizer: Any) -> float:
    return float(tf.keras.backend.get_value(unwrapped(optimizer).learning_rate))


def change(optimizer: Any, rate: float, momentum_correction: bool) -> None:
    optimizer = unwrapped(optimizer)
    if callable(getattr(optimizer, "_learning_rate", None)) or not is_variable(optimizer.learning_rate):
        raise ValueError(
            "Horovod's learning rate callbacks can't change an optimizer that has a LearningRateSchedule. "
            "Give the optimizer a number as its learning_rate."
        )
    previous = current(optimizer)
    _assign(optimizer.learning_rate, rate)
    if momentum_correction and previous not in (0, current(optimizer)):
        # The momentum is a constant of the traced step, so the correction goes to the velocity that it multiplies.
        for velocity in _velocities(optimizer):
            _assign(velocity, velocity * (rate / previous))


def _assign(variable: Any, value: Any) -> None:
    assignment = variable.assign(value)
    if not tf.executing_eagerly():
        tf.keras.backend.get_value(assignment)  # runs it in Keras's session


def _velocities(optimizer: Any) -> list[Any]:
    """The sums of past steps that have the old rate multiplied in. Adam's moments, for instance, don't."""
    kinds = {base.__name__ for base in type(optimizer).__mro__}
    if not kinds & {"SGD", "RMSprop"}:
        return []
    if hasattr(optimizer, "_slots"):  # Keras 2's optimizers.legacy
        return [slots["momentum"] for slots in optimizer._slots.values() if "momentum" in slots]
    velocities = getattr(optimizer, "momentums" if "SGD" in kinds else "_momentums", [])
    return [velocity for velocity in velocities if is_variable(velocity)] if optimizer.momentum else []
