"""DistributedOptimizer. Each feature returns what it got, what it wants, and perhaps a tolerance."""

import importlib
from unittest import mock

import horovod.keras
import horovod.tensorflow
import numpy as np
import tensorflow as tf
from common import (
    RANK,
    WORDS,
    X,
    Y,
    alone,
    compiled,
    embedding,
    fit_halves,
    gradients,
    half,
    hvd,
    keras,
    message,
    network,
    sgd,
    together,
    values,
    with_sgd,
)


def fit_with_adam():
    return together(hvd.DistributedOptimizer(keras.optimizers.Adam(0.05))), alone(keras.optimizers.Adam(0.05))


def fit_eagerly_through_horovod_keras():
    model = compiled(network(), horovod.keras.DistributedOptimizer(sgd()), run_eagerly=True)
    return fit_halves(model), with_sgd()


def several_steps_per_execution():
    model = compiled(network(), horovod.tensorflow.DistributedOptimizer(sgd()), steps_per_execution=2)
    return fit_halves(model), with_sgd()


def clipping_follows_reduction():
    return together(hvd.DistributedOptimizer(sgd(global_clipnorm=0.1))), alone(sgd(global_clipnorm=0.1))


def own_schedule_and_decay_exclusions_survive():
    class Falling(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.1 / tf.cast(step + 1, "float32")

        def get_config(self):
            return {}

    def optimizer():
        adamw = keras.optimizers.AdamW(Falling(), weight_decay=0.5)
        adamw.exclude_from_weight_decay(var_names=["bias"])
        return adamw

    return together(hvd.DistributedOptimizer(optimizer())), alone(optimizer())


def sum_is_taken_once():
    return together(hvd.DistributedOptimizer(keras.optimizers.SGD(0.05), op=hvd.Sum)), alone(keras.optimizers.SGD(0.1))


def backward_passes_averaged():
    optimizer = horovod.keras.DistributedOptimizer(sgd(), backward_passes_per_step=2, average_aggregated_gradients=True)
    return [*together(optimizer), optimizer.iterations.numpy()], [*with_sgd(batch=16), 4]


def backward_passes_summed_and_sparse():
    optimizer = hvd.DistributedOptimizer(keras.optimizers.SGD(0.05), backward_passes_per_step=2)
    return together(optimizer, embedding(), x=WORDS), alone(keras.optimizers.SGD(0.1), embedding(), x=WORDS, batch=16)


def backward_passes_refuse_changing_variables():
    optimizer = hvd.DistributedOptimizer(sgd(), backward_passes_per_step=2)
    first, second = network().weights[:2]
    optimizer.build([first, second])
    optimizer.apply_gradients([(tf.ones(first.shape), first)])
    return message(lambda: optimizer.apply_gradients([(tf.ones(second.shape), second)])), "same variables in every pass"


def keras3_backward_passes_with_adam():
    adam = keras.optimizers.Adam
    optimizer = hvd.DistributedOptimizer(adam(0.05), backward_passes_per_step=2, average_aggregated_gradients=True)
    return together(optimizer), alone(adam(0.05), batch=16)


def keras3_gradient_accumulation_steps():
    return together(hvd.DistributedOptimizer(sgd(gradient_accumulation_steps=2))), with_sgd(batch=16)


def compression():
    got, exact = together(hvd.DistributedOptimizer(sgd(), compression=hvd.Compression.fp16)), with_sgd()
    rounded = np.abs(got[0] - exact[0]).max() > 1e-6
    return [*got, rounded], [*exact, True], 1e-3


def sparse_gradients():
    return together(hvd.DistributedOptimizer(sgd()), embedding(), x=WORDS), alone(sgd(), embedding(), x=WORDS)


def sparse_as_dense():
    optimizer = hvd.DistributedOptimizer(sgd(), sparse_as_dense=True, gradient_predivide_factor=2.0)
    return together(optimizer, embedding(), x=WORDS), alone(sgd(), embedding(), x=WORDS)


def explicit_groups():
    model = embedding()
    table, first, _, second, _ = model.weights
    optimizer = hvd.DistributedOptimizer(sgd(clipnorm=9.0), groups=[[first, table, second]])
    return together(optimizer, model, x=WORDS), alone(sgd(clipnorm=9.0), embedding(), x=WORDS)


def custom_train_step_with_two_optimizers():
    def model(wrap):
        first, second = wrap(sgd()), wrap(keras.optimizers.SGD(0.2))

        class Split(keras.Model):
            def train_step(self, data):
                pairs = list(zip(gradients(self, *data), self.trainable_variables, strict=True))
                first.apply_gradients(pairs[:2])
                second.apply_gradients(pairs[2:])
                return {"loss": tf.constant(0.0)}

        return network(kind=Split)

    return together(sgd(), model(hvd.DistributedOptimizer)), alone(sgd(), model(lambda optimizer: optimizer))


def copy_from_config_is_distributed():
    optimizer = hvd.DistributedOptimizer(hvd.DistributedOptimizer(keras.optimizers.SGD(1.0)))
    variable = tf.Variable(0.0)
    type(optimizer).from_config(optimizer.get_config()).apply_gradients([(tf.constant(1.0 + RANK), variable)])
    return variable.numpy(), -1.5


def local_layers():
    model = network()
    optimizer = horovod.keras.PartialDistributedOptimizer(keras.optimizers.SGD(1.0), local_layers=model.layers[1])
    steps = [mine / 2 for mine in gradients(model, half(X[:8]), half(Y[:8]))[:2]] + gradients(model, X[:8], Y[:8])[2:]
    want = [weight - step for weight, step in zip(values(model.weights), steps, strict=True)]
    return together(optimizer, model, x=X[:8], y=Y[:8]), want


def keras3_other_back_ends_are_refused():
    with mock.patch.object(importlib.import_module("keras").backend, "backend", return_value="jax"):
        return message(lambda: hvd.DistributedOptimizer(sgd())), "set KERAS_BACKEND=tensorflow"


def keras2_legacy_optimizer():
    adam = keras.optimizers.legacy.Adam
    return together(hvd.DistributedOptimizer(adam(0.05, clipnorm=0.1))), alone(adam(0.05, clipnorm=0.1))
