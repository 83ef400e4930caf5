"""A `fit` in which each rank would train a model of its own."""

import os
import pickle
from unittest import mock

from oracle import case

from .common import X, Y, batch, broadcast_callback, keras, sgd, wrapped
from .shards import EVEN, classifier, dataset, fitted, ours


def reloaded(world, how):
    model = classifier(world)
    model.optimizer.build(model.trainable_variables)
    if how == "pickle":
        return pickle.loads(pickle.dumps(model))
    model.save(path := str(world.folder / f"{world.rank}.{how}"))
    return keras.models.load_model(path)


@case(each=["keras", "h5", "pickle"], stops=r"hvd\.load_model.*hvd\.DistributedOptimizer\(model\.optimizer\)")
def fit_after_loading_without_horovod(world, how):
    fitted(reloaded(world, how), dataset(world, EVEN), callbacks=broadcast_callback(world) if how == "keras" else [])


@case(stops=r"hvd\.load_model")
def fit_after_loading_without_horovod_on_one_rank(world):
    model = reloaded(world, "keras") if world.rank == 0 else classifier(world)
    fitted(model, dataset(world, EVEN), callbacks=broadcast_callback(world))


@case(stops=r"hvd\.load_model")
def train_on_batch_after_loading_without_horovod(world):
    reloaded(world, "keras").train_on_batch(*batch(world, 0))


@case
def one_rank_trains_on_top_of_a_distributed_model(world):
    base = classifier(world)
    result = fitted(base, dataset(world, EVEN))
    if world.rank == 0:
        fitted(classifier(world, base, optimizer=sgd()), X, Y)
    return result


@case
def models_that_are_meant_to_differ_keep_their_batch_statistics(world):
    def mean_after_fit(callbacks):
        model = classifier(world, keras.layers.BatchNormalization(momentum=0.5), optimizer=sgd())
        fitted(model, dataset(world, EVEN), callbacks=callbacks)
        return model.get_weights()[2]

    with mock.patch.dict(os.environ, HOROVOD_CHECK_REPLICAS="0"):
        return mean_after_fit(ours(world, "MetricAverageCallback")) - mean_after_fit([])


@case
def wrapping_a_pickled_models_optimizer(world):
    model = reloaded(world, "pickle")
    model.optimizer = wrapped(world, model.optimizer)
    return fitted(model, dataset(world, EVEN))


@case(stops=r"not distributed.*hvd\.DistributedOptimizer")
def horovods_callbacks_with_a_plain_optimizer(world):
    fitted(classifier(world, optimizer=sgd()), dataset(world, EVEN), callbacks=broadcast_callback(world))


@case(stops="replicas differ at step 6")
def learning_rate_changed_on_one_rank_in_a_short_fit(world):
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch * world.rank))
    fitted(classifier(world), dataset(world, EVEN), epochs=2, callbacks=[schedule])
