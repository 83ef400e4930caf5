"""Ranks that use different heads, so that a gradient is None on one rank and dense or sparse on the other."""

import tensorflow as tf

from oracle import case

from .common import Heads, dense, keras, sgd, state, tasks_and_batches, without_counts, wrapped, wrapped_tape

# For each step, the heads of rank 0 and of rank 1. Nobody uses U, and A must not decay while nobody uses it.
STEPS = [("A", "B"), ("A", "A"), ("t", "B"), ("t", "t"), ("t", "B"), ("A", "B")]
MODES = {"eager": lambda function: function, "traced": tf.function}


def train(world, model, optimizer, mode, steps=STEPS, keep=lambda pair: True):
    @MODES[mode]
    def train_step(tasks, batches):
        pairs = zip(model.gradients(tasks, batches), model.weights, strict=True)
        optimizer.apply_gradients([pair for pair in pairs if keep(pair)])

    optimizer.build(model.weights)
    for step, tasks in enumerate(steps):
        train_step(*tasks_and_batches(world, step, tasks))
    return state(model, optimizer)


@case(each=MODES)
def different_heads(world, mode):
    return train(world, Heads(), wrapped(world, sgd()), mode)


@case(each=MODES)
def different_heads_without_the_pairs_that_have_none(world, mode):
    return train(world, Heads(), wrapped(world, sgd()), mode, STEPS[:2], keep=lambda pair: pair[0] is not None)


@case(each=MODES)
def different_heads_in_groups(world, mode):
    model = Heads()
    groups = 2 if mode == "eager" else [model.weights[:2], model.weights[2:4]]
    return train(world, model, wrapped(world, sgd(), groups=groups), mode, STEPS[:3])


@case(each=MODES)
def sparse_on_one_rank_and_dense_on_the_other(world, mode):
    return train(world, Heads(), wrapped(world, sgd()), mode, [("t", "T")] * 2)


@case
def one_rank_has_every_gradient(world):
    """That rank updates in its own graph, and the other must round as it does."""
    optimizer = wrapped(world, keras.optimizers.AdamW(0.1, weight_decay=0.1, global_clipnorm=0.1))
    return train(world, Heads(), optimizer, "traced", [("ABTU", "")] * 3)


@case
def different_heads_under_a_loss_scale(world):
    optimizer = wrapped(world, keras.mixed_precision.LossScaleOptimizer(sgd(), initial_scale=2.0))
    return train(world, Heads(), optimizer, "traced", [("A", "B")] * 2)


@case(each=MODES)
def heads_that_only_an_earlier_pass_used(world, mode):
    model = Heads()
    optimizer = wrapped(world, sgd(), backward_passes_per_step=2, average_aggregated_gradients=True)
    passes = [("A", ""), ("", ""), ("", ""), ("", ""), ("", "B"), ("A", "")]
    if not world.plain:
        return without_counts(train(world, model, optimizer, mode, passes))
    for first in (0, 2, 4):
        (tasks, batches), (more_tasks, more) = (tasks_and_batches(world, at, passes[at]) for at in (first, first + 1))
        optimizer.apply_gradients(zip(model.gradients(tasks + more_tasks, batches + more), model.weights, strict=True))
    return without_counts(state(model, optimizer))


def tape_gradients(world, model, step, tasks):
    return model.gradients(*tasks_and_batches(world, step, tasks), lambda tape: wrapped_tape(world, tape))


@case
def eager_tape_with_different_heads(world):
    model = Heads()
    return [dense(tape_gradients(world, model, step, tasks)) for step, tasks in enumerate(STEPS[:4])]


@case
def traced_tape_with_heads_that_nobody_uses(world):
    model = Heads()
    step = tf.function(lambda: tape_gradients(world, model, 0, ("At", "At")))
    return [dense(step()) for _ in range(2)]


@case(each=["B", "ABTU"], stops="gradient of '[A-Z].*' is None on some ranks only.*unconnected_gradients='zero'")
def traced_tape_refuses_different_heads(world, other_heads):
    model = Heads()
    tf.function(lambda: tape_gradients(world, model, 0, ("A", other_heads)))()


@case
def traced_tape_with_different_heads_as_the_error_advises(world):
    model = Heads()

    @tf.function
    def step(tasks, batches):
        with tf.GradientTape() as tape:
            loss = model.mean_loss(tasks, batches)
        return wrapped_tape(world, tape).gradient(loss, model.weights, unconnected_gradients="zero")

    return dense(step(*tasks_and_batches(world, 0, ("A", "t"))))


@case
def keras2_legacy_optimizer_with_different_heads(world):
    model, optimizer = Heads(), wrapped(world, keras.optimizers.legacy.SGD(0.1, momentum=0.9))

    @tf.function
    def step(tasks, batches):
        optimizer.apply_gradients(zip(model.gradients(tasks, batches), model.weights, strict=True))

    for number in range(2):
        step(*tasks_and_batches(world, number, ("A", "B")))
    return state(model)
