"""Every optimizer of Keras, and every argument of their base class, alone and with backward_passes_per_step."""

import tensorflow as tf

from oracle import case

from .common import X, Y, keras, network, sgd, state, train, without_counts, wrapped

schedules = keras.optimizers.schedules


class Falling(schedules.LearningRateSchedule):
    """Without get_config(), which Keras asks for only when it saves."""

    def __call__(self, step):
        return 0.1 / tf.cast(step + 1, "float32")


ARGUMENTS = {
    "name": lambda: {"name": "mine"},
    "schedule": lambda: {"learning_rate": schedules.ExponentialDecay(0.1, 1, 0.5)},
    "own_schedule": lambda: {"learning_rate": Falling()},
    "clipnorm": lambda: {"clipnorm": 0.1},
    "clipvalue": lambda: {"clipvalue": 0.1},
    "global_clipnorm": lambda: {"global_clipnorm": 0.1},
    "use_ema": lambda: {"use_ema": True, "ema_momentum": 0.9},
    "ema_overwrite_frequency": lambda: {"use_ema": True, "ema_momentum": 0.5, "ema_overwrite_frequency": 2},
}
KERAS3_ARGUMENTS = {
    "callable_rate": lambda: {"learning_rate": lambda: 0.05},
    "loss_scale_factor": lambda: {"loss_scale_factor": 4.0},
    "gradient_accumulation_steps": lambda: {"gradient_accumulation_steps": 2},
    "accumulation_with_ema": lambda: {"gradient_accumulation_steps": 2, "use_ema": True, "ema_momentum": 0.5},
}


def finalized(world, optimizer, steps, **options):
    model = network()
    train(world, model, optimizer, range(steps), **options)
    optimizer.finalize_variable_values(model.trainable_variables)
    return state(model, optimizer)


def with_two_passes(world, make_optimizer, traced=False):
    if world.plain:
        return without_counts(finalized(world, make_optimizer(), 4, size=16))
    optimizer = wrapped(world, make_optimizer(), backward_passes_per_step=2, average_aggregated_gradients=True)
    return without_counts(finalized(world, optimizer, 8, traced=traced))


@case
def every_optimizer(world):
    kinds = {name: kind for name, kind in sorted(vars(keras.optimizers).items()) if isinstance(kind, type)}
    containers = ("Optimizer", "LossScaleOptimizer", "MultiOptimizer", "OptimizerMap")
    model = network(keras.layers.Dense(3, name="hidden"))
    weights = model.get_weights()
    results = {}
    for name in sorted(kinds.keys() - set(containers)):
        model.set_weights(weights)
        results[name] = train(world, model, wrapped(world, kinds[name](learning_rate=0.05)), range(3))
    return results


@case
def keras2_every_legacy_optimizer(world):
    names = ["Adadelta", "Adagrad", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD"]
    kinds = {name: getattr(keras.optimizers.legacy, name) for name in names}
    return {name: train(world, network(), wrapped(world, kind(0.05)), range(3)) for name, kind in kinds.items()}


@case
def keras2_gradient_transformers(world):
    def doubled(pairs):
        return [(2 * gradient, variable) for gradient, variable in pairs]

    optimizer = keras.optimizers.legacy.SGD(0.05, gradient_transformers=[doubled])
    return train(world, network(), wrapped(world, optimizer), range(2))


@case(each=ARGUMENTS)
def argument(world, name):
    return finalized(world, wrapped(world, sgd(**ARGUMENTS[name]())), 4)


@case(each=KERAS3_ARGUMENTS)
def keras3_argument(world, name):
    return finalized(world, wrapped(world, sgd(**KERAS3_ARGUMENTS[name]())), 4)


@case(each=["clipnorm", "use_ema", "ema_overwrite_frequency"])
def backward_passes_with(world, name):
    return with_two_passes(world, lambda: sgd(**ARGUMENTS[name]()), traced=name == "use_ema")


@case(each=KERAS3_ARGUMENTS)
def keras3_backward_passes_with_adam_and(world, name):
    arguments = {"learning_rate": 0.05, **KERAS3_ARGUMENTS[name]()}
    return with_two_passes(world, lambda: keras.optimizers.Adam(**arguments), traced="ema" in name)


@case
def schedules_count_backward_passes(world):
    # The updates come in passes 1, 3, 5 and 7.
    rate = schedules.ExponentialDecay(0.09, 1, 0.81) if world.plain else schedules.ExponentialDecay(0.1, 1, 0.9)
    return with_two_passes(world, lambda: sgd(learning_rate=rate))


@case
def subclass_with_a_setting_that_its_config_lacks(world):
    class Damped(keras.optimizers.SGD):
        def __init__(self, damping=1.0, **arguments):
            super().__init__(**arguments)
            self.damping = damping

        def update_step(self, gradient, *rest):
            super().update_step(self.damping * gradient, *rest)

    return train(world, network(), wrapped(world, Damped(0.5, learning_rate=0.1)), range(2))


@case
def sum_through_horovod_tensorflow(world):
    optimizer = sgd(learning_rate=0.1 if world.plain else 0.05, weight_decay=None)
    options = {} if world.plain else {"op": world.hvd.Sum}
    return train(world, network(), wrapped(world, optimizer, **options), range(2))["weights"]


@case(each=["outside", "inside"])
def keras3_multi_optimizer(world, where):
    if not hasattr(keras.optimizers, "MultiOptimizer"):
        return "this version of Keras has none"
    first, second = sgd(), keras.optimizers.Adam(0.05)
    if where == "inside":
        first, second = wrapped(world, first), wrapped(world, second)
    optimizer = keras.optimizers.MultiOptimizer(keras.optimizers.OptimizerMap(first, {".*bias": second}))
    return train(world, network(), wrapped(world, optimizer) if where == "outside" else optimizer, range(3))


@case(each=[1, 2])
def keras2_fit_with_eager_execution_disabled(world, passes):
    with tf.Graph().as_default(), tf.compat.v1.Session().as_default():
        start = keras.initializers.Constant(0.5 + world.rank)
        model = keras.Sequential([keras.layers.Dense(2, input_shape=(3,), kernel_initializer=start)])
        options = {"backward_passes_per_step": passes, "average_aggregated_gradients": True}
        model.compile(wrapped(world, keras.optimizers.legacy.SGD(0.1, momentum=0.9), **options), "mse")
        if not world.plain:
            from horovod.keras import broadcast_global_variables

            broadcast_global_variables(0)
        model.fit(world.share(X), world.share(Y), 8 * passes if world.plain else 4, shuffle=False, verbose=0)
        return model.get_weights()
