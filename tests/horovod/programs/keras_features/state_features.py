"""Saving, loading and elastic state."""

import os
from unittest import mock

import horovod.keras
import horovod.tensorflow
from common import RANK, X, Y, alone, compiled, fit, fit_halves, hvd, keras, network, sgd, with_sgd


@keras.utils.register_keras_serializable(package="Mine")
class OwnAdam(keras.optimizers.Adam):
    pass


def _saved(path, optimizer, *layers):
    model = compiled(network(*layers), hvd.DistributedOptimizer(optimizer), run_eagerly=True)
    fit_halves(model)
    model.save(str(path))
    return str(path)


def load_model(folder):
    path = _saved(folder / f"{RANK}.keras", OwnAdam(0.05), horovod.tensorflow.SyncBatchNormalization())
    want = alone(OwnAdam(0.05), network(keras.layers.BatchNormalization()), epochs=2)
    return fit_halves(hvd.load_model(path)), want


def load_model_from_h5(folder):
    path = _saved(folder / f"{RANK}.h5", sgd())
    return fit_halves(horovod.keras.load_model(path)), with_sgd(epochs=2)


def saved_model_loads_in_plain_keras(folder):
    path = _saved(folder / f"plain{RANK}.keras", sgd())
    with mock.patch.dict(os.environ, HOROVOD_CHECK_REPLICAS="0"):  # each rank is meant to train alone
        return fit(keras.models.load_model(path)), with_sgd(epochs=2)


def resume_from_a_file_that_only_rank_0_reads(folder):
    path = _saved(folder / f"resume{RANK}.keras", keras.mixed_precision.LossScaleOptimizer(sgd()))
    optimizer = keras.mixed_precision.LossScaleOptimizer(hvd.DistributedOptimizer(sgd()), initial_scale=2.0)
    model = hvd.load_model(path) if RANK == 0 else compiled(network(seed=1), optimizer, run_eagerly=True)
    return fit_halves(model, callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)]), with_sgd(epochs=2)


def elastic_sync_with_a_new_rank():
    model = compiled(network(seed=RANK), hvd.DistributedOptimizer(sgd()))
    if RANK == 0:
        trained = compiled(network(), sgd(), run_eagerly=True)
        model.set_weights(fit(trained))
        model.optimizer.build(model.trainable_variables)
        model.optimizer.set_weights([variable.numpy() for variable in trained.optimizer.variables])
    state = horovod.keras.elastic.KerasState(model, epoch=1 + RANK)
    state.sync()
    return [*fit_halves(model), state.epoch], [*with_sgd(epochs=2), 1]


def elastic_restore_forgets_momentum_and_unfinished_steps():
    optimizer = hvd.DistributedOptimizer(sgd(), backward_passes_per_step=2, average_aggregated_gradients=True)
    model = compiled(network(), optimizer)
    state = hvd.elastic.KerasState(model)
    fit_halves(model, X[:24], -Y[:24])
    state.restore()
    return fit_halves(model), with_sgd(batch=16)


def elastic_callbacks_commit():
    model = compiled(network(), hvd.DistributedOptimizer(sgd()))
    state = hvd.elastic.KerasState(model, batch=0, epoch=0)
    elastic = hvd.elastic
    kinds = elastic.UpdateEpochStateCallback, elastic.UpdateBatchStateCallback, elastic.CommitStateCallback
    fit_halves(model, callbacks=[kind(state) for kind in kinds])
    fit_halves(model, y=-Y)
    state.restore()
    return [*fit_halves(model), state.epoch, state.batch], [*with_sgd(epochs=2), 1, 0]
