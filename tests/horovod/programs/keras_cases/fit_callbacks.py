"""Keras's callbacks and Horovod's, on all ranks or on one, and in any order."""

import contextlib
from unittest import mock

import tensorflow as tf

from oracle import case

from .common import broadcast_callback, keras, network, sgd, state, values, wrapped
from .shards import EVEN, Crash, backup, classifier, dataset, fitted, ours, ranking_metrics

Lambda = keras.callbacks.LambdaCallback


@case(each=["listed_last", "left_out"])
def plateau_before_the_average(world, average):
    callbacks = [keras.callbacks.ReduceLROnPlateau("auc", 0.5, patience=1, min_delta=0.03, mode="max")]
    callbacks += ours(world, "MetricAverageCallback") if average == "listed_last" else []
    return fitted(classifier(world, metrics=ranking_metrics()), dataset(world, EVEN), epochs=5, callbacks=callbacks)


@case
def plateau_on_a_value_that_a_callback_logs(world):
    def log(epoch, logs):
        logs["own"] = sum([-3.0, 5.0][rank] for rank in world.ranks) / len(world.ranks) * epoch

    callbacks = [Lambda(on_epoch_end=log), keras.callbacks.ReduceLROnPlateau("own", 0.5, patience=1, mode="min")]
    callbacks += ours(world, "MetricAverageCallback")
    return fitted(classifier(world), dataset(world, EVEN), epochs=3, callbacks=callbacks)


@case(each=["all", "one_rank"])
def early_stopping_on(world, who):
    stopping = keras.callbacks.EarlyStopping("loss", mode="max", patience=1, restore_best_weights=True)
    callbacks = [stopping] if who == "all" or 1 in world.ranks else []
    return fitted(classifier(world), dataset(world, EVEN), epochs=5, callbacks=callbacks)


@case
def batch_callbacks_see_the_same_and_one_stops_all(world):
    model, seen = classifier(world), []

    def watch(batch, logs):
        seen.append([batch, logs["loss"]])
        model.stop_training = len(seen) == 5 and 1 in world.ranks

    callbacks = [Lambda(on_train_batch_end=watch)]
    return [fitted(model, dataset(world, EVEN), epochs=3, callbacks=callbacks), seen]


@case(each=["own", "shared", "rank0", "rank1"])
def backup_and_restore(world, layout):
    def run(seed, *callbacks):
        model = classifier(world, seed=seed, optimizer=wrapped(world, keras.optimizers.Adam(0.05)))
        return fitted(model, dataset(world, EVEN), epochs=3, callbacks=[*callbacks, *backup(world, layout)])

    with contextlib.suppress(InterruptedError):
        run(0, Crash(epoch=2, batch=1))
    return {**run(1 + world.rank, *broadcast_callback(world)), "left": [*map(str, world.folder.rglob("*.*"))]}


@case
def backup_of_a_rank_that_died_before_writing_it(world):
    """The ranks' own folders are an epoch apart."""

    def run(*callbacks, epochs=3):
        callbacks = [*callbacks, *backup(world, "own", delete_checkpoint=False)]
        return fitted(classifier(world), dataset(world, EVEN), epochs=epochs, callbacks=callbacks)

    run(epochs=1)
    mine = world.folder / f"backup{world.rank}"
    earlier = {path: path.read_bytes() for path in mine.rglob("*") if path.is_file()}
    run(epochs=2)
    for path, contents in earlier.items() if world.rank == 0 and not world.plain else ():
        path.write_bytes(contents)
    return run()


class CountsItsSaves(keras.callbacks.ModelCheckpoint):
    def on_epoch_end(self, epoch, logs=None):
        super().on_epoch_end(epoch, logs)
        self.saves = epoch + 1


@case(each=["one_host", "two_hosts"])
def files_have_one_writer(world, hosts):
    model, folder = classifier(world), world.folder
    own_class = CountsItsSaves(str(folder / "last.weights.h5"), save_weights_only=True)
    callbacks = [
        keras.callbacks.ModelCheckpoint(str(folder / "new" / "{epoch}.keras")),
        own_class,
        keras.callbacks.CSVLogger(str(folder / "all.csv"), append=True),
        keras.callbacks.CSVLogger(str(folder / f"rank{world.rank}.csv")),
    ]
    with mock.patch("socket.gethostname", return_value=f"node{world.rank * (hosts == 'two_hosts')}"):
        model.fit(dataset(world, EVEN), epochs=2, callbacks=callbacks, verbose=0, shuffle=False)
    last = network(seed=1)
    last.load_weights(own_class.filepath)
    return {
        "files": sorted(path.name for path in folder.rglob("*") if not path.name.startswith("rank")),
        "weights": [keras.models.load_model(str(folder / "new" / "2.keras")).get_weights(), last.get_weights()],
        "rows": [len((folder / name).read_text().splitlines()) for name in ("all.csv", f"rank{world.rank}.csv")],
        "saves": own_class.saves,
    }


class WritesAsTensorBoardDoes(keras.callbacks.TensorBoard):
    """Stands in for the part that needs the tensorboard package, which TensorFlow no longer brings."""

    def __init__(self, log_dir):
        keras.callbacks.Callback.__init__(self)
        self.log_dir = log_dir

    def set_model(self, model):
        tf.summary.create_file_writer(self.log_dir).close()


for _hook in [name for name in vars(keras.callbacks.Callback) if name.startswith(("on_", "_implements"))]:
    setattr(WritesAsTensorBoardDoes, _hook, getattr(keras.callbacks.Callback, _hook))


@case
def tensorboard_has_one_writer(world):
    fitted(classifier(world), dataset(world, EVEN), callbacks=[WritesAsTensorBoardDoes(str(world.folder / "logs"))])
    return {"files": len(list(world.folder.rglob("events*")))}


@case(each=["before_the_first_step", "by_the_elastic_state"])
def broadcast_spares_the_optimizers_local_variables(world, how):
    if world.plain:
        return {"kept": True, "moments": [0, 1], "sent": True}
    import horovod.keras as hvd

    model = network(keras.layers.Dense(3), seed=world.rank)
    optimizer = hvd.PartialDistributedOptimizer(sgd(learning_rate=0.0, momentum=1.0), local_layers=[model.layers[1]])
    model.compile(optimizer, "mse")
    optimizer.build(model.trainable_variables)
    optimizer.momentums[1].assign([float(world.rank)] * 3)
    own = values(model.layers[1].weights)[0]
    if how == "by_the_elastic_state":
        hvd.elastic.KerasState(model).sync()
    else:
        fitted(model, dataset(world, EVEN), callbacks=broadcast_callback(world))
    return {
        "kept": (values(model.layers[1].weights)[0] == own).all(),
        "moments": world.hvd.allgather_object(int(optimizer.momentums[1].numpy()[0])),
        "sent": (model.get_weights()[2] == network(keras.layers.Dense(3)).get_weights()[2]).all(),
    }


@case(each=["commit_first", "commit_last", "within_a_step"])
def elastic_reset_goes_on_within_the_epoch(world, order):
    passes = 2 if order == "within_a_step" else 1
    optimizer = wrapped(world, sgd(), backward_passes_per_step=passes, average_aggregated_gradients=True)
    model = classifier(world, optimizer=optimizer)
    if world.plain:
        fitted(model, dataset(world, [(4 * passes, 4 * passes)] * (4 // passes)), epochs=3)
        return state(model)
    from horovod.keras import elastic

    kept = elastic.KerasState(model, batch=0, epoch=0)
    kinds = [elastic.CommitStateCallback, elastic.UpdateBatchStateCallback, elastic.UpdateEpochStateCallback]
    callbacks = [kind(kept) for kind in (kinds[::-1] if order == "commit_last" else kinds)]
    data = dataset(world, [(4, 4)] * 4)
    with contextlib.suppress(InterruptedError):
        fitted(model, data, epochs=3, callbacks=[*callbacks, Crash(epoch=1, batch=3)])
    kept.restore()
    kept.sync()
    rest = {"epochs": 3, "initial_epoch": kept.epoch} if order == "commit_last" else {"epochs": 3 - kept.epoch}
    fitted(model, data, callbacks=callbacks, **rest)
    assert (kept.epoch, kept.batch) == (3, 0)
    return state(model)
