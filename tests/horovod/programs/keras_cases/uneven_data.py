"""`fit` and `evaluate` on ranks with different numbers of rows and of batches."""

import numpy as np
import tensorflow as tf

from oracle import case

from .common import X, Y, broadcast_callback, keras, network, seeded, sgd, state, wrapped, wrapped_tape
from .shards import EVEN, LABELS, SHORT_BATCH, UNEVEN, batches, classifier, dataset, fitted, ours, ranking_metrics


@case
def manuals_example_on_an_odd_number_of_rows(world):
    model = network(seed=world.rank)
    model.compile(wrapped(world, keras.optimizers.Adam(0.05)), "mse")
    data = tf.data.Dataset.from_tensor_slices((X[:17], Y[:17]))
    data = data.batch(16) if world.plain else data.shard(2, world.rank).batch(8)
    return fitted(model, data, epochs=2, callbacks=broadcast_callback(world) + ours(world, "MetricAverageCallback"))


@case
def short_batch_counts_for_its_rows(world):
    return fitted(classifier(world), dataset(world, SHORT_BATCH))


class Batches(keras.utils.Sequence):
    def __init__(self, world, plan):
        super().__init__()
        self.edges = list(batches(world, plan))

    def __len__(self):
        return len(self.edges)

    def __getitem__(self, at):
        return X[slice(*self.edges[at])], LABELS[slice(*self.edges[at])]


SOURCES = {
    "unknown_length": lambda world: {"x": dataset(world, [(1, 1)] * 11 + UNEVEN, known_length=False)},
    "sequence": lambda world: {"x": Batches(world, [sizes[::-1] for sizes in UNEVEN])},
    "empty_shard": lambda world: {"x": dataset(world, [(0, 4), (0, 3)])},
    "steps_per_epoch": lambda world: {"x": dataset(world, UNEVEN), "steps_per_epoch": 4},
    "validation_split": lambda world: {
        "x": world.share(X[:20]),
        "y": world.share(LABELS[:20]),
        "batch_size": 3 * len(world.ranks),
        "validation_split": 0.2,
        "class_weight": {0: 1.0, 1: 2.0},
    },
}


@case(each=SOURCES)
def uneven_data_from(world, source):
    options = SOURCES[source](world)
    if source == "steps_per_epoch":  # the plain process must start again where the ranks do
        options["x"] = options["x"].repeat() if world.plain or world.rank == 0 else Batches(world, UNEVEN)
        return fitted(classifier(world, metrics=ranking_metrics()), **options)
    return fitted(classifier(world, metrics=ranking_metrics()), epochs=2, **options)


class Window(Batches):
    """Its one batch moves on after each epoch."""

    def __len__(self):
        return 1

    def on_epoch_end(self):
        self.edges = self.edges[1:] + self.edges[:1]


@case
def keras2_sequences_are_told_of_each_epochs_end(world):
    data, validation = Window(world, EVEN), Window(world, EVEN)
    result = fitted(classifier(world), data, epochs=2, validation_data=validation)
    return [result, [each.edges[0][0] // 8 for each in (data, validation)]]


@case(stops="no rank has a batch")
def fit_without_any_data(world):
    fitted(classifier(world), dataset(world, [], known_length=False))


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


@case
def evaluate_on_one_rank_stays_local(world):
    model = classifier(world)
    result = fitted(model, dataset(world, EVEN), callbacks=ours(world, "MetricAverageCallback"))
    if world.rank == 0:
        model.evaluate(X, LABELS, verbose=0)
    return result


@case(each=["all", "one_rank"])
def validation_on(world, who):
    plan = UNEVEN if who == "all" else [(0, 5), (0, 4)]
    validation = dataset(world, plan, 24) if who == "all" or 1 in world.ranks else None
    model = classifier(world, metrics=ranking_metrics())
    return fitted(model, dataset(world, EVEN), epochs=2, validation_data=validation, validation_freq=[2])


@case(each=["even", "uneven"], tolerance=1e-4)
def kerass_synchronized_batch_normalization(world, shards):
    layers = keras.layers.Dense(3, activation="tanh"), keras.layers.BatchNormalization(synchronized=True, momentum=0.5)
    return fitted(classifier(world, *layers), dataset(world, EVEN if shards == "even" else UNEVEN))


@case
def local_batch_normalization_is_equal_after_each_epoch(world):
    """One process has other statistics, so only the ranks are compared."""
    model, seen = classifier(world, keras.layers.BatchNormalization(momentum=0.5)), []
    record = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(model.get_weights()))
    model.fit(dataset(world, SHORT_BATCH), epochs=2, callbacks=[record], verbose=0, shuffle=False)
    everyones = [seen] if world.plain else world.hvd.allgather_object(seen)
    flat = [np.concatenate([weight.ravel() for weight in tf.nest.flatten(each)]) for each in everyones]
    return {"equal": np.array_equal(flat[0], flat[-1]), "moved": bool(seen[0][2].any())}


@case
def repeated_batch_leaves_local_batch_statistics_alone(world):
    """The layer comes first, so its statistics depend on the data alone. Each rank's count by its rows."""

    def statistics(plan, first_row):
        model = classifier(world, keras.layers.BatchNormalization(momentum=0.5))
        fitted(model, dataset(world, plan, first_row))
        return np.array(model.get_weights()[2:4])

    if world.plain:
        return (8 * statistics([(8, 0)], 0) + 12 * statistics([(0, 4)] * 3, 8)) / 20
    return statistics([(8, 4), (0, 4), (0, 4)], 0)


class WithATape(keras.Model):
    def __init__(self, world):
        super().__init__()
        self.dense, self.mean = keras.layers.Dense(2), keras.metrics.Mean(name="error")
        self.wrap = lambda tape: wrapped_tape(world, tape)
        self(X)
        seeded(self).compile(sgd())

    def call(self, x):
        return self.dense(x)

    def train_step(self, data):
        with tf.GradientTape() as tape:
            errors = tf.square(self(data[0]) - data[1])
            loss = tf.reduce_mean(errors)
        gradients = self.wrap(tape).gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables, strict=True))
        self.mean.update_state(errors)
        return {"error": self.mean.result()}


@case
def uneven_data_with_a_tape_in_train_step(world):
    result = fitted(WithATape(world), dataset(world, UNEVEN), callbacks=broadcast_callback(world))
    return {**result, "weights": result["weights"][:2]}  # Keras 2 counts the metric's variables as weights


@case
def summed_loss_on_uneven_data(world):
    model, options = network(), {} if world.plain else {"op": world.hvd.Sum}
    model.compile(wrapped(world, sgd(learning_rate=0.01), **options), keras.losses.MeanSquaredError(reduction="sum"))
    model.fit(dataset(world, UNEVEN), verbose=0, shuffle=False)
    return state(model)


@case
def keras_module_has_the_other_collectives(world):
    if world.plain:
        return [[[0, 1], 1, 1, "SyncBatchNormalization"]] * 2
    import horovod.keras
    import horovod.tensorflow.keras

    def use(hvd):
        hvd.barrier()
        objects = [hvd.allgather_object(world.rank), hvd.broadcast_object(world.rank, 1)]
        return [*objects, int(hvd.join() in (0, 1)), hvd.SyncBatchNormalization.__name__]

    return [use(horovod.keras), use(horovod.tensorflow.keras)]


@case(each=["uneven", "single_rows"])
def losses_of_each_output(world, shards):
    """The plain process is eager: traced, Keras 3 counts a batch of a new size as one row."""
    inputs = keras.Input((3,))
    model = seeded(keras.Model(inputs, [keras.layers.Dense(2, name=name)(inputs) for name in "ab"]))
    model.compile(wrapped(world, sgd()), ["mse", "mae"], run_eagerly=world.plain)
    plan = UNEVEN if shards == "uneven" else [(4, 1), (2, 1), (3, 0)]
    data, validation = (dataset(world, plan, row).map(lambda x, y: (x, (y, -y))) for row in (0, 24))
    return fitted(model, data, epochs=2, validation_data=validation)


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
