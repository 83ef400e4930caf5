"""Each public member of Keras's Optimizer does the same wrapped as plain, or fails in the same way."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from oracle import case

from .common import KERAS, batch, gradients, keras, network, sgd, state, train, values, wrapped


def saved(optimizer):
    store = {}
    optimizer.save_own_variables(store)
    return store


def numbers(pairs):
    return values(gradient for gradient, _ in pairs)


# Each gets the optimizer, after one step, and `at`, with the model's variables and the next step's gradients and loss.
MEMBERS = {
    "add_optimizer_variables": lambda it, at: values(it.add_optimizer_variables(at.variables, "extra")),
    "add_variable": lambda it, at: it.add_variable((2,), initializer="ones").numpy(),
    "add_variable_from_reference": lambda it, at: it.add_variable_from_reference(at.variables[0], "extra").numpy(),
    "aggregate_gradients": lambda it, at: it.apply_gradients(it.aggregate_gradients(at.pairs)).numpy(),
    "apply": lambda it, at: [it.apply(at.gradients), it.apply(at.gradients, at.variables), it.apply([])],
    "apply-too_few": lambda it, at: it.apply(at.gradients[:1]),
    "apply_gradients": lambda it, at: it.apply_gradients(iter(at.pairs)).numpy(),
    "apply_gradients-none_at_all": lambda it, at: it.apply_gradients([(None, each) for each in at.variables]),
    "apply_gradients-some_variables": lambda it, at: it.apply_gradients(at.pairs[1:]).numpy(),
    "apply_gradients-reversed": lambda it, at: it.apply_gradients(at.pairs[::-1]).numpy(),
    "apply_gradients-arrays": lambda it, at: it.apply_gradients([(np.ones(2, "float32"), at.variables[1])]).numpy(),
    "apply_gradients-unknown_variable": lambda it, at: it.apply_gradients([(tf.constant(1.0), tf.Variable(0.0))]),
    "apply_gradients-name": lambda it, at: it.apply_gradients(at.pairs, name="step").numpy(),
    "apply_gradients-skip": lambda it, at: it.apply_gradients(at.pairs, skip_gradients_aggregation=True).numpy(),
    "assign": lambda it, at: it.assign(at.variables[1], tf.ones(2)),
    "assign_add": lambda it, at: it.assign_add(at.variables[1], tf.ones(2)),
    "assign_sub": lambda it, at: it.assign_sub(at.variables[1], tf.ones(2)),
    "build": lambda it, at: it.build(at.variables),
    "compute_gradients": lambda it, at: numbers(it.compute_gradients(at.loss, at.variables)),
    "exclude_from_weight_decay": lambda it, at: it.exclude_from_weight_decay(var_names=["bias"]),
    "finalize_variable_values": lambda it, at: it.finalize_variable_values(at.variables),
    "from_config": lambda it, at: it.from_config(it.get_config()).apply_gradients(at.pairs).numpy(),
    "get_config": lambda it, at: [it.get_config() | {"name": ""}, keras.optimizers.serialize(it)["class_name"]],
    "iterations": lambda it, at: it.iterations.assign_add(5).numpy(),
    "learning_rate": lambda it, at: [setattr(it, "learning_rate", 0.5), it.learning_rate.numpy()],
    "load_own_variables": lambda it, at: it.load_own_variables({key: 2 * each for key, each in saved(it).items()}),
    "lr": lambda it, at: [setattr(it, "lr", 0.5), it.learning_rate.numpy()],
    "minimize": lambda it, at: it.minimize(at.loss, at.variables),
    "save_own_variables": lambda it, at: saved(it),
    "scale_loss": lambda it, at: it.scale_loss(3.0),
    "set_weights": lambda it, at: it.set_weights([np.asarray(2 * each) for each in values(it.variables)]),
    "stateless_apply": lambda it, at: it.stateless_apply(it.variables, at.gradients, at.variables),
    "update_step": lambda it, at: it.update_step(tf.ones(2), at.variables[1], *[0.1] * (KERAS == 3)),
    "variables": lambda it, at: [len(it.variables), callable(it.variables)],
}


@case(each=MEMBERS)
def member(world, name):
    model, optimizer = network(), wrapped(world, sgd(name="mine", use_ema=True))
    train(world, model, optimizer, [0])
    (x, y), variables = batch(world, 1), model.trainable_variables
    at = SimpleNamespace(variables=variables, gradients=gradients(model, x, y))
    at.pairs = list(zip(at.gradients, variables, strict=True))
    at.loss = lambda: tf.reduce_mean(tf.square(model(x) - y))
    try:
        result = MEMBERS[name](optimizer, at)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        result = type(error).__name__  # each version of Keras lacks some of these
    if name == "compute_gradients":
        return result
    return [result, train(world, model, optimizer, [2])]


@case
def all_members_are_listed(world):
    members = {name for name in dir(keras.optimizers.Optimizer) if not name.startswith("_")}
    assert members <= MEMBERS.keys(), f"MEMBERS lacks {members - MEMBERS.keys()}"
    return isinstance(wrapped(world, sgd()), keras.optimizers.SGD)


COPIES = {"deepcopy": copy.deepcopy, "copy": copy.copy, "pickle": lambda each: pickle.loads(pickle.dumps(each))}


def copyable():
    """Keras 2 can copy only its legacy optimizers, as the others would get a copy of the distribution strategy."""
    return sgd() if KERAS == 3 else keras.optimizers.legacy.SGD(0.1, momentum=0.9)


@case(each=["deepcopy", "copy"])
def copied(world, how):
    return train(world, network(), COPIES[how](wrapped(world, copyable())), range(2))


@case
def keras3_pickled(world):
    return train(world, network(), COPIES["pickle"](wrapped(world, sgd())), range(2))


@case
def copy_after_training_leaves_the_original_alone(world):
    model, optimizer = network(), wrapped(world, copyable())
    train(world, model, optimizer, range(2))
    return [train(world, model, copy.deepcopy(optimizer), [2]), state(model, optimizer)]


@case
def keras3_copy_with_a_loss_scale(world):
    optimizer = wrapped(world, keras.mixed_precision.LossScaleOptimizer(sgd(), initial_scale=2.0))
    return train(world, network(), copy.deepcopy(optimizer), range(2))


@case
def keras3_copy_of_a_compiled_model(world):
    model = network()
    model.compile(wrapped(world, sgd()), "mse")
    model = copy.deepcopy(model)
    return train(world, model, model.optimizer, range(2))
