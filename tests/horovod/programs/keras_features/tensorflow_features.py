"""What horovod.tensorflow does with Keras's variables and layers."""

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from common import RANK, WORDS, X, Y, alone, embedding, gradients, half, keras, message, network, sgd, together, values


def gradient_tape():
    model, optimizer = embedding(), sgd()

    @tf.function
    def step(x, y):
        reduced = gradients(model, x, y, hvd.DistributedGradientTape)
        optimizer.apply_gradients(zip(reduced, model.trainable_variables, strict=True))

    for start in range(0, 32, 8):
        step(half(WORDS[start : start + 8]), half(Y[start : start + 8]))
    return model.get_weights(), alone(sgd(), embedding(), x=WORDS)


def partial_gradient_tape():
    model = network()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(half(X)) - half(Y)))
    tape = hvd.PartialDistributedGradientTape(tape, local_layers=[model.layers[1]])
    local, shared = tape.get_local_and_global_gradients(loss, model.trainable_variables)
    want = [mine / 2 for mine in gradients(model, half(X), half(Y))[:2]] + gradients(model, X, Y)[2:]
    return [len(local), *(gradient for _, gradient in local + shared)], [2, *want]


def gradient_tape_under_xla_is_refused():
    model = network()
    step = tf.function(lambda: gradients(model, X, Y, hvd.DistributedGradientTape), jit_compile=True)
    return message(step), "Pass jit_compile=False"


def broadcast_variables_with_seeds():
    model, root = (network(keras.layers.Dropout(0.5, seed=seed), seed=seed) for seed in (RANK, 1))
    seed = tf.Variable([2**32 - 1 - RANK], dtype=tf.uint32)
    hvd.broadcast_variables([*model.variables, seed], root_rank=1)
    return values([*model.variables, seed]), [*values(root.variables), 2**32 - 2]


def broadcast_variables_in_place():
    model = network(seed=RANK)
    hvd.broadcast_variables(model.variables, root_rank=1, inplace=True)
    return model.get_weights(), network(seed=1).get_weights()


def sync_batch_normalization():
    def model(layer):
        return network(layer(momentum=0.5), keras.layers.Dense(3, activation="tanh"), layer(momentum=0.5))

    got = together(hvd.DistributedOptimizer(sgd()), model(hvd.SyncBatchNormalization))
    return got, alone(sgd(), model(keras.layers.BatchNormalization))


def sync_batch_normalization_of_uneven_masked_batches():
    x, mask = 100 + X.reshape(8, 4, 3), Y[:, 0].reshape(8, 4) > 0
    mine = np.s_[:2] if RANK == 0 else np.s_[2:]
    got = hvd.SyncBatchNormalization()(tf.constant(x[mine]), training=True, mask=tf.constant(mask[mine]))
    want = (x - x[mask].mean(0)) / np.sqrt(x[mask].var(0) + 1e-3)
    return got.numpy()[mask[mine]], want[mine][mask[mine]], 1e-3


def elastic_state_of_variables():
    model = network(seed=RANK)
    state = hvd.elastic.TensorFlowState(model.variables)
    model.set_weights(network(seed=RANK + 2).get_weights())
    state.sync()
    model.set_weights(network().get_weights())
    state.restore()
    return model.get_weights(), network(seed=2).get_weights()


def elastic_run_passes_other_errors_on():
    @hvd.elastic.run
    def train(state):
        raise tf.errors.UnknownError(None, None, "the data is unreadable")

    return message(lambda: train(hvd.elastic.TensorFlowState([tf.Variable(0.0)]))), "the data is unreadable"
