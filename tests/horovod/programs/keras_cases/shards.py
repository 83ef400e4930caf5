"""Data for `fit`. A plan has a pair for each step: how many rows each rank gets. The plain process gets them all."""

import numpy as np
import tensorflow as tf

from .common import X, Y, keras, network, sgd, state, wrapped

LABELS = (Y > 0).astype("float32")
EVEN = [(4, 4)] * 3
SHORT_BATCH = [(4, 4), (5, 1)]
UNEVEN = [(4, 4), (4, 1), (3, 0), (2, 0)]


def batches(world, plan, first_row=0):
    """This process's rows of each step."""
    for sizes in plan:
        edges = first_row + np.cumsum([0, *sizes])
        first_row = edges[-1]
        start, end = edges[world.ranks[0]], edges[world.ranks[-1] + 1]
        if end > start:
            yield start, end


def dataset(world, plan, first_row=0, known_length=True, labels=LABELS):
    edges = tf.data.Dataset.from_tensor_slices(np.reshape([*batches(world, plan, first_row)], (-1, 2)).astype("int32"))
    data = edges.map(lambda at: (tf.constant(X)[at[0] : at[1]], tf.constant(labels)[at[0] : at[1]]))
    return data if known_length else data.filter(lambda x, y: True)


def classifier(world, *front, seed=0, optimizer=None, metrics=None, **options):
    """Eager in the plain process, where tracing would take longer than the few steps."""
    model = network(*front, seed=seed)
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    options = {"run_eagerly": True} if world.plain else options
    model.compile(optimizer or wrapped(world, sgd()), loss, metrics=metrics, **options)
    return model


def ranking_metrics():
    return [keras.metrics.AUC(from_logits=True, name="auc"), keras.metrics.TruePositives(0.0, name="hits")]


def ours(world, name, *arguments, **options):
    """A list with one of Horovod's callbacks, or with none in the plain process."""
    if world.plain:
        return []
    from horovod.keras import callbacks

    return [getattr(callbacks, name)(*arguments, **options)]


def fitted(model, *data, **options):
    history = model.fit(*data, **{"verbose": 0, "shuffle": False, **options}).history
    return {**state(model, model.optimizer), "history": history}


class Crash(keras.callbacks.Callback):
    """Ends `fit` before the given epoch and batch, as the end of a job's time does."""

    def __init__(self, epoch, batch=0):
        super().__init__()
        self.when = (epoch, batch)

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_begin(self, batch, logs=None):
        if (self.epoch, batch) == self.when:
            raise InterruptedError


def backup(world, layout, **options):
    folder = world.folder / (f"backup{world.rank}" if layout == "own" else "backup")
    has_one = world.plain or layout in ("own", "shared", f"rank{world.rank}")
    return [keras.callbacks.BackupAndRestore(str(folder), **options)] if has_one else []
