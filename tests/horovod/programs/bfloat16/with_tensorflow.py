import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from cases import ROWS, check, rounded

BFLOAT16 = tf.bfloat16
from_numpy = tf.constant
cast = tf.cast


def tensor(values):
    return tf.bitcast((values.view(np.int32) >> 16).astype(np.int16), BFLOAT16)


def values(tensor):
    return tensor.numpy().astype(np.float32)


def gradient_of_square(function, tensor):
    with tf.GradientTape() as tape:
        tape.watch(tensor)
        total = tf.reduce_sum(tf.square(function(tensor)))
    return tape.gradient(total, tensor)


def reduced_gradients(steps, compression):
    weight = tf.Variable(steps[0])

    @tf.function
    def step(gradient):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(weight * gradient)
        return hvd.DistributedGradientTape(tape, compression=compression).gradient(loss, [weight])[0]

    return [values(step(tf.constant(gradient))) for gradient in steps]


def case_training(framework, _, rank):
    """Compiled, after a broadcast in place, and in one group with a float32 variable."""
    weights = [tf.Variable(tensor(ROWS[rank])), tf.Variable(float(rank))]
    hvd.broadcast_(weights, root_rank=1)
    check(framework, weights[0], ROWS[1])

    @tf.function
    def gradients(scale):
        with tf.GradientTape() as tape:
            loss = (tf.reduce_sum(tf.cast(weights[0], tf.float32)) + weights[1]) * scale
        return hvd.DistributedGradientTape(tape, compression=hvd.Compression.bf16, groups=1).gradient(loss, weights)

    for gradient in gradients(tf.constant((1e5, 3e5)[rank])):
        np.testing.assert_array_equal(values(gradient), rounded(rounded([1e5, 3e5]).mean()))


def case_traced_overflow(framework, _, rank):
    """With gradients, and with a result that only one rank uses."""

    def average(x):
        return hvd.allreduce(x, compression=hvd.Compression.fp16)

    @tf.function
    def step(x):
        (part,) = hvd.grouped_reducescatter([x], compression=hvd.Compression.fp16)
        return [average(x), average(x + 1)][rank], part, gradient_of_square(average, x)

    for value in (1, 40000, 2):
        results = step(tf.fill([2], float(value)))
        assert [values(each)[0] for each in results] == [value + rank, value, 2 * value]
