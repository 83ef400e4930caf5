"""The callbacks."""

import horovod.keras
import numpy as np
from common import (
    RANK,
    X,
    Y,
    alone,
    compiled,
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


def broadcast_callback():
    callbacks = [horovod.keras.callbacks.BroadcastGlobalVariablesCallback(1)]
    return together(hvd.DistributedOptimizer(sgd()), network(seed=RANK), callbacks=callbacks), alone(
        sgd(), network(seed=1)
    )


def broadcast_callback_on_an_unbuilt_model():
    model = keras.Sequential([keras.layers.Dense(2, kernel_initializer=keras.initializers.Constant(RANK))])
    got = together(
        hvd.DistributedOptimizer(sgd()), model, callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
    )
    return got, hvd.broadcast(np.concatenate([weight.ravel() for weight in got]), 0)


def broadcast_callback_keeps_local_variables_and_seeds():
    model = network(keras.layers.Dropout(0.5, seed=RANK), seed=RANK)
    callback = hvd.callbacks.BroadcastGlobalVariablesCallback(0, local_variables=model.layers[2].weights)
    callback.set_model(compiled(model, sgd()))
    own = [*model.layers[1].variables, *model.layers[2].weights]
    want = values(own) + network().get_weights()[2:]
    callback.on_batch_begin(0)
    callback.on_batch_end(0)
    return values(own) + model.get_weights()[2:], want


def broadcast_callback_refuses_different_models():
    callback = hvd.callbacks.BroadcastGlobalVariablesCallback(0)
    callback.set_model(compiled(network(*[keras.layers.Dense(3)] * RANK), sgd()))
    callback.on_batch_begin(0)
    return message(lambda: callback.on_batch_end(0)), "Every rank must build the same model"


def metric_average():
    model, reference = compiled(network(), hvd.DistributedOptimizer(sgd()), metrics=["mae"]), network()
    compiled(reference, sgd(), metrics=["mae"], run_eagerly=True)
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0), hvd.callbacks.MetricAverageCallback()]
    options = {"verbose": 0, "shuffle": False}
    got = model.fit(half(X), half(Y), 4, validation_data=(half(X), half(Y)), callbacks=callbacks, **options)
    want = reference.fit(X, Y, 8, validation_data=(X, Y), **options)
    return [got.history[name] for name in want.history], list(want.history.values())


def _by_hand(rates, momentum_correction=True):
    """SGD with momentum, as equations 9 (with the correction) and 10 (without) of arXiv:1706.02677 have it."""
    model = network()
    velocities = [0] * len(model.weights)
    for step, rate in enumerate(rates):
        rows = slice(step % 4 * 8, step % 4 * 8 + 8)
        inside, outside = (1, rate) if momentum_correction else (rate, 1)
        for at, gradient in enumerate(gradients(model, X[rows], Y[rows])):
            velocities[at] = 0.9 * velocities[at] + inside * gradient
            model.weights[at].assign_sub(outside * velocities[at])
    return model.get_weights()


def warmup():
    model = compiled(network(), hvd.DistributedOptimizer(sgd()))
    got = fit_halves(model, epochs=2, callbacks=[hvd.callbacks.LearningRateWarmupCallback(0.08, warmup_epochs=1)])
    return [*got, model.history.history["lr"]], [*_by_hand([0.05, 0.06, 0.07] + [0.08] * 5), 0.08, 0.08]


def schedule_under_a_loss_scale():
    optimizer = keras.mixed_precision.LossScaleOptimizer(hvd.DistributedOptimizer(sgd()))
    callback = horovod.keras.callbacks.LearningRateScheduleCallback(0.1, 0.5)
    return together(optimizer, epochs=2, callbacks=[callback]), _by_hand([0.1] * 4 + [0.05] * 4)


def schedule_without_momentum_correction():
    callback = hvd.callbacks.LearningRateScheduleCallback(0.1, 0.5, momentum_correction=False)
    got = together(hvd.DistributedOptimizer(sgd()), epochs=2, callbacks=[callback])
    return got, _by_hand([0.1] * 4 + [0.05] * 4, momentum_correction=False)


def keras2_schedule_of_a_legacy_optimizer():
    optimizer = hvd.DistributedOptimizer(keras.optimizers.legacy.SGD(0.1, momentum=0.9))
    callback = hvd.callbacks.LearningRateScheduleCallback(0.1, 0.5)
    return together(optimizer, epochs=2, callbacks=[callback]), _by_hand([0.1] * 4 + [0.05] * 4)


def schedule_refuses_a_second_schedule():
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5))
    callback = hvd.callbacks.LearningRateScheduleCallback(0.1, 0.5)
    return message(lambda: alone(optimizer, callbacks=[callback])), "Give the optimizer a number"


def best_model_checkpoint(folder):
    callback = hvd.callbacks.BestModelCheckpoint(monitor="loss", mode="max", save_weights_only=True)
    callback.filepath = folder / f"best{RANK}.weights.h5"
    together(hvd.DistributedOptimizer(sgd()), epochs=2, callbacks=[hvd.callbacks.MetricAverageCallback(), callback])
    best = network(seed=1)
    best.load_weights(callback.filepath)
    return best.get_weights(), with_sgd()  # the loss falls, so the first epoch has the highest


def best_model_checkpoint_needs_a_path():
    callback = horovod.keras.callbacks.BestModelCheckpoint()
    return message(lambda: alone(sgd(), callbacks=[callback])), "Set the `filepath`"
