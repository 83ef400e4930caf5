"""`fit` and `evaluate` on several ranks. All take the same steps, see the same logs, and stop together."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from horovod._keras import metrics
from horovod._keras.lockstep import Lockstep
from horovod._keras.metrics import Logs
from horovod._keras.ranks import Ranks
from horovod._keras.replicas import Replicas, local_batch_statistics
from horovod._keras.versions import Data, is_a, is_kerass, version_of
from horovod._keras.writers import one_for_each_file
from horovod.tensorflow import share

BATCH_HOOKS = [f"on_{kind}batch_{edge}" for kind in ("", "train_", "test_") for edge in ("begin", "end")]
KERAS_2_LOADING = ("max_queue_size", "workers", "use_multiprocessing")


class Loop:
    """What training and evaluation share. `arguments` are all those of Keras's method, by name."""

    def __init__(self, model: Any, ranks: Ranks, arguments: dict[str, Any]) -> None:
        self.model, self.ranks, self.given = model, ranks, SimpleNamespace(**arguments)
        self.version = version_of(model)
        self.loading = {name: arguments[name] for name in KERAS_2_LOADING if name in arguments}
        self.is_watched = False  # whether some rank has a callback that may read a batch's logs, or stop after it
        self.rows = 0  # that this rank had in the last epoch

    def data(self, arrays: Any, batch_size: int | None, steps: int | None, epochs: int = 1, **options: Any) -> Data:
        x, y, weights = arrays
        options |= {"batch_size": batch_size, "steps_per_epoch": steps, "epochs": epochs, **self.loading}
        data = self.version.data(x=x, y=y, sample_weight=weights, **options)
        data.rewind()
        return data

    def start_callbacks(self, callbacks: list[Any], data: Data, epochs: int, **options: Any) -> None:
        everyones = self.ranks.values((data.steps, any(map(_watches_batches, callbacks))))
        steps, watching = zip(*everyones, strict=True)
        self.is_watched = any(watching)
        verbose = self.version.verbosity(self.given.verbose)
        options |= {"verbose": verbose, "epochs": epochs, "steps": None if None in steps else max(steps)}
        self.callbacks = self.version.keras.callbacks.CallbackList(
            callbacks, add_progbar=verbose != 0, model=self.model, **options
        )

    def evaluate(self, data: Data) -> Logs:
        self.model.stop_evaluating = False
        self.callbacks.on_test_begin()
        self.model.reset_metrics()
        logs = self.run_epoch("test", data.epoch(), self.test_step, "stop_evaluating")
        data.finish()
        self.callbacks.on_test_end(logs)
        return logs

    def test_step(self, batch: Any, _: float, execution: int) -> Any:
        self.model.make_test_function()
        return self.version.run(self.model.test_function, batch, execution)

    def run_epoch(self, kind: str, batches: Iterator[Any], run: Any, stop: str, first_step: int = 0) -> Logs:
        model, execution = self.model, self.version.steps_per_execution
        begin, end = (getattr(self.callbacks, f"on_{kind}_batch_{edge}") for edge in ("begin", "end"))
        rows, step = 0, first_step
        logs: Logs = {}
        average, means = metrics.running_average(self.ranks), metrics.MeansOfBatches(model)

        def end_execution() -> None:
            end(step - 1, average(logs, rows) if self.is_watched else logs)

        for turn in Lockstep(self.ranks, batches, lambda: getattr(model, stop), reads_ahead=not self.is_watched):
            if (step - first_step) % execution == 0:
                begin(step)
            if rows and not turn.rows:
                with self._running_state_kept():
                    run(turn.batch, 0, execution)
            else:
                with means.step(turn.rows, turn.share):
                    logs = run(turn.batch, turn.share, execution)
            rows, step = rows + turn.rows, step + 1
            if (step - first_step) % execution == 0:
                end_execution()
        if (step - first_step) % execution:
            end_execution()

        self.rows = rows
        if step == first_step:
            return {}
        if not rows:
            model.reset_metrics()
        return metrics.pooled(self.ranks, model, logs, rows, means, lambda: self.test_step(turn.batch, 0, execution))

    @contextlib.contextmanager
    def _running_state_kept(self) -> Iterator[None]:
        """Undoes what a repeated batch changes on this rank alone, though it gives no gradient."""
        variables = metrics.variables_of(self.model.metrics) + local_batch_statistics(self.model)
        values = metrics.read(variables)
        yield
        metrics.write(variables, values)


def evaluate(model: Any, ranks: Ranks, arguments: dict[str, Any]) -> Any:
    if fit := getattr(arguments["callbacks"], "_horovod_fit", None):
        fit.validation.rewind()
        logs = fit.evaluate(fit.validation)
    else:
        loop = Loop(model, ranks, arguments)
        given = loop.given
        data = loop.data((given.x, given.y, given.sample_weight), given.batch_size, given.steps)
        with one_for_each_file(ranks, listed(given.callbacks)) as callbacks:
            loop.start_callbacks(callbacks, data, epochs=1)
            logs = loop.evaluate(data)
    return logs if arguments["return_dict"] else version_of(model).as_list(logs)


class Fit(Loop):
    def run(self) -> Any:
        model, given, callbacks = self.model, self.given, listed(self.given.callbacks)
        self.replicas = Replicas(model, self.ranks, callbacks)
        self.replicas.refuse_a_reloaded_optimizer()
        data = self._load_data()
        with self.version.training(), one_for_each_file(self.ranks, callbacks) as callbacks:
            first_epoch, last_epoch = self.ranks.table([given.initial_epoch, given.epochs]).max(0).astype(int).tolist()
            self.start_callbacks(self._ordered(callbacks), data, last_epoch, add_history=True)
            self.callbacks._horovod_fit = self
            model.stop_training = False
            self._make_train_function()
            self.callbacks.on_train_begin()
            first_epoch, first_step = self._resume(first_epoch, callbacks)
            logs = None
            for epoch in range(first_epoch, last_epoch):
                logs = self._train_and_validate(epoch, data, first_step, logs)
                first_step = 0
                stops, is_spent = self.ranks.table([model.stop_training, data.is_spent]).T
                model.stop_training = bool(stops.any())
                if model.stop_training or is_spent.all():
                    break
            else:
                data.finish()
            if last_epoch > 0:
                self.version.finish_training()
            self.callbacks.on_train_end(logs)
            self.replicas.follow_early_stopping()  # and no rank returns before the files are complete
        return model.history

    def _load_data(self) -> Data:
        given = self.given
        arrays, validation = (given.x, given.y, given.sample_weight), given.validation_data
        if given.validation_split and validation is None:
            arrays, validation = self.version.split(arrays, given.validation_split)
        self.validation, self.validation_arguments = Data(), None
        if validation is not None:
            x, y, weights = self.version.keras.utils.unpack_x_y_sample_weight(validation)
            size, steps = given.validation_batch_size or given.batch_size, given.validation_steps
            self.validation = self.data((x, y, weights), size, steps)
            self.validation_arguments = {"x": x, "y": y, "sample_weight": weights, "batch_size": size, "steps": steps}
        options = {"shuffle": given.shuffle, "class_weight": given.class_weight}
        return self.data(arrays, given.batch_size, given.steps_per_epoch, max(given.epochs, 1), **options)

    def _ordered(self, callbacks: list[Any]) -> list[Any]:
        """A commit comes after all that changes the state. What a callback has logged is averaged before it counts."""
        callbacks = sorted(callbacks, key=lambda each: is_a(each, "CommitStateCallback"))
        deciding = [at for at, each in enumerate(callbacks) if is_a(each, "ReduceLROnPlateau", "EarlyStopping")]
        if len(set(self.ranks.values(len(deciding)))) == 1:
            average = self.version.keras.callbacks.LambdaCallback(
                on_epoch_end=lambda _, logs: logs.update(metrics.averaged(self.ranks, logs))
            )
            for at in reversed(deciding):
                callbacks.insert(at, average)
        return callbacks

    def _make_train_function(self) -> None:
        """One that was traced elsewhere, as by train_on_batch, doesn't read the share."""
        if self.model.train_function is not None and not hasattr(self.model.train_function, "_horovod_reducers"):
            self.model.train_function = None
        self.model.make_train_function()
        vars(self.model.train_function).setdefault("_horovod_reducers", set())

    def _resume(self, first_epoch: int, callbacks: list[Any]) -> tuple[int, int]:
        """Goes on from the latest backup that any rank has read, or from an elastic state's batch."""
        has_backup = any(is_a(each, "BackupAndRestore") for each in callbacks)
        position = self.version.restored_position(self.callbacks.params["steps"]) if has_backup else None
        self.replicas.require_own_backups(has_backup)
        if restored := {rank: each for rank, each in self.ranks.gather(position).items() if each is not None}:
            root = max(restored, key=restored.__getitem__)
            self.ranks.send_model(self.model, root, self.replicas.local)
            return max(restored[root], (first_epoch, 0))
        states = [each.state for each in callbacks if is_a(each, "UpdateBatchStateCallback")]
        return first_epoch, states[0].batch if states else 0

    def _train_and_validate(self, epoch: int, data: Data, first_step: int, earlier: Logs | None) -> Logs:
        model, given = self.model, self.given
        model.reset_metrics()
        self.callbacks.on_epoch_begin(epoch)
        batches = itertools.islice(data.epoch() if epoch < given.epochs else (), first_step, None)
        steps_before = self.replicas.steps
        logs = self.run_epoch("train", batches, self._train_step, "stop_training", first_step)
        if self.replicas.steps > steps_before:
            self.replicas.end_epoch(self.rows)
        elif not (first_step or earlier is not None or self.ranks.table([model.stop_training]).any()):
            raise ValueError("fit() can't train: no rank has a batch of data.")

        is_due = self.validation_arguments is not None and self.version.is_validated(epoch, given.validation_freq)
        if self.ranks.table([is_due]).any():  # through the method, which a subclass may have its own version of
            results = model.evaluate(**self.validation_arguments or {}, callbacks=self.callbacks, return_dict=True)
            logs |= {f"val_{name}": value for name, value in results.items()}
        self.callbacks.on_epoch_end(epoch, logs)
        return logs

    @functools.cached_property
    def _sums(self) -> bool:
        """Then a longer batch's gradient is larger already."""
        sums_loss = any(getattr(loss, "reduction", "") == "sum" for loss in tf.nest.flatten(self.model.loss))
        return sums_loss or any(each._horovod_options.op == hvd.Sum for each in self.replicas.optimizers)

    def _train_step(self, batch: Any, weight: float, execution: int) -> Any:
        function, own = self.model.train_function, share.of_this_rank()
        if not hasattr(function, "_horovod_reducers"):  # a callback has compiled the model again
            self._make_train_function()
            function = self.model.train_function
        with own.step(float(np.sign(weight)) if self._sums else weight):
            logs = self.version.run(function, batch, execution)
        function._horovod_reducers |= own.used_by
        self.replicas.end_step(function._horovod_reducers, is_repeated=not weight)
        return logs


def listed(callbacks: Any) -> list[Any]:
    return [each for each in tf.nest.flatten(getattr(callbacks, "callbacks", callbacks)) if each is not None]


def _watches_batches(callback: Any) -> bool:
    if any(not is_kerass(getattr(callback, hook)) for hook in BATCH_HOOKS):
        return True
    frequency = getattr(callback, "save_freq", getattr(callback, "update_freq", "epoch"))
    return is_a(callback, "TerminateOnNaN") or (frequency != "epoch" and not is_a(callback, "BackupAndRestore"))
