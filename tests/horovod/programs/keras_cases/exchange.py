"""How gradients travel: in a few buckets, and only once."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow as tf

from oracle import case

from .common import Heads, batch, dense, network, sgd, state, tasks_and_batches, wrapped, wrapped_tape

MODES = {"eager": lambda function: function, "traced": tf.function}


def scaled_gradients(world, weights, **options):
    """Each element's gradient is its weight, times the mean of 1 and 2."""
    with tf.GradientTape() as tape:
        squares = sum(tf.cast(tf.nn.l2_loss(each), tf.float32) for each in weights)
        loss = squares * (1 + np.mean(world.ranks))
    return wrapped_tape(world, tape, **options).gradient(loss, weights)


@case
def many_variables_are_two_collectives(world):
    """The census, and a bucket of one tensor."""
    if world.plain:
        return [1, 1]
    weights = [tf.Variable(tf.ones(size)) for size in range(1, 41)]
    graph = tf.function(lambda: scaled_gradients(world, weights)).get_concrete_function().graph
    return [len(each.inputs) for each in graph.get_operations() if each.type.endswith("Allreduce")]


@case(each=MODES)
def buckets_of_all_sizes_and_types(world, mode):
    random = np.random.default_rng(0)
    kinds = [((), "float32"), ((300, 300), "float32"), ((2, 3), "float64"), ((0, 2), "float32"), ((5,), "float32")] * 2
    weights = [tf.Variable(random.normal(size=shape), dtype=dtype) for shape, dtype in kinds]
    several_buckets = mock.patch("horovod.tensorflow.reduction.buckets.SMALLEST_BUCKET_BYTES", 1000)
    with contextlib.nullcontext() if world.plain else several_buckets:
        gradients = dense(MODES[mode](lambda: scaled_gradients(world, weights))())
    return [(list(each.shape), each.ravel()[::1009]) for each in gradients]


@case(each=MODES)
def large_variable_that_one_rank_or_none_uses(world, mode):
    weights = [tf.Variable(tf.ones((300, 300))) for _ in range(3)]
    optimizer = wrapped(world, sgd())

    @MODES[mode]
    def step():
        with tf.GradientTape() as tape:
            losses = [tf.reduce_sum(weights[0]) + tf.reduce_sum(weights[1]), tf.reduce_sum(tf.gather(weights[1], [0]))]
            loss = sum(losses[rank] for rank in world.ranks) / len(world.ranks)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

    optimizer.build(weights)
    step()
    return [each[:2, :2].numpy() for each in weights]


@case(each=MODES)
def allreduce_leaves_its_input_alone(world, mode):
    """It overwrites an input that nothing else refers to."""
    if world.plain:
        return [[2.0], [1.0], [4.0], [2.0], [4.0], [4.0], [2.0], [1.0]]
    hvd, weight, given = world.hvd, tf.Variable([1.0]), tf.constant([1.0])

    @MODES[mode]
    def run(given):
        double = given * 2
        sums = [hvd.allreduce(weight, op=hvd.Sum), weight.read_value(), hvd.allreduce(double, op=hvd.Sum), double]
        return [*sums, *hvd.grouped_allreduce([given * 2] * 2, op=hvd.Sum), hvd.allreduce(given, op=hvd.Sum)]

    return dense([*run(given), given])


@case(each=["eager", "traced", "clipped", "with_backward_passes", "tape_only_looks"])
def summing_tape_with_a_summing_optimizer(world, mode):
    options = {} if world.plain else {"op": world.hvd.Sum}
    passes = 2 if mode == "with_backward_passes" and not world.plain else 1
    model = network()
    optimizer = wrapped(world, sgd(), backward_passes_per_step=passes, **options)

    def step(x, y):
        with tf.GradientTape(persistent=True) as tape:
            loss = tf.reduce_sum(tf.square(model(x) - y)) / 16 / passes
        gradients = wrapped_tape(world, tape, **options).gradient(loss, model.weights)
        if mode == "clipped":
            gradients, _ = tf.clip_by_global_norm(gradients, 0.1)
        if mode == "tape_only_looks":
            gradients = tape.gradient(loss, model.weights)
        optimizer.apply_gradients(zip(gradients, model.weights, strict=True))

    step = step if mode == "eager" else tf.function(step)
    for number in range(2 * passes):
        step(*batch(world, number // passes))
    return state(model)


@case
def summing_tape_and_optimizer_with_sparse_and_unused_heads(world):
    options = {} if world.plain else {"op": world.hvd.Sum}
    model = Heads()
    optimizer = wrapped(world, sgd(), **options)
    tasks, batches = tasks_and_batches(world, 0, ("At", "B"))
    with tf.GradientTape() as tape:
        loss = model.mean_loss(tasks, batches) * len(tasks)
    gradients = wrapped_tape(world, tape, **options).gradient(loss, model.weights)
    optimizer.apply_gradients(zip(gradients, model.weights, strict=True))
    return state(model)
