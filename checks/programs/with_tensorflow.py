"""The interface of framework.py, implemented for TensorFlow with either Keras 2 or Keras 3."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import horovod.tensorflow as hvd
import horovod.tensorflow.keras as hvd_keras
import tensorflow as tf


class Framework:
    hvd = hvd
    version: str = tf.__version__

    def use_gpu(self, index: int | None) -> None:
        gpus = tf.config.list_physical_devices("GPU")
        if index is not None and index >= len(gpus):
            raise RuntimeError(f"TensorFlow sees {len(gpus)} GPUs, and this rank needs number {index}")
        tf.config.set_visible_devices([] if index is None else [gpus[index]], "GPU")
        for gpu in gpus:  # or TensorFlow takes nearly all of the memory before NCCL has any
            tf.config.experimental.set_memory_growth(gpu, True)

    def on_gpu(self, tensor: Any) -> bool:
        return "GPU" in tensor.backing_device

    def tensor(self, values: list[Any]) -> Any:
        return tf.identity(tf.constant(values, tf.float32))  # a bare constant stays in host memory

    def cast(self, tensor: Any, datatype: str) -> Any:
        return tf.cast(tensor, datatype)

    def stacked(self, matrix: Any, copies: int) -> Any:
        return tf.tile(matrix, [copies, 1])

    def values(self, tensor: Any) -> Any:
        return tensor.numpy().astype(float).tolist()

    def ramp(self, length: int) -> Any:
        return tf.cast(tf.range(length) % 7, tf.float32)

    def equal(self, left: Any, right: Any) -> bool:
        return bool(tf.reduce_all(left == right))

    def fit(self, seed: int) -> tuple[list[float], list[float]]:
        tf.keras.utils.set_random_seed(seed)
        inputs = tf.random.normal((64, 4))
        layers = tf.keras.layers
        model = tf.keras.Sequential([tf.keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(1)])
        model.compile(hvd_keras.DistributedOptimizer(tf.keras.optimizers.SGD(0.05)), "mse")
        broadcast = hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0)
        targets = tf.reduce_sum(inputs, axis=1, keepdims=True)
        history = model.fit(inputs, targets, batch_size=16, epochs=5, callbacks=[broadcast], verbose=0)
        return history.history["loss"], [float(value) for array in model.get_weights() for value in array.flat]

    def trainer(self, model: str, batch: int) -> Trainer:
        return Trainer(model, batch)


class Trainer:
    def __init__(self, model: str, batch: int) -> None:
        applications = tf.keras.applications
        self.model = {"resnet50": applications.ResNet50, "vgg16": applications.VGG16}[model](weights=None)
        self.parameters = sum(int(tf.size(weight)) for weight in self.model.trainable_weights)
        self.optimizer = tf.keras.optimizers.SGD(0.001)
        self.images = tf.random.uniform((batch, 224, 224, 3))
        self.labels = tf.random.uniform((batch,), maxval=1000, dtype=tf.int64)

    def alone(self) -> Callable[[], object]:
        return self._step(lambda tape: tape)

    def together(self) -> Callable[[], object]:
        hvd.broadcast_variables(self.model.weights, root_rank=0)  # or the replica guard rightly objects
        return self._step(hvd.DistributedGradientTape)

    def _step(self, wrap: Callable[[Any], Any]) -> Callable[[], object]:
        def step(images: Any, labels: Any) -> Any:
            with tf.GradientTape() as tape:
                predictions = self.model(images, training=True)
                loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(labels, predictions))
            weights = self.model.trainable_weights
            self.optimizer.apply_gradients(list(zip(wrap(tape).gradient(loss, weights), weights)))
            return loss

        compiled = tf.function(step, autograph=False)
        return lambda: float(compiled(self.images, self.labels))
