"""Keeps the ranks' models equal in `fit`, or stops every rank. Within an epoch, the gradient exchange has a guard."""

from typing import Any

import horovod.tensorflow as hvd
from horovod._keras import metrics
from horovod._keras.mixins import SAVED_PREFIX, Distributed, distributed_optimizers, parts_of
from horovod._keras.options import Options
from horovod._keras.ranks import Ranks
from horovod._keras.versions import is_a
from horovod.common.replica_guard import VARIABLE, ReplicaError, ReplicaGuard
from horovod.tensorflow.keras_state import local_variables
from horovod.tensorflow.reduction.replicas import ReplicaCheck
from horovod.tensorflow.variables import key

RELOADED = (
    "This model was saved with a distributed optimizer, but Keras's own load_model and pickle give a plain one, with "
    "which each rank would train alone. Load it with hvd.load_model(path), or write before fit(): "
    "model.optimizer = hvd.DistributedOptimizer(model.optimizer). "
    f"If the ranks are meant to train apart, compile it with a new optimizer, or set {VARIABLE}=0."
)
NOT_DISTRIBUTED = (
    "fit() has Horovod's callbacks, but the model's optimizer is not distributed. Compile the model with "
    "hvd.DistributedOptimizer(optimizer), or load it with hvd.load_model(path)."
)
REDUCES_BY_HAND = (
    "A rank has run out of data before the others, and fit() can't leave it out of what train_step reduces by itself. "
    "In place of hvd.allreduce on the gradients, write tape = hvd.DistributedGradientTape(tape) before tape.gradient, "
    "or give all ranks the same number of batches."
)


def was_distributed(model: Any) -> bool:
    """Whether the model has lost its distributed optimizer on the way through a file, and the guard is on."""
    plain = [each for each in parts_of(getattr(model, "optimizer", None)) if not isinstance(each, Distributed)]
    names = [str(getattr(each, "name", getattr(each, "_name", ""))) for each in plain]
    return any(name.startswith(SAVED_PREFIX) for name in names) and ReplicaGuard("stop").mode == "stop"


def local_batch_statistics(model: Any) -> list[Any]:
    """The moving statistics of the layers that see only this rank's batches."""
    layers = [each for each in _normalizing_layers(model) if not isinstance(each, hvd.SyncBatchNormalization)]
    return _statistics([each for each in layers if not getattr(each, "synchronized", False)])


def _normalizing_layers(model: Any) -> list[Any]:
    return [each for each in model._flatten_layers() if hasattr(each, "moving_variance") and each.built]


def _statistics(layers: list[Any]) -> list[Any]:
    return [variable for each in layers for variable in (each.moving_mean, each.moving_variance)]


class Replicas:
    def __init__(self, model: Any, ranks: Ranks, callbacks: list[Any]) -> None:
        self.model, self.ranks, self.callbacks = model, ranks, callbacks
        self.optimizers = distributed_optimizers(model)
        self.local = local_variables(model, model.optimizer).union(
            *(each._local_vars for each in callbacks if is_a(each, "BroadcastGlobalVariablesCallback"))
        )
        self.check = ReplicaCheck(for_tape=False)
        self.channel = Options(process_set=ranks.process_set).channel("fit")
        self.steps = 0
        self.reducers: set[str] = set()  # the kinds that have weighed the step's gradients
        self.has_repeated = False

    def refuse_a_reloaded_optimizer(self) -> None:
        if self.ranks.table([was_distributed(self.model)]).any():
            raise ReplicaError(RELOADED)

    def require_own_backups(self, has_backup: bool) -> None:
        backups, local = self.ranks.table([has_backup, bool(self.local)]).T
        if local.any() and backups.any() and not backups.all():
            raise ValueError(
                "With local variables, each rank needs a backup of its own: "
                'write BackupAndRestore(f"{folder}/{hvd.rank()}") on every rank.'
            )

    def end_step(self, reducers: set[str], is_repeated: bool) -> None:
        self.steps, self.reducers = self.steps + 1, reducers
        self.has_repeated |= is_repeated
        if reducers and not self.optimizers:  # a train_step that is a tf.function may keep this trace for a later fit
            vars(self.model)["_horovod_was_weighed"] = True
        if not self.optimizers and self.check.guard.is_due(self.steps):
            self._compare()

    def end_epoch(self, rows: int) -> None:
        is_guarded = self.check.guard.mode != "0" and not self.check.guard.has_warned
        if self.optimizers or self.reducers or is_guarded:  # otherwise the ranks may be training apart on purpose
            self._average_batch_statistics(rows)
        if is_guarded:
            self._compare()
        # The replicas are equal, so something has reduced the gradients.
        by_hand = not self.optimizers and self.check.guard.mode == "stop" and self.model.trainable_weights
        if by_hand and self.ranks.table([self.has_repeated and "_horovod_was_weighed" not in vars(self.model)]).any():
            raise ReplicaError(REDUCES_BY_HAND)

    def follow_early_stopping(self) -> None:
        """It may have gone back to the best weights on some ranks only."""
        stoppers = [each for each in self.callbacks if is_a(each, "EarlyStopping")]
        restores = self.ranks.gather(any(each.restore_best_weights for each in stoppers))
        if len(set(restores.values())) > 1:
            self.ranks.send_model(self.model, max(restores, key=restores.__getitem__), self.local)

    def _compare(self) -> None:
        """The weights that an optimizer reduces, or all if nothing reduces any. A tape knows best which are its own."""
        if self.optimizers:
            shared = set().union(*(each._exchange.shared for each in self.optimizers))
        else:
            shared = set() if "tape" in self.reducers else set(map(key, self.model.trainable_weights))
        shared -= self.local
        weights = [each for each in self.model.weights if key(each) in shared]
        if not weights:
            return
        self.check.steps.assign(self.steps)
        try:
            self.check.judge(self.channel, weights, self.check.compare(self.channel, weights))
        except ReplicaError as error:
            raise error if self.optimizers else ReplicaError(f"{NOT_DISTRIBUTED} {error}") from None

    def _average_batch_statistics(self, rows: int) -> None:
        layers = [each for each in _normalizing_layers(self.model) if self.local.isdisjoint(map(key, each.weights))]
        if variables := _statistics(layers):
            values = metrics.read(variables)
            means = self.ranks.means(values, rows)
            metrics.write(variables, [mean.astype(old.dtype) for old, mean in zip(values, means, strict=True)])
