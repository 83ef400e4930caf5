"""TensorFlow's contenders, each a tf.function. The peer is MultiWorkerMirroredStrategy."""

import contextlib
import json
import os
from collections.abc import Callable

import horovod.tensorflow as hvd
import keras
import tensorflow as tf
from keras import layers
from workloads import CLASSES, CONVOLUTIONS, MLP, PERCEPTRONS, TRANSFORMER

Call = Callable[[], object]
strategy: tf.distribute.Strategy


def connect_peer(rank: int, hosts: list[str]) -> None:
    global strategy
    workers = [f"{host}:{29510 + index}" for index, host in enumerate(hosts)]
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": rank}})
    strategy = tf.distribute.MultiWorkerMirroredStrategy()


def transformer(batch: int, tokens: int, width: int, heads: int, hidden: int, depth: int) -> keras.Model:
    inputs = x = keras.Input((tokens, width), batch)
    for _ in range(depth):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(hidden, "relu")(x)))
    return keras.Model(inputs, layers.Dense(CLASSES)(layers.Flatten()(x)))


def convolutions(batch: int, pixels: int, stages: list[list[int]]) -> keras.Model:
    inputs = x = keras.Input((pixels, pixels, 3), batch)
    for stage in stages:
        for filters in stage:
            x = layers.Conv2D(filters, 3, padding="same", activation="relu")(x)
        x = layers.MaxPool2D()(x)
    return keras.Model(inputs, layers.Dense(CLASSES)(layers.Flatten()(x)))


def mlp(batch: int, widths: list[int]) -> keras.Model:
    inputs = x = keras.Input((widths[0],), batch)
    for width in widths[1:]:
        x = layers.Dense(width, "relu")(x)
    return keras.Model(inputs, layers.Dense(CLASSES)(x))


MODELS = {
    "transformer": lambda: transformer(**TRANSFORMER),
    "convolutions": lambda: convolutions(**CONVOLUTIONS),
    "mlp": lambda: mlp(**MLP),
    "narrow": lambda: mlp(32, PERCEPTRONS["narrow"]),
    "wide": lambda: mlp(32, PERCEPTRONS["wide"]),
    "keras-resnet": lambda: keras.applications.ResNet50(
        weights=None, input_tensor=keras.Input((64, 64, 3), 4), classifier_activation=None
    ),
}


def training_step(name: str, contender: str) -> Call:
    keras.utils.set_random_seed(0)
    with strategy.scope() if contender == "peer" else contextlib.nullcontext():
        model = MODELS[name]()
        optimizer = keras.optimizers.SGD(1e-5)
        optimizer.build(model.trainable_variables)

    def step(inputs: tf.Tensor, labels: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(inputs)))
        if contender == "horovod":
            tape = hvd.DistributedGradientTape(tape)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    batch = tf.random.normal(model.input_shape), tf.random.uniform(model.input_shape[:1], 0, CLASSES, tf.int32)
    graph = tf.function((lambda *batch: strategy.run(step, batch)) if contender == "peer" else step, autograph=False)
    return lambda: graph(*batch)


def training_steps(name: str) -> dict[str, Call]:
    return {contender: training_step(name, contender) for contender in ("horovod", "peer", "unconnected")}


def allreduces(length: int) -> dict[str, Call]:
    def peers_sum(values: tf.Tensor) -> tf.Tensor:
        on_the_replicas_device = tf.identity(values)
        return tf.distribute.get_replica_context().all_reduce("SUM", on_the_replicas_device)

    horovod = tf.function(lambda values: hvd.allreduce(values, op=hvd.Sum), autograph=False)
    peer = tf.function(lambda values: strategy.run(peers_sum, (values,)), autograph=False)
    ones = tf.ones(length)
    if not tf.reduce_all((result := peer(horovod(ones))) == 4):
        raise RuntimeError(f"Two sums of ones over two ranks gave {result}")
    return {"horovod": lambda: horovod(ones), "peer": lambda: peer(ones)}
