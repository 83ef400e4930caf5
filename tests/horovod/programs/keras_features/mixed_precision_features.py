"""Loss scaling, where one rank's overflow must make every rank skip the step."""

import numpy as np
import tensorflow as tf
from common import KERAS, RANK, X, Y, alone, compiled, fit, fit_halves, hvd, keras, network, sgd, together

OVERFLOWING = Y.copy()
OVERFLOWING[9] = np.inf  # in the second batch, on rank 1


def _scaled(optimizer):
    return keras.mixed_precision.LossScaleOptimizer(optimizer, initial_scale=64.0)


def _scale(optimizer):
    return (optimizer.dynamic_scale if KERAS == 3 else optimizer.loss_scale).numpy()


def mixed_float16_wraps_the_optimizer():
    keras.mixed_precision.set_global_policy("mixed_float16")
    model = compiled(network(), hvd.DistributedOptimizer(sgd()))
    reference = compiled(network(), sgd(), run_eagerly=True)
    # Small errors keep float16 gradients finite under the initial scale of 2^15, for either size of batch.
    y = reference(X).numpy().astype("float32") + 0.1 * OVERFLOWING
    got, want = fit_halves(model, y=y), fit(reference, y=y)
    return [*got, _scale(model.optimizer)], [*want, 2**14], 3e-4


def loss_scale_inside_distributed_optimizer():
    optimizer = hvd.DistributedOptimizer(_scaled(sgd(clipnorm=0.2)))
    got = together(optimizer, y=OVERFLOWING)
    return [*got, _scale(optimizer)], [*alone(_scaled(sgd(clipnorm=0.2)), y=OVERFLOWING), 32]


def loss_scale_with_backward_passes():
    optimizer = _scaled(hvd.DistributedOptimizer(sgd(), backward_passes_per_step=3, average_aggregated_gradients=True))
    got, finite = together(optimizer, y=OVERFLOWING), np.r_[:8, 16:32]
    return [*got, _scale(optimizer)], [*alone(sgd(), x=X[finite], y=Y[finite], batch=24), 32]


def overflow_in_a_local_variable():
    local, shared = tf.Variable(0.0), tf.Variable(0.0)
    optimizer = hvd.DistributedOptimizer(_scaled(keras.optimizers.SGD(1.0)))
    optimizer.register_local_var(local)
    optimizer.apply_gradients([(tf.constant(1.0), shared), (tf.constant([1.0, np.inf][RANK]), local)])
    return [shared.numpy(), local.numpy(), _scale(optimizer)], [0, 0, 32]


def keras2_legacy_optimizer_with_loss_scale():
    legacy = keras.optimizers.legacy.SGD
    got = together(_scaled(hvd.DistributedOptimizer(legacy(0.1))), y=OVERFLOWING)
    got += together(_scaled(hvd.DistributedOptimizer(legacy(0.05), backward_passes_per_step=2)))
    return got, alone(_scaled(legacy(0.1)), y=OVERFLOWING) + alone(legacy(0.1), batch=16)


def elastic_state_holds_the_loss_scale():
    model = compiled(network(), _scaled(sgd()), run_eagerly=True)
    if RANK == 0:
        fit(model, y=OVERFLOWING)
    hvd.elastic.KerasState(model, model.optimizer.inner_optimizer).sync()
    return _scale(model.optimizer), 32
