"""The metrics of `fit` and `evaluate` on uneven data."""

import numpy as np
import tensorflow as tf

from oracle import case

from .common import X, keras, seeded, sgd, wrapped
from .shards import EVEN, LABELS, UNEVEN, classifier, dataset, fitted, ours, ranking_metrics


@case(each=["even", "uneven", "empty_shard"])
def evaluate_gives_one_processes_metrics(world, shards):
    plan = {"even": EVEN, "uneven": UNEVEN, "empty_shard": [(0, 9)]}[shards]
    model, callbacks = classifier(world, metrics=ranking_metrics()), ours(world, "MetricAverageCallback")
    return [
        model.evaluate(dataset(world, plan), verbose=0, callbacks=callbacks, return_dict=as_dict)
        for as_dict in (False, True)
    ]


class Extremes(keras.metrics.Metric):
    """Its state is no sum."""

    def __init__(self):
        super().__init__(name="extremes")
        self.largest = self.add_weight(name="largest", shape=(), initializer="zeros")
        self.smallest = self.add_weight(name="smallest", shape=(), initializer="zeros")
        self.rows = self.add_weight(name="rows", shape=(), initializer="zeros")
        self.reset_state()

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.largest.assign(tf.maximum(self.largest, tf.reduce_max(y_pred)))
        self.smallest.assign(tf.minimum(tf.reduce_min(y_pred), self.smallest))
        self.rows.assign(self.rows + tf.cast(tf.shape(y_pred)[0], tf.float32))

    def reset_state(self):
        for variable, value in [(self.largest, -100.0), (self.smallest, 100.0), (self.rows, 1.0)]:
            variable.assign(value)

    def result(self):
        return {"largest": self.largest * 1, "smallest": self.smallest * 1, "rows": self.rows * 1}


@case
def own_metric_that_keeps_extremes(world):
    return fitted(classifier(world, metrics=[Extremes()]), dataset(world, UNEVEN), epochs=2)


@case
def metric_that_one_rank_has(world):
    metrics = [keras.metrics.Precision(0.0, name="own")] * (world.rank == 0) + ranking_metrics()
    watching = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
    result = fitted(classifier(world, metrics=metrics), dataset(world, UNEVEN), callbacks=[watching])
    assert result["history"].pop("own")
    return result


def with_two_outputs(world):
    """The plain process is eager: traced, Keras 3 counts a batch of a new size as one row."""
    inputs = keras.Input((3,))
    model = seeded(keras.Model(inputs, [keras.layers.Dense(2, name=name)(inputs) for name in "ab"]))
    model.compile(wrapped(world, sgd()), ["mse", "mae"], run_eagerly=world.plain)
    return model


@case(each=["uneven", "single_rows"])
def losses_of_each_output(world, shards):
    plan = UNEVEN if shards == "uneven" else [(4, 1), (2, 1), (3, 0)]
    data, validation = (dataset(world, plan, row).map(lambda x, y: (x, (y, -y))) for row in (0, 24))
    return fitted(with_two_outputs(world), data, epochs=2, validation_data=validation)


class WithItsOwnMeans(keras.Model):
    def __init__(self, world):
        super().__init__()
        self.dense = keras.layers.Dense(2)
        self.of_batches, self.of_rows = keras.metrics.Mean(name="batches"), keras.metrics.Mean(name="rows")
        self(X)
        seeded(self).compile(wrapped(world, sgd()), "mse")

    def call(self, x):
        return self.dense(x)

    def train_step(self, data):
        self.of_batches.update_state(tf.reduce_mean(data[0]))
        self.of_rows.update_state(data[0][:, 0])
        return super().train_step(data) | {each.name: each.result() for each in (self.of_batches, self.of_rows)}


@case(each=["uneven", "single_rows", "only_single_rows"])
def mean_that_gets_one_value_for_each_batch(world, shards):
    plan = {"uneven": UNEVEN, "single_rows": [(4, 1), (2, 1)], "only_single_rows": [(1, 1), (1, 0)]}[shards]
    history = fitted(WithItsOwnMeans(world), dataset(world, plan))["history"]
    return history["rows"] if shards == "only_single_rows" else history  # there the two kinds look alike


@case(each=["short_batch", "run_out"])
def metrics_that_a_callback_resets_within_an_epoch(world, shards):
    def reset(batch, logs):
        if batch == 2:
            model.reset_metrics()

    plan = [(4, 4), (2, 1), (4, 4)] if shards == "short_batch" else [(4, 4), (2, 0), (3, 0)]
    model, data = with_two_outputs(world), dataset(world, plan).map(lambda x, y: (x, (y, -y)))
    return fitted(model, data, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_begin=reset)])


class MeanOfPositives(keras.metrics.Mean):
    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(y_pred[:, 0], y_true[:, 0])


@case
def mean_of_as_many_rows_as_one_rank_has_batches(world):
    labels = np.zeros_like(LABELS)
    labels[[0, 4, 5, 6, 8, 12]] = 1  # one in each of rank 0's batches, and four in rank 1's two
    data = dataset(world, [(4, 4), (4, 1)], labels=labels)
    return fitted(classifier(world, metrics=[MeanOfPositives(name="positives")]), data)


class AroundAMean(keras.metrics.Metric):
    def __init__(self):
        super().__init__(name="around")
        self.mean = keras.metrics.Mean(name="inner")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.mean.update_state(tf.reduce_mean(y_pred))

    def result(self):
        return self.mean.result()


class Fading(keras.metrics.Mean):
    """As in a model that samples, the same batch adds less the second time."""

    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(y_true[:, 0] * 0 + tf.where(tf.equal(self.count, 0), 1.0, 0.0))


@case
def own_metric_around_a_mean_of_batches(world):
    return fitted(classifier(world, metrics=[AroundAMean()]), dataset(world, UNEVEN))


@case
def own_mean_is_never_taken_for_an_extreme(world):
    return fitted(classifier(world, metrics=[Fading(name="fading")]), dataset(world, EVEN))
