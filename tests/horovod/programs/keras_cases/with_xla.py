"""Steps that XLA compiles between their collectives. One process runs them without XLA."""

import numpy as np
import tensorflow as tf

from oracle import case

from .common import (
    KERAS,
    WORDS,
    Heads,
    X,
    Y,
    batch,
    broadcast_callback,
    keras,
    network,
    seeded,
    sgd,
    state,
    tasks_and_batches,
    wrapped,
    wrapped_tape,
)

UPDATES = {"AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"}


def fit(world, model, optimizer, x=X, rows=20, callbacks=(), **options):
    """The last batch is short, so the step is traced twice."""
    model.compile(optimizer, "mse", jit_compile=not world.plain, **options)
    size = 8 if world.plain else 4
    model.fit(
        world.share(x[:rows]), world.share(Y[:rows]), batch_size=size, shuffle=False, verbose=0, callbacks=[*callbacks]
    )
    assert bool(model.jit_compile) != world.plain
    return state(model)


def compiled_operations(function):
    """The types of all operations in the functions that XLA must compile."""
    library = function.graph.as_graph_def().library.function
    return [{node.op for node in each.node_def} for each in library if each.attr["_XlaMustCompile"].b]


@case(each=[1, 2])
def fit_with_xla(world, steps_per_execution):
    model = network(keras.layers.Dense(4, "tanh"))
    optimizer = wrapped(world, keras.optimizers.Adam(0.01, global_clipnorm=0.5))
    return fit(world, model, optimizer, steps_per_execution=steps_per_execution)


@case(each=[1, 2])
def fit_compiles_both_passes_and_the_update(world, passes):
    if world.plain:
        return [True, True, False]
    model = network(keras.layers.Dense(4, "tanh"))
    fit(world, model, wrapped(world, keras.optimizers.Adam(), backward_passes_per_step=passes), rows=16)
    batches = [(X[:4], Y[:4])]
    if KERAS == 2:
        batches = iter(tf.data.Dataset.from_tensors(batches[0]))
    pieces = compiled_operations(tf.function(lambda: model.train_function(batches)).get_concrete_function())
    return [
        any({"Tanh", "TanhGrad"} <= each for each in pieces),
        any("Sqrt" in each and bool(each & UPDATES) for each in pieces),
        any(kind.startswith("Horovod") for each in pieces for kind in each),
    ]


@case
def fit_with_xla_and_backward_passes(world):
    model = network()
    if not world.plain:
        return fit(
            world, model, wrapped(world, sgd(), backward_passes_per_step=2, average_aggregated_gradients=True), rows=32
        )
    model.compile(sgd(), "mse")
    model.fit(X[:32], Y[:32], batch_size=16, shuffle=False, verbose=0)
    return state(model)


@case
def fit_with_xla_and_a_loss_scale(world):
    return fit(world, network(), wrapped(world, keras.mixed_precision.LossScaleOptimizer(sgd(), initial_scale=4.0)))


@case
def fit_with_xla_an_embedding_and_a_loop(world):
    model = network(keras.layers.Embedding(6, 2), keras.layers.SimpleRNN(2))
    return fit(world, model, wrapped(world, sgd(momentum=0.0)), x=WORDS, rows=16)


@case(tolerance=1e-4)
def fit_with_xla_and_collectives_in_a_layer(world):
    layer = keras.layers.BatchNormalization() if world.plain else world.hvd.SyncBatchNormalization()
    model = network(keras.layers.Dense(4), layer)
    return fit(world, model, wrapped(world, sgd()), rows=16)


@case(each=["plain", "traced"])
def custom_step_with_xla_and_two_optimizers(world, kind):
    """The second pass uses the weights that the first update left, as in a GAN."""

    def train_step(self, data):
        x, y = data
        for part, optimizer in (self.first, self.optimizer), (self.second, self.other):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(self(x) - y))
            optimizer.apply_gradients(zip(tape.gradient(loss, part.weights), part.weights, strict=True))
        return {"loss": loss}

    class Pair(keras.Model):
        def __init__(self):
            super().__init__()
            self.first, self.second = keras.layers.Dense(4, "tanh"), keras.layers.Dense(2)

        def call(self, x):
            return self.second(self.first(x))

    Pair.train_step = tf.function(train_step) if kind == "traced" else train_step
    model = Pair()
    model(X)
    seeded(model).other = wrapped(world, sgd())
    fit(world, model, wrapped(world, sgd()), rows=16)
    return [state(model.first), state(model.second)]


@case
def custom_steps_with_xla_a_tape_and_a_collective(world):
    """The optimizer is a plain one."""

    class Own(keras.Sequential):
        def error(self, data):
            return tf.reduce_mean(tf.square(self(data[0]) - data[1]))

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = self.error(data)
            gradients = wrapped_tape(world, tape).gradient(loss, self.weights)
            self.optimizer.apply_gradients(zip(gradients, self.weights, strict=True))
            return {"error": loss}

        def test_step(self, data):
            return {"error": self.error(data) if world.plain else world.hvd.allreduce(self.error(data))}

    model = seeded(Own([keras.Input((3,)), keras.layers.Dense(2)]))
    trained = fit(world, model, sgd(), rows=16, callbacks=broadcast_callback(world))
    return [trained, model.test_on_batch(*batch(world, 0), return_dict=True)["error"], model.predict(X[:2], verbose=0)]


@case
def own_loop_with_xla_and_a_tape(world):
    model, optimizer = network(), sgd()

    def step(x, y):
        with tf.GradientTape() as tape:
            errors = tf.square(model(x) - y)
            loss = tf.reduce_mean(tf.cond(tf.reduce_max(errors) >= 0, lambda: errors * errors, lambda: errors)) / 20
        gradients = wrapped_tape(world, tape).gradient(loss, model.weights)
        optimizer.apply_gradients(zip(gradients, model.weights, strict=True))
        return {"loss": loss if world.plain else world.hvd.allreduce(loss), "nothing": None}

    step = step if world.plain else world.hvd.xla_function(step)
    return [np.array([step(*batch(world, number))["loss"] for number in range(3)]), state(model, optimizer)]


@case(each=["ABTU_", "A_t", "A_A"], tolerance=1e-4)
def different_heads_with_xla(world, heads):
    model, optimizer = Heads(), wrapped(world, keras.optimizers.AdamW(0.1, weight_decay=0.1))

    def step(tasks, batches):
        optimizer.apply_gradients(zip(model.gradients(tasks, batches), model.weights, strict=True))

    step = step if world.plain else world.hvd.xla_function(step)
    for number in range(3):
        step(*tasks_and_batches(world, number, heads.split("_")))
    return state(model, optimizer)


@case(stops="replicas differ at step 2")
def guard_with_xla(world):
    fit(world, network(seed=world.rank), wrapped(world, sgd()), rows=16)
