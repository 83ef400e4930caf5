"""The replica guard. The other cases show that it raises no false alarm."""

import os
import warnings
from unittest import mock

import tensorflow as tf

from oracle import case

from .common import X, Y, batch, gradients, keras, network, sgd, state, train, wrapped, wrapped_tape

STOPS = r"replicas differ at step 2: the parameter '.*bias.*' is not the same.*not broadcast"


def differing(world, by=1e-3):
    model = network()
    model.weights[1].assign_add([0, by * world.rank])
    return model


@case(each=["eager", "traced", "with_backward_passes"], stops=STOPS)
def missing_broadcast(world, mode):
    passes = 2 if mode == "with_backward_passes" else 1
    optimizer = wrapped(world, sgd(), backward_passes_per_step=passes)
    train(world, differing(world), optimizer, range(2 * passes), traced=mode != "eager")


@case(stops=STOPS)
def missing_broadcast_in_fit(world):
    model = differing(world)
    model.compile(wrapped(world, sgd()), "mse", steps_per_execution=2)
    model.fit(world.share(X), world.share(Y), batch_size=8, verbose=0)


@case(stops=STOPS)
def missing_broadcast_with_a_tensorflow_1_optimizer(world):
    model, optimizer = differing(world), wrapped(world, tf.compat.v1.train.GradientDescentOptimizer(0.1))
    variables = [each if isinstance(each, tf.Variable) else each.value for each in model.weights]
    for _ in range(2):
        optimizer.minimize(lambda: tf.reduce_mean(model(X) ** 2), var_list=variables)


@case(stops="replicas differ at step 100: the parameter '.*bias")
def missing_broadcast_with_a_tape(world):
    model = differing(world)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(X))
        return wrapped_tape(world, tape).gradient(loss, model.weights)

    for _ in range(100):
        step()


@case(stops="replicas differ at step 200: the parameter '.*bias")
def weights_that_part_later(world):
    model, optimizer = network(), wrapped(world, keras.optimizers.SGD(0.0))
    step = tf.function(lambda: optimizer.apply_gradients(zip(gradients(model, X, Y), model.weights, strict=True)))
    for number in range(200):
        if number == 100:
            model.weights[1].assign_add([0, 1e-3 * world.rank])
        step()


@case(each=["eager", "traced"])
def rounding_is_mended(world, mode):
    return train(world, differing(world, by=1e-6), wrapped(world, sgd()), range(3), traced=mode == "traced")


@case
def rounding_is_mended_with_a_tape(world):
    model = differing(world, by=1e-6)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(X))
        return wrapped_tape(world, tape).gradient(loss, model.weights)

    for _ in range(100):
        step()
    return state(model)


@case(each=["warn", "0"])
def guard_warns_once_or_is_off(world, mode):
    if world.plain:
        return {"warnings": {"warn": 1, "0": 0}[mode]}
    with mock.patch.dict(os.environ, HOROVOD_CHECK_REPLICAS=mode), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model, optimizer = differing(world), wrapped(world, keras.optimizers.SGD(0.0))
        step = tf.function(lambda: optimizer.apply_gradients(zip(gradients(model, X, Y), model.weights, strict=True)))
        for _ in range(100):
            step()
    return {"warnings": sum(world.hvd.allgather_object(sum("replicas differ" in str(each) for each in caught)))}


@case
def broadcast_after_the_first_step_raises_no_alarm(world):
    model, optimizer = network(seed=world.rank), wrapped(world, sgd(learning_rate=0.0, momentum=0.0))
    train(world, model, optimizer, [0])
    if not world.plain:
        world.hvd.broadcast_variables(model.weights, root_rank=0)
    optimizer.learning_rate = 0.1
    return train(world, model, optimizer, range(1, 4), traced=True)


@case(each=["eager", "traced"])
def rank_that_joined_misses_a_check(world, mode):
    """Rank 1 comes to its own second step later, as a rank does that an elastic job has added."""
    model, optimizer = network(), wrapped(world, sgd(momentum=0.0))

    def step(x, y, weight):
        optimizer.apply_gradients(zip([weight * each for each in gradients(model, x, y)], model.weights, strict=True))

    step = tf.function(step) if mode == "traced" else step
    step(*batch(world, 0), tf.constant(1.0))
    for number in (1, 2) if world.rank == 0 else ():
        rows = slice(8 * number, 8 * number + 4)
        step(X[rows], Y[rows], tf.constant(0.5 if world.plain else 1.0))  # a rank that has joined adds zeros
    if not world.plain:
        world.hvd.join()
        world.hvd.broadcast_variables(model.weights, root_rank=0)
    for number in (3, 4):
        step(*batch(world, number), tf.constant(1.0))
    return state(model)
