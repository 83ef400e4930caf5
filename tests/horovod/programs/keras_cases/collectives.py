"""Plain collectives in a model, and with everyday arguments. random_collectives/ tries them in combination."""

import importlib

import numpy as np
import tensorflow as tf

from oracle import case

ROWS = np.sin(np.arange(18.0)).reshape(6, 3)
# What a rank's loss sees of its own rows, and what the two ranks see, worked out from both ranks' rows.
SEEN = {
    "allgather": (lambda hvd, x: hvd.allgather(x), lambda a, b: [tf.concat([a, b], 0)] * 2),
    "half_a_group": (lambda hvd, x: hvd.grouped_allgather([x, x])[0], lambda a, b: [tf.concat([a, b], 0)] * 2),
    "broadcast": (lambda hvd, x: hvd.broadcast(x, 1), lambda a, b: [b, b]),
    "reducescatter": (lambda hvd, x: hvd.reducescatter(x), lambda a, b: tf.split((a + b) / 2, [2, 1])),
    "max": (lambda hvd, x: hvd.allreduce(x, op=hvd.Max), lambda a, b: [tf.maximum(a, b)] * 2),
    "product": (lambda hvd, x: hvd.allreduce(x, op=hvd.Product), lambda a, b: [a * b] * 2),
}


@case(each=SEEN)
def keras3_layers_below_and_above(world, name):
    on_a_rank, in_one_process = SEEN[name]
    below, above = weights = [tf.Variable(ROWS[:3]), tf.Variable(ROWS[3:])]

    def gradients():
        with tf.GradientTape() as tape:
            parts = [tf.matmul(ROWS[rank::2], below) for rank in world.ranks]
            seen = in_one_process(*parts) if world.plain else [on_a_rank(world.hvd, *parts)]
            loss = sum(tf.reduce_sum(tf.square(rows @ above)) for rows in seen) / len(seen)
        return (tape if world.plain else world.hvd.DistributedGradientTape(tape)).gradient(loss, weights)

    return gradients(), tf.function(gradients, autograph=False)()


@case(each=["eager", "traced"])
def keras3_one_ranks_loss_has_a_longer_path(world, mode):
    def gradients(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            first, _, second = (world.hvd.allreduce(each) for each in (a, a + b, b))
            loss = 2 * (first + 0 + 0 if world.rank else first) + 3 * second
        return tape.gradient(loss, [a, b])

    run = tf.function(gradients, autograph=False) if mode == "traced" else gradients
    return [2.0, 3.0] if world.plain else run(tf.constant(0.0), tf.constant(1.0))


@case
def keras3_equal_splits_of_unequal_rows(world):
    @tf.function(autograph=False)
    def gradient(rows):
        with tf.GradientTape() as tape:
            tape.watch(rows)
            loss = world.hvd.alltoall(rows) * (1.0 + world.rank)
        return tape.gradient(loss, rows)

    return (
        [1.0, 2.0, 1.0, 1.0, 2.0, 2.0] if world.plain else world.hvd.allgather(gradient(tf.zeros(2 + 2 * world.rank)))
    )


@case(deadline=30)
def keras3_only_one_rank_uses_the_result(world):
    if world.plain:
        return [0.5, 1.5, 2.5]
    logged = tf.Variable(0.0)

    @tf.function(autograph=False)
    def step(loss):
        average = world.hvd.allreduce(loss)
        if world.rank == 0:
            logged.assign(average)

    return [(step(tf.constant(float(count + world.rank))), world.hvd.broadcast(logged, 0))[1] for count in range(3)]


@case
def keras3_independent_iterations_of_a_loop(world):
    @tf.function
    def averages(values):
        results = tf.TensorArray(values.dtype, 40)
        for at in tf.range(40):
            results = results.write(at, world.hvd.allreduce(values[at]))
        return results.stack()

    return np.arange(40) + 0.5 if world.plain else averages(tf.range(40.0) + world.rank)


@case
def keras3_numbers_and_scalars(world):
    if world.plain:
        return 1.5, 0.5, 1, [1, 2], [0.5, 1.5], 1 + 2j, 100, [2**63, 2**63 + 1], [0.0, 1.0]
    hvd, rank = world.hvd, world.rank
    return (
        hvd.allreduce(1 + rank),
        hvd.grouped_allreduce([float(rank)])[0],
        hvd.allreduce(rank == 1, op=hvd.Sum),
        hvd.allgather(1 + rank),
        hvd.allreduce([rank, rank + 1]),
        hvd.broadcast(rank + 2j, 1),
        hvd.allreduce(tf.constant(100, tf.int8)),
        hvd.allgather(tf.constant(2**63 + rank, tf.uint64)),
        tf.function(hvd.allgather)(tf.constant(float(rank))),
    )


@case(each=["Min", "Max"])
def keras3_nan_wins_in(world, op):
    if world.plain:
        return [[True, True, False]] * 2
    values, op = tf.one_hot(world.rank, 3, np.nan, 1.0), getattr(world.hvd, op)
    return [tf.math.is_nan(world.hvd.allreduce(values, op=op, prescale_factor=each)) for each in (1, -1)]


@case(each=["horovod.keras", "horovod.tensorflow.keras"])
def keras_collectives_in_a_function(world, module):
    if world.plain:
        return [[[1.0, 3.0], [1.0, 2.0], [0.0, 1.0, 1.0, 2.0], [1.0, 2.0], [0.5, 1.5]]] * 2
    hvd = importlib.import_module(module)

    def everything(x):
        reduced = hvd.allreduce(x, op=hvd.Sum), hvd.allreduce(x, "highest", op=hvd.Max)
        return *reduced, hvd.allgather(x), hvd.broadcast(x, 1), hvd.allgather(hvd.reducescatter(x))

    x = tf.range(2.0) + world.rank
    return everything(x), tf.function(everything, autograph=False)(x)


@case
def ranks_have_different_metrics(world):
    if world.plain:
        return {"accuracy": 10.0, "loss": 1.5, "val_loss": 20.0}
    logs = [{"accuracy": 10.0, "loss": 1.0}, {"loss": 2.0, "val_loss": 20.0}][world.rank]
    importlib.import_module("horovod.keras").callbacks.MetricAverageCallback().on_epoch_end(0, logs)
    return logs


@case(each=["grouped_allreduce", "grouped_allgather", "grouped_reducescatter"], stops="Mismatched")
def keras3_first_tensors_of_a_group_differ(world, name):
    getattr(world.hvd, name)([tf.ones((2, 1 + world.rank)), tf.ones(2)])


@case(stops="Complex")
def keras3_complex_numbers_have_no_maximum(world):
    world.hvd.allreduce(1j, op=world.hvd.Max)


@case(stops="Adasum has no gradient")
def keras3_adasum_has_no_gradient(world):
    x = tf.Variable([1.0])
    with tf.GradientTape() as tape:
        combined = world.hvd.allreduce(x, op=world.hvd.Adasum)
    tape.gradient(combined, x)


@case
def keras3_large_integers_do_not_wrap(world):
    if world.plain:
        return True, True, True
    hvd = world.hvd
    return (
        int(hvd.allreduce(tf.constant(2**31 - 1))) == 2**31 - 1,
        int(hvd.allreduce(2**30 + 5, op=hvd.Sum)) == 2**31 + 10,
        float(hvd.allreduce(2**24 + 1)) == 2**24 + 1,
    )
