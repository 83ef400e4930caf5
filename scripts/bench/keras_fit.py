"""What Horovod's `fit` costs beside Keras's own loop: mpirun -np 2 python scripts/bench/keras_fit.py

Both train a small MLP on equal shards with a distributed optimizer, and take turns. Prints one line of JSON.
"""

import json
import statistics
import time

import horovod.keras as hvd
import tensorflow as tf

ROUNDS, STEPS, BATCH, WIDTH = 9, 200, 32, 256
keras = tf.keras

hvd.init()
rows = tf.random.normal((STEPS * BATCH, WIDTH), seed=hvd.rank())
data = tf.data.Dataset.from_tensor_slices((rows, rows)).batch(BATCH).cache()
loops = {"horovod": keras.Model.fit, "keras": keras.Model.fit.__wrapped__}
models, step_ms = {}, {name: [] for name in loops}
for name in loops:
    keras.utils.set_random_seed(0)
    models[name] = keras.Sequential([keras.Input((WIDTH,)), *(keras.layers.Dense(WIDTH, "relu") for _ in range(4))])
    models[name].compile(hvd.DistributedOptimizer(keras.optimizers.SGD(0.01)), "mse")
for _ in range(1 + ROUNDS):  # the first traces
    for name, fit in loops.items():
        start = time.perf_counter()
        fit(models[name], data, verbose=0, shuffle=False)
        step_ms[name].append(1000 * (time.perf_counter() - start) / STEPS)

if hvd.rank() == 0:
    ratios = [ours / theirs for ours, theirs in zip(step_ms["horovod"][1:], step_ms["keras"][1:], strict=True)]
    medians = {f"{name}_step_ms": statistics.median(times[1:]) for name, times in step_ms.items()}
    print(json.dumps({**medians, "ratio_quartiles": statistics.quantiles(ratios)}))
