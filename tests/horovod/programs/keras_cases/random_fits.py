"""Seeded random calls of `fit`, with uneven data, shuffled callbacks, resuming, float16, accumulation and XLA."""

import contextlib
import os
import random

from oracle import case

from .common import KERAS, broadcast_callback, keras, sgd, state, wrapped
from .shards import Crash, backup, classifier, dataset, ours, ranking_metrics


def uneven_plan(choose, steps):
    """One rank runs out early, or never has a batch."""
    short, its_steps = choose([0, 1]), choose(range(steps + 1))
    size = [[choose([1, 4]), 4] if step < its_steps else [0, choose([2, 4])] for step in range(steps)]
    return [sizes[::-1] if short else sizes for sizes in size]


class Fit:
    """All choices are made at the start, and alike in every process."""

    def __init__(self, world, seed):
        self.world, self.seed = world, seed
        choose = random.Random(seed).choice
        self.plan, self.validation = uneven_plan(choose, 4), uneven_plan(choose, 2)
        self.known_length = choose([False, True])
        # By the seed's bits, so that 16 seeds in a row have every combination, and the first has all four.
        self.half, self.accumulates, self.xla, self.resumes = (not seed >> bit & 1 for bit in range(4))
        self.by_keras = KERAS == 3 and choose([False, True])
        self.layout = choose(["own", "shared", "rank0"])
        self.averages, self.stopper = choose([False, True]), choose([(0,), (1,), (0, 1)])
        self.execution = choose([1, 1, 2])

    def optimizer(self):
        if not self.accumulates:
            return wrapped(self.world, sgd())
        if self.by_keras:
            return wrapped(self.world, sgd(gradient_accumulation_steps=2))
        if self.world.plain:
            return in_pairs(sgd())
        return wrapped(self.world, sgd(), backward_passes_per_step=2, average_aggregated_gradients=True)

    def callbacks(self):
        world, kinds = self.world, keras.callbacks
        stopping = kinds.EarlyStopping("val_loss", min_delta=9, patience=2)
        slots = [
            broadcast_callback(world),
            ours(world, "MetricAverageCallback") if self.averages else [],
            [kinds.ReduceLROnPlateau("loss", 0.5, patience=1, min_delta=9)],
            [stopping] if set(self.stopper) & set(world.ranks) else [],
            [kinds.CSVLogger(str(world.folder / "log.csv"), append=True)],
            [kinds.ModelCheckpoint(str(world.folder / "last.weights.h5"), save_weights_only=True)],
            [kinds.TerminateOnNaN()] if self.execution == 2 else [],
        ]
        random.Random(self.seed).shuffle(slots)
        # Last, or a backup would hold the learning rate of before or after the plateau, by the order.
        return [callback for slot in slots for callback in slot] + backup(world, self.layout)

    def run(self, seed, *extra):
        keras.mixed_precision.set_global_policy("mixed_float16" if self.half else "float32")
        try:
            options = {"metrics": ranking_metrics()[: 0 if self.half else 2], "steps_per_execution": self.execution}
            layer = keras.layers.Dense(3, activation="tanh")
            model = classifier(
                self.world, layer, seed=seed, optimizer=self.optimizer(), jit_compile=self.xla, **options
            )
        finally:
            keras.mixed_precision.set_global_policy("float32")
        data = dataset(self.world, self.plan, known_length=self.known_length)
        options = {"validation_data": dataset(self.world, self.validation, 32), "verbose": 0, "shuffle": False}
        history = model.fit(data, epochs=5, callbacks=[*self.callbacks(), *extra], **options).history
        rows = len((self.world.folder / "log.csv").read_text().splitlines())
        return {"weights": state(model)["weights"], "history": history, "rows": rows}


def in_pairs(optimizer):
    """backward_passes_per_step=2, by hand and eagerly."""
    name = "apply" if KERAS == 3 else "apply_gradients"
    apply, first = getattr(optimizer, name), []

    def every_other(gradients, *variables, **options):
        gradients, *variables = (gradients, *variables) if KERAS == 3 else zip(*gradients, strict=True)
        if not first:
            return first.extend(gradients)
        means = [(one + other) / 2 for one, other in zip(first, gradients, strict=True)]
        first.clear()
        return apply(means, *variables) if KERAS == 3 else apply(zip(means, *variables, strict=True), **options)

    vars(optimizer)[name] = every_other
    return optimizer


def random_fit(world, number, half):
    """HVDKIT_TEST_FIRST_SEED gives other seeds."""
    fit = Fit(world, 2 * (number + int(os.environ.get("HVDKIT_TEST_FIRST_SEED", 0))) + (not half))
    if fit.resumes:
        with contextlib.suppress(InterruptedError):
            fit.run(world.rank, Crash(epoch=1, batch=2))
    return fit.run(world.rank + 2 * fit.resumes)


@case(each=range(8), tolerance=1e-4, deadline=300)
def random_fit_in_float32(world, number):
    return random_fit(world, number, half=False)


@case(each=range(8), tolerance=1e-2, deadline=300)
def random_fit_in_mixed_precision(world, number):
    return random_fit(world, number, half=True)
