"""A small model, trained either by two ranks on half of each batch or by one process on all of it."""

import functools

import horovod.tensorflow.keras as hvd
import numpy as np
import tensorflow as tf

hvd.init()
assert hvd.size() == 2
RANK = hvd.rank()
keras = tf.keras
KERAS = 3 if hasattr(keras, "ops") else 2

random = np.random.default_rng(0)
X = random.normal(size=(32, 3)).astype("float32")
Y = random.normal(size=(32, 2)).astype("float32")
WORDS = random.integers(6, size=(32, 3))


def half(rows):
    return rows[RANK::2]


def network(*front, seed=0, kind=keras.Model):
    inputs = outputs = keras.Input((3,))
    for layer in (*front, keras.layers.Dense(4, activation="tanh"), keras.layers.Dense(2)):
        outputs = layer(outputs)
    return seeded(kind(inputs, outputs), seed)


def seeded(model, seed):
    random = np.random.default_rng(seed)
    for weight in model.trainable_weights:
        weight.assign(random.normal(scale=0.5, size=weight.shape).astype("float32"))
    return model


def embedding():
    return network(keras.layers.Embedding(6, 2), keras.layers.Flatten())


def sgd(**options):
    return keras.optimizers.SGD(0.1, momentum=0.9, **options)


def compiled(model, optimizer, **options):
    model.compile(optimizer, keras.losses.MeanSquaredError(), **options)
    return model


def fit(model, x=X, y=Y, batch=8, **options):
    model.fit(tf.data.Dataset.from_tensor_slices((x, y)).batch(batch), verbose=0, shuffle=False, **options)
    return model.get_weights()


def fit_halves(model, x=X, y=Y, **options):
    return fit(model, half(x), half(y), batch=4, **options)


def alone(optimizer, model=None, **options):
    """The reference: no Horovod, and eager because tracing takes longer than these few steps."""
    return fit(compiled(model or network(), optimizer, run_eagerly=True), **options)


@functools.cache
def with_sgd(**options):
    """The reference that most features share."""
    return alone(sgd(), **options)


def together(optimizer, model=None, **options):
    return fit_halves(compiled(model or network(), optimizer), **options)


def gradients(model, x, y, tape=lambda tape: tape):
    with tf.GradientTape() as recording:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
    return tape(recording).gradient(loss, model.trainable_variables)


def values(variables):
    return [variable.numpy() for variable in variables]


def message(action):
    try:
        action()
    except Exception as error:
        return str(error)
    return "no error"
