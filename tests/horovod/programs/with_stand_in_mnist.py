"""python with_stand_in_mnist.py SCRIPT [OPTION...] runs the script with small made-up digits in place of MNIST.

The examples fix their numbers of steps, which would take hours on CPUs, so training is also cut short.
"""

import runpy
import sys

import horovod.keras  # noqa: F401  (first, so that the examples run Horovod's `fit`)
import numpy as np
import tensorflow as tf

SIDE, MOST_STEPS, MOST_EPOCHS = 10, 120, 4
fit, take = tf.keras.Model.fit, tf.data.Dataset.take


def load_data(path=None):
    """Noise with a bright row, whose height is the label."""
    labels = np.arange(1000) % 10
    images = np.random.default_rng(0).integers(50, size=(len(labels), SIDE, SIDE))
    images[np.arange(len(labels)), labels] += 200
    return [(images.astype("uint8"), labels.astype("uint8"))] * 2


def short_fit(model, *arguments, epochs, steps_per_epoch, **options):
    steps = min(steps_per_epoch, MOST_STEPS // MOST_EPOCHS)
    return fit(model, *arguments, epochs=min(epochs, MOST_EPOCHS), steps_per_epoch=steps, **options)


tf.keras.datasets.mnist.load_data = load_data
tf.keras.Model.fit = short_fit
tf.data.Dataset.take = lambda dataset, count, name=None: take(dataset, min(count, MOST_STEPS), name)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
