"""`fit` and `evaluate` on ranks with different numbers of rows and of batches."""

import numpy as np
import tensorflow as tf

from oracle import case

from .common import X, Y, broadcast_callback, gradients, keras, network, seeded, sgd, state, wrapped, wrapped_tape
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


class ReducingByHand(keras.Model):
    """With `optimizer`, it uses one that is no attribute of the model."""

    def __init__(self, world, optimizer=None):
        super().__init__()
        self.dense = keras.layers.Dense(2)
        self.reduce = (lambda each: each) if world.plain or optimizer else world.hvd.allreduce
        self.update = lambda pairs: (optimizer or self.optimizer).apply_gradients(pairs)
        self(X)
        seeded(self).compile(sgd())

    def call(self, x):
        return self.dense(x)

    def train_step(self, data):
        self.update(zip([self.reduce(each) for each in gradients(self, *data)], self.trainable_variables, strict=True))
        return {"rows": tf.shape(data[0])[0]}


def fitted_by_hand(world, plan, optimizer=None):
    model = ReducingByHand(world, optimizer)
    return fitted(model, dataset(world, plan), callbacks=broadcast_callback(world))["weights"]


@case(stops=r"run out of data.*hvd\.DistributedGradientTape")
def allreduce_in_train_step_on_uneven_data(world):
    fitted_by_hand(world, UNEVEN)


@case
def allreduce_in_train_step_on_even_data(world):
    return fitted_by_hand(world, EVEN)


@case
def optimizer_outside_the_model_on_uneven_data(world):
    return fitted_by_hand(world, UNEVEN, wrapped(world, sgd()))


@case
def own_traced_train_step_after_compiling_again(world):
    """The second `fit` doesn't see the tape, whose trace it uses."""

    class Traced(WithATape):
        train_step = tf.function(WithATape.train_step)

    model = Traced(world)
    for _ in range(2):
        model.compile(model.optimizer)
        result = fitted(model, dataset(world, [(4, 4), (4, 0)]), callbacks=broadcast_callback(world))
    return result["weights"][:2]
