"""The private parts of Keras 3 and Keras 2 that Horovod's `fit` and `evaluate` are built from."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any, NamedTuple


def keras_of(kind: type) -> Any:
    """The package that a class comes from: keras and tf_keras can be in use side by side."""
    packages = [base.__module__.partition(".")[0] for base in reversed(kind.__mro__)]
    return next((importlib.import_module(name) for name in packages if name in ("keras", "tf_keras")), None)


def is_keras3(keras: Any) -> bool:
    return hasattr(keras, "ops")


def is_kerass(kind: Any) -> bool:
    """Whether a class or function is Keras's own or Horovod's, and not the user's."""
    return str(getattr(kind, "__module__", "")).partition(".")[0] in ("keras", "tf_keras", "horovod")


def is_a(instance: Any, *names: str) -> bool:
    """Whether it is of one of these classes of Keras's or Horovod's, in either version."""
    return any(base.__name__ in names and is_kerass(base) for base in type(instance).__mro__)


def has_its_own_loops(keras: Any) -> bool:
    """A wrapper often takes on the name and module of what it wraps, but never its globals."""
    homes = [getattr(loop, "__globals__", {}).get("__package__") for loop in (keras.Model.fit, keras.Model.evaluate)]
    return all(str(home).startswith(f"{keras.__name__}.") for home in homes)


def output_losses(model: Any) -> list[Any]:
    """Keras 3's metrics for the loss of each of several outputs."""
    return list(getattr(getattr(model, "_compile_loss", None), "metrics", []))


def _private(model: Any, module: str) -> Any:
    return importlib.import_module(f"{keras_of(type(model)).__name__}.src.{module}")


class OneBatch(NamedTuple):
    """Passes for an iterator, also in a tf.function, which rebuilds a named tuple around its placeholders."""

    batch: Any

    def __next__(self) -> Any:
        return self.batch


class Data:
    """One rank's batches. This class itself is for a rank that has none."""

    steps: int | None = 0
    is_spent = False  # Keras 2 ends `fit` when an iterator that should have lasted runs out

    def epoch(self) -> Iterator[Any]:
        return iter(())

    def rewind(self) -> None:
        pass

    def finish(self) -> None:
        """After the last epoch."""


class Data3(Data):
    def __init__(self, model: Any, epochs: int, **arguments: Any) -> None:
        trainer = _private(model, "backend.tensorflow.trainer")
        self.source = trainer.TFEpochIterator(distribute_strategy=model.distribute_strategy, **arguments)
        self.steps = self.source.num_batches

    def epoch(self) -> Iterator[Any]:
        with self.source.catch_stop_iteration():
            for *_, iterator in self.source.enumerate_epoch():
                yield next(iterator)

    def rewind(self) -> None:
        if hasattr(self.source, "reset"):  # from Keras 3.7 on
            self.source.reset()


class Data2(Data):
    def __init__(self, model: Any, **arguments: Any) -> None:
        self.source = _private(model, "engine.data_adapter").get_data_handler(model=model, **arguments)
        self.steps = self.source.inferred_steps

    def epoch(self) -> Iterator[Any]:
        for _, iterator in self.epochs:
            with self.source.catch_stop_iteration():
                for _ in self.source.steps():
                    yield next(iterator)
            break
        self.is_spent = self.source._insufficient_data

    def rewind(self) -> None:
        self.epochs = self.source.enumerate_epochs()

    def finish(self) -> None:
        self.source._adapter.on_epoch_end()  # otherwise only the start of another epoch tells a Sequence


class Keras3:
    def __init__(self, model: Any) -> None:
        self.model, self.keras = model, keras_of(type(model))

    def runs_on_one_device(self) -> bool:
        """Compiled for TensorFlow, and not left to tf.distribute."""
        return self.model.compiled and getattr(self.model, "_distribute_strategy", True) is None

    def data(self, **arguments: Any) -> Data:
        return Data3(self.model, **arguments)

    def split(self, arrays: Any, fraction: float) -> Any:
        module = "data_adapter_utils" if self.keras.__version__.startswith("3.0.") else "array_slicing"
        return _private(self.model, f"trainers.data_adapters.{module}").train_validation_split(arrays, fraction)

    def verbosity(self, verbose: Any) -> Any:
        return verbose

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        self.model._initial_epoch = None  # an earlier BackupAndRestore leaves it set
        yield

    def restored_position(self, steps: int | None) -> tuple[int, int] | None:
        """The epoch and step of the backup that BackupAndRestore has read, if any."""
        return None if self.model._initial_epoch is None else (self.model._initial_epoch, 0)

    def finish_training(self) -> None:
        if hasattr(self.model.optimizer, "finalize_variable_values"):
            self.model.optimizer.finalize_variable_values(self.model.trainable_weights)

    def is_validated(self, epoch: int, frequency: Any) -> bool:
        return bool(self.model._should_eval(epoch, frequency))

    def as_list(self, logs: dict[str, Any]) -> Any:
        return self.model._flatten_metrics_in_order(logs)

    @property
    def steps_per_execution(self) -> int:
        return int(self.model.steps_per_execution)

    @steps_per_execution.setter
    def steps_per_execution(self, steps: int) -> None:
        vars(self.model)["steps_per_execution"] = steps

    def run(self, function: Any, batch: Any, steps_per_execution: int) -> Any:
        """One step of the model's train_function or test_function."""
        if steps_per_execution == 1:
            return function(OneBatch(batch))
        self.steps_per_execution = 1
        try:
            return function(OneBatch(batch))
        finally:
            self.steps_per_execution = steps_per_execution


class Keras2(Keras3):
    def runs_on_one_device(self) -> bool:
        return self.model._is_compiled and self.model._distribution_strategy is None

    def data(self, **arguments: Any) -> Data:
        try:
            return Data2(self.model, **arguments)
        except ValueError as error:
            if "to be non-empty" not in str(error):
                raise
            return Data()

    def split(self, arrays: Any, fraction: float) -> Any:
        return _private(self.model, "engine.data_adapter").train_validation_split(arrays, fraction)

    def verbosity(self, verbose: Any) -> Any:
        return _private(self.model, "engine.training")._get_verbosity(verbose, self.model.distribute_strategy)

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        self.model._train_counter.assign(0)
        with _private(self.model, "engine.training_utils").RespectCompiledTrainableState(self.model):
            yield

    def restored_position(self, steps: int | None) -> tuple[int, int] | None:
        restored = getattr(self.model, "_training_state", None)
        epoch, step = restored.maybe_load_initial_counters_from_ckpt(steps, 0, "train") if restored else (0, 0)
        return (int(epoch), int(step)) if epoch or step else None

    def as_list(self, logs: dict[str, Any]) -> Any:
        return _private(self.model, "engine.training").flatten_metrics_in_order(logs, self.model.metrics_names)

    @property
    def steps_per_execution(self) -> int:
        return int(self.model._steps_per_execution)

    @steps_per_execution.setter
    def steps_per_execution(self, steps: int) -> None:
        self.model._steps_per_execution.assign(steps)


def version_of(model: Any) -> Keras3:
    return Keras3(model) if is_keras3(keras_of(type(model))) else Keras2(model)
