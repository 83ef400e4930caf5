"""What Horovod costs in Keras's training step: mpirun -np 2 --bind-to core python scripts/bench/keras_step.py

Models of one shape take turns. Prints a line of JSON for each size, with the time that Horovod adds to a step with and
without XLA, and the replica guard's share of a run: what the steps with a check take longer than the others.
"""

import inspect
import json
import statistics
import time
from collections.abc import Callable

import horovod.keras as hvd
import keras
import tensorflow as tf
from horovod.common.replica_guard import FIRST_CHECK, STEPS_PER_CHECK

BATCH, LAYERS, BLOCK = 32, 8, 20
STEPS_FOR_WIDTH = {256: 500, 1024: 100}


def timed_step(width: int, distributed: bool, xla: bool) -> Callable[[], float]:
    starts = [keras.initializers.HeNormal(seed) for seed in range(LAYERS)]
    layers = [keras.layers.Dense(width, "relu", kernel_initializer=start) for start in starts]
    model = keras.Sequential([keras.Input((width,)), *layers])
    optimizer = keras.optimizers.SGD(1e-4)
    model.compile(hvd.DistributedOptimizer(optimizer) if distributed else optimizer, "mse", jit_compile=xla)
    make = keras.Model.make_train_function
    (make if distributed else inspect.unwrap(make))(model)  # unconnected ranks get Keras's own
    batch = [(tf.random.normal((BATCH, width), seed=hvd.rank()),) * 2]

    def seconds() -> float:
        start = time.perf_counter()
        model.train_function(batch)["loss"].numpy()
        return time.perf_counter() - start

    return seconds


def measure(width: int, steps: int) -> dict[str, float]:
    models = {(ours, xla): timed_step(width, ours, xla) for ours in (False, True) for xla in (False, True)}
    seconds: dict[tuple[bool, bool], list[float]] = {kind: [] for kind in models}
    for _ in range(steps // BLOCK):
        for kind, step in models.items():
            hvd.allreduce(0.0)
            seconds[kind] += [step() for _ in range(BLOCK)]
    usual = {kind: statistics.median(times) for kind, times in seconds.items()}
    checked = [FIRST_CHECK, *range(STEPS_PER_CHECK, steps + 1, STEPS_PER_CHECK)]
    checks = sum(seconds[True, False][number - 1] - usual[True, False] for number in checked)
    return {
        "parameters": LAYERS * width * (width + 1),
        "step_ms": 1000 * usual[False, False],
        "added_ms": 1000 * (usual[True, False] - usual[False, False]),
        "xla_step_ms": 1000 * usual[False, True],
        "xla_added_ms": 1000 * (usual[True, True] - usual[False, True]),
        "guard_share": checks / (steps * usual[True, False]),
    }


hvd.init()
for width, steps in STEPS_FOR_WIDTH.items():
    result = measure(width, steps)
    if hvd.rank() == 0:
        print(json.dumps(result))
