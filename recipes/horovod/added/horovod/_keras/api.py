"""The functions behind the public names of horovod.keras and horovod.tensorflow.keras."""

from collections.abc import Iterable
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras import hooks
from horovod._keras.copies import fresh_copy, itself_or_copy
from horovod._keras.mixins import Distributed, distributed_view
from horovod._keras.options import Options
from horovod._keras.versions import is_keras3, keras_of
from horovod.tensorflow.keras_state import build_optimizer, session, unwrapped

keras = keras_of(tf.keras.Model)
hooks.install(keras)


def distributed(optimizer: Any, **options: Any) -> Any:
    its_keras = keras_of(type(optimizer))
    if its_keras is None:
        raise TypeError(f"DistributedOptimizer needs a Keras optimizer, not {optimizer!r}.")
    _require_tensorflow(its_keras)
    hooks.install(its_keras)
    return distributed_view(itself_or_copy(optimizer), Options(**options))


def _require_tensorflow(keras: Any) -> None:
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"Horovod's Keras API needs the TensorFlow back end, not {keras.backend.backend()}: "
            "set KERAS_BACKEND=tensorflow."
        )


def _evaluated(result: Any) -> Any:
    return result if tf.compat.v1.executing_eagerly_outside_functions() else session().run(result)


def broadcast_global_variables(root_rank: int) -> Any:
    return _evaluated(hvd.broadcast_global_variables(root_rank))


def allreduce(value: Any, **options: Any) -> Any:
    return _evaluated(hvd.allreduce(value, **options))


def allgather(value: Any, name: Any) -> Any:
    return _evaluated(hvd.allgather(value, name=name))


def broadcast(value: Any, root_rank: int, name: Any) -> Any:
    return _evaluated(hvd.broadcast(value, root_rank, name=name))


def reducescatter(value: Any, name: Any, op: Any) -> Any:
    return _evaluated(hvd.reducescatter(value, name=name, op=op))


def barrier(process_set: Any = hvd.global_process_set) -> None:
    """Returns when every rank of the set has called it."""
    _evaluated(hvd.allreduce(tf.constant(0), op=hvd.Sum, process_set=process_set))


def load_model(
    filepath: Any, custom_optimizers: Iterable[type] | None, custom_objects: dict[str, Any] | None, compression: Any
) -> Any:
    _require_tensorflow(keras)
    # A distributed optimizer is saved under its bare name, even if its class was registered under another.
    registered = [
        each
        for each in keras.utils.get_custom_objects().values()
        if isinstance(each, type) and issubclass(each, keras.optimizers.Optimizer)
        if each.__module__.partition(".")[0] not in ("keras", "tf_keras")
    ]
    classes = {each.__name__: each for each in (hvd.SyncBatchNormalization, *registered, *(custom_optimizers or ()))}
    model = keras.models.load_model(filepath, custom_objects={**classes, **(custom_objects or {})})
    if getattr(model, "optimizer", None) is None:
        return model
    if is_keras3(keras) and str(filepath).endswith((".h5", ".hdf5")):
        _reload_optimizer(model, filepath)
    if not isinstance(unwrapped(model.optimizer), Distributed):
        model.optimizer = distributed_view(model.optimizer, Options(compression=compression))
    return model


def _reload_optimizer(model: Any, filepath: Any) -> None:
    """From an HDF5 file, Keras 3 builds the optimizer for no variables, which loses its state and makes fit() fail."""
    import h5py

    model.optimizer = fresh_copy(model.optimizer)
    build_optimizer(model.optimizer, model.trainable_variables)
    with h5py.File(filepath, "r") as file:
        saved = file.get("optimizer_weights")
        values = [saved[name][()] for name in saved.attrs["weight_names"]] if saved else []
    if len(values) == len(model.optimizer.variables):  # otherwise it was saved before its first step
        for variable, value in zip(model.optimizer.variables, values, strict=True):
            variable.assign(value)
