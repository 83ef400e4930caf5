"""Deadlocks and join() on two ranks of TensorFlow, which doesn't say when it waits."""

import functools
import os
import subprocess
import tempfile
import time

import horovod.tensorflow as hvd
import horovod.tensorflow.keras as hvd_keras
import tensorflow as tf
from common import raises

LONG = float(os.environ.get("HVDKIT_TEST_BUSY_SECONDS", 5))  # more than a deadlock takes to show
tf.config.threading.set_inter_op_parallelism_threads(2)


def deadlocked(pattern):
    return raises(tf.errors.FailedPreconditionError, f"ranks are deadlocked: {pattern}")


def case_eager_collectives_of_different_kinds(rank):
    with deadlocked("rank 0 waits in allreduce '.*; rank 1 waits in allgather '"):
        [hvd.allreduce, hvd.allgather][rank](tf.ones(1))


def case_keras_loop_with_one_batch_more(rank):
    rows = tf.data.Dataset.from_tensor_slices((tf.ones((65, 4)), tf.ones((65, 1))))
    batches = rows.shard(2, rank).map(lambda *row: row, num_parallel_calls=tf.data.AUTOTUNE).batch(32).prefetch(1)
    model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
    model.compile(hvd_keras.DistributedOptimizer(tf.keras.optimizers.SGD()), "mse")
    with deadlocked("rank 0 waits in allreduce .*; rank 1 waits in "):
        hvd.allgather_object([model.train_on_batch(*batch) for batch in batches])


def crossed(rank, slow_one):
    """Each rank's graph starts one collective at once, and the one that the other waits for after `slow_one`."""

    @tf.function(autograph=False)
    def step(one):
        inputs = [one, slow_one()][:: 1 - 2 * rank]
        return [hvd.allreduce(value, name=name, op=hvd.Sum) for name, value in zip("ab", inputs, strict=True)]

    assert [each.numpy() for each in step(tf.constant(1.0))] == [2, 2]


def case_no_alarm_while_a_graph_computes(rank):
    def compute():
        end = tf.timestamp() + LONG
        return tf.while_loop(lambda _: tf.timestamp() < end, lambda one: [one * one], [tf.constant(1.0)])[0]

    crossed(rank, compute)


def case_no_alarm_while_a_graph_waits_for_python(rank):
    crossed(rank, lambda: tf.numpy_function(lambda: time.sleep(LONG) or tf.float32.as_numpy_dtype(1), [], tf.float32))


def case_no_alarm_while_a_graph_waits_for_a_file(rank):
    def write():
        with tf.control_dependencies([tf.io.write_file(pipe, "text")]):
            return tf.identity(1.0)

    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(pipe := f"{folder}/pipe")
        with subprocess.Popen(["sh", "-c", f'sleep {LONG}; cat "$0"', pipe], stdout=subprocess.DEVNULL):
            crossed(rank, write)


def case_two_kinds_of_collective_share_a_name(rank):
    for collective, expected in [(hvd.allreduce, [2, 2]), (hvd.reducescatter, [2])]:
        run = tf.function(functools.partial(collective, name="same", op=hvd.Sum, ignore_name_scope=True))
        assert run(tf.ones(2)).numpy().tolist() == expected


def case_an_embedding_trains_on_while_a_rank_has_joined(rank):
    table = tf.Variable(tf.ones((3, 2)))
    got = []
    for _ in range(2 + rank):
        with hvd.DistributedGradientTape(tf.GradientTape()) as tape:
            loss = tf.reduce_sum(tf.gather(table, [rank]))
        got.append(tf.convert_to_tensor(tape.gradient(loss, table))[:, 0].numpy().tolist())
    hvd.join()
    assert got == [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0.5, 0]][: 2 + rank]
