"""Under an elastic horovodrun: rank 1 dies in the second epoch, and rank 0 finishes alone. Writes result.json."""

import json
import os
from pathlib import Path

from common import X, Y, compiled, fit, hvd, keras, network, sgd, with_sgd

EPOCHS = 3
model = compiled(network(seed=hvd.rank()), hvd.DistributedOptimizer(sgd()))
starts = []


def die(batch, logs):
    if hvd.rank() == 1 and (state.epoch, batch) == (1, 3):
        os._exit(1)


@hvd.elastic.run
def train(state):
    starts.append({"epoch": state.epoch, "batch": state.batch, "ranks": hvd.size()})
    mine = slice(hvd.rank(), None, hvd.size())
    callbacks = [
        keras.callbacks.LambdaCallback(on_train_batch_begin=die),
        hvd.elastic.CommitStateCallback(state, batches_per_commit=2),
        hvd.elastic.UpdateBatchStateCallback(state),
        hvd.elastic.UpdateEpochStateCallback(state),
    ]
    return fit(model, X[mine], Y[mine], batch=8 // hvd.size(), epochs=EPOCHS - state.epoch, callbacks=callbacks)


state = hvd.elastic.KerasState(model, epoch=0, batch=0)
got, want = ([float(x) for each in weights for x in each.flat] for weights in (train(state), with_sgd(epochs=EPOCHS)))
Path("result.json").write_text(json.dumps({"starts": starts, "got": got, "want": want}))
