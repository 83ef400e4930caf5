"""DistributedOptimizer and load_model for Keras 3, and for Keras 2 unless eager execution is disabled."""

import importlib
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from horovod._keras import hooks
from horovod._keras.exchange import Options
from horovod._keras.mixins import Distributed, DistributedKeras2, DistributedKeras3
from horovod.tensorflow import SyncBatchNormalization
from horovod.tensorflow.keras_state import build_optimizer, unwrapped


def _keras_of(optimizer: Any) -> Any:
    """The package that the optimizer comes from: keras and tf_keras can be in use side by side."""
    packages = [base.__module__.partition(".")[0] for base in reversed(type(optimizer).__mro__)]
    return next((importlib.import_module(name) for name in packages if name in ("keras", "tf_keras")), None)


def handles(optimizer: Any) -> bool:
    keras = _keras_of(optimizer)
    return keras is not None and (hooks.is_keras3(keras) or tf.compat.v1.executing_eagerly_outside_functions())


def distributed_copy(optimizer: Any, options: Options) -> Any:
    copy = _fresh_copy(optimizer)
    distribute(copy, options)
    return copy


def distribute(optimizer: Any, options: Options) -> None:
    """Make this very optimizer distributed, so that it keeps its state."""
    keras = _keras_of(optimizer)
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"Horovod's Keras API needs the TensorFlow back end, not {keras.backend.backend()}: "
            "set KERAS_BACKEND=tensorflow."
        )
    hooks.install(keras)
    inner = unwrapped(optimizer)
    plain = type(inner).__bases__[-1] if isinstance(inner, Distributed) else type(inner)
    mixin = DistributedKeras3 if hooks.is_keras3(keras) else DistributedKeras2
    # Under the plain class's name and module, a saved model also loads where there is no Horovod.
    members = {"__module__": plain.__module__, "_horovod_options": options}
    object.__setattr__(inner, "__class__", type(plain.__name__, (mixin, plain), members))
    inner._connect()
    if inner is not optimizer:
        object.__setattr__(optimizer, "register_local_var", inner.register_local_var)


def _fresh_copy(optimizer: Any) -> Any:
    config = optimizer.get_config()
    if unwrapped(optimizer) is not optimizer:
        scaling = {name: config[name] for name in config.keys() & {"dynamic", "initial_scale", "dynamic_growth_steps"}}
        return type(optimizer)(_fresh_copy(unwrapped(optimizer)), **scaling)
    # Two things don't survive a round trip through the config: a schedule of the user's own, and these exclusions.
    if callable(getattr(optimizer, "_learning_rate", None)):
        config["learning_rate"] = optimizer._learning_rate
    copy = type(optimizer).from_config(config)
    for name, value in vars(optimizer).items():
        if name.startswith("_exclude_from_weight_decay"):
            setattr(copy, name, value)
    return copy


def load_model(
    keras: Any,
    filepath: Any,
    custom_optimizers: Iterable[type] | None,
    custom_objects: dict[str, Any] | None,
    compression: Any,
) -> Any:
    # A distributed optimizer is saved under its bare name, even if its class was registered under another.
    registered = [
        each
        for each in keras.utils.get_custom_objects().values()
        if isinstance(each, type) and issubclass(each, keras.optimizers.Optimizer)
        if each.__module__.partition(".")[0] not in ("keras", "tf_keras")
    ]
    classes = {each.__name__: each for each in (SyncBatchNormalization, *registered, *(custom_optimizers or ()))}
    model = keras.models.load_model(filepath, custom_objects={**classes, **(custom_objects or {})})
    if getattr(model, "optimizer", None) is None:
        return model
    if hooks.is_keras3(keras) and str(filepath).endswith((".h5", ".hdf5")):
        _reload_optimizer(model, filepath)
    if not isinstance(unwrapped(model.optimizer), Distributed):
        distribute(model.optimizer, Options(compression=compression))
    return model


def _reload_optimizer(model: Any, filepath: Any) -> None:
    """From an HDF5 file, Keras 3 builds the optimizer for no variables, which loses its state and makes fit() fail."""
    import h5py

    model.optimizer = _fresh_copy(model.optimizer)
    build_optimizer(model.optimizer, model.trainable_variables)
    with h5py.File(filepath, "r") as file:
        saved = file.get("optimizer_weights")
        values = [saved[name][()] for name in saved.attrs["weight_names"]] if saved else []
    if len(values) == len(model.optimizer.variables):  # otherwise it was saved before its first step
        for variable, value in zip(model.optimizer.variables, values, strict=True):
            variable.assign(value)
