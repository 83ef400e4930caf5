"""Ranks that trace a step a different number of times, or for different shapes."""

import os
from unittest import mock

import numpy as np
import tensorflow as tf

from oracle import case

from .common import WORDS, X, Y, batch, dense, keras, network, sgd, state, train, wrapped, wrapped_tape


def fit_24_rows_against_21(world, model, x, **options):
    model.compile(wrapped(world, sgd()), "mse", run_eagerly=world.plain, **({} if world.plain else options))
    rows = np.r_[:43, 44, 46] if world.plain else world.share(np.arange(48))[: [24, 21][world.rank]]
    model.fit(x[rows], Y[rows], batch_size=8 * len(world.ranks), shuffle=False, epochs=2, verbose=0)
    return state(model, model.optimizer)


@case
def short_last_batch(world):
    return fit_24_rows_against_21(world, network(keras.layers.Embedding(6, 2), keras.layers.LSTM(2)), WORDS)


@case(each=[1, 3])
def short_last_batch_with_sync_batch_normalization(world, steps_per_execution):
    layer = keras.layers.BatchNormalization if world.plain else world.hvd.SyncBatchNormalization
    model = network(keras.layers.Dense(3, activation="tanh"), layer(momentum=0.5, name=f"on_rank_{world.rank}"))
    return fit_24_rows_against_21(world, model, X, steps_per_execution=steps_per_execution)


@case(each=["directly", "in_a_loop", "under_a_tape"])
def own_collectives_in_a_step_that_one_rank_traces_again(world, where):
    def total(value):
        return value if world.plain else world.hvd.allreduce(value, op=world.hvd.Sum)

    weight = tf.Variable(2.0)

    def mean(rows):
        # While the batch size is known, TensorFlow has fewer nodes to make, and sums a constant.
        padded = rows if rows.shape[0] else tf.cond(tf.size(rows) > 0, lambda: rows * 1, lambda: rows)
        return total(tf.reduce_sum(weight * padded)) / total(tf.cast(tf.shape(rows)[0], "float32"))

    def step(rows):
        if where == "in_a_loop":
            twice = (lambda count, _: count < 2), (lambda count, _: (count + 1, mean(rows)))
            return tf.while_loop(*twice, (0, 0.0), parallel_iterations=1)[1]
        if where == "directly":
            return mean(rows)
        with tf.GradientTape() as tape:
            loss = mean(rows)
        return wrapped_tape(world, tape).gradient(loss, [weight])[0]

    step = tf.function(step, reduce_retracing=True)
    return [step(tf.constant(world.share(X[:count]))) for count in (8, 8, 7, 8)]


@case(identical=False)
def one_rank_runs_eagerly(world):
    with mock.patch.dict(os.environ, HOROVOD_CHECK_REPLICAS="0"):  # a graph rounds differently
        return train(world, network(), wrapped(world, sgd()), range(3), traced=world.rank == 1)


@case
def one_function_reduces_several_times_in_a_step(world):
    weight = tf.Variable(tf.ones((3, 2)))

    @tf.function
    def gradient(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(x @ weight - y))
        return wrapped_tape(world, tape).gradient(loss, [weight])

    step = tf.function(lambda batches: [gradient(x, y) for x, y in batches])
    return [dense(step([batch(world, first + offset) for offset in range(4)])) for first in range(3)]


@case
def constant_gradient_on_one_rank(world):
    weight, optimizer = tf.Variable([1.0, 2.0]), wrapped(world, sgd())

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            losses = [tf.reduce_sum(weight), tf.reduce_sum(weight**2)]
            loss = sum(losses[rank] for rank in world.ranks) / len(world.ranks)
        optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])

    for _ in range(3):
        step()
    return weight.numpy()


@case
def later_trace_reduces_other_variables(world):
    """Only the first trace of a tf.function may make variables, and that holds for Horovod's own too."""
    weights = [tf.Variable(tf.ones((3, 2))) for _ in range(2)]

    @tf.function
    def step(trained, x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(x @ (weights[0] * weights[1]) - y))
        if trained is not None:
            weights[trained].assign_sub(0.1 * wrapped_tape(world, tape).gradient(loss, weights[trained]))

    for number, trained in enumerate([None, 0, 1, 0]):
        step(trained, *batch(world, number))
    return dense(weights)
