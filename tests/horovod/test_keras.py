"""Two ranks on half a batch each against one process on the whole batch, on Keras 3 and on Keras 2."""

import json
import re
from pathlib import Path

import pytest

from support.keras import choosing_keras

pytestmark = pytest.mark.build

PROGRAM = Path(__file__).parent / "programs" / "keras_features"
SOURCES = [path.read_text() for path in sorted(PROGRAM.glob("*_features.py"))]
FEATURES = [name for source in SOURCES for name in re.findall(r"^def ([a-z]\w+)", source, re.MULTILINE)]
ONE_CORE_EACH = {"TF_NUM_INTRAOP_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "1"}


def run_features(horovod, folder, keras):
    env = {**ONE_CORE_EACH, **choosing_keras(horovod, keras), "HOROVOD_STALL_SHUTDOWN_TIME_SECONDS": "90"}
    horovod.ranks(2, "python", "-B", PROGRAM, folder, env=env, timeout=600)
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


@pytest.fixture(scope="module")
def keras3(horovod, tmp_path_factory):
    return run_features(horovod, tmp_path_factory.mktemp("keras3"), 3)


@pytest.fixture(scope="module")
def keras2(horovod, tmp_path_factory):
    return run_features(horovod, tmp_path_factory.mktemp("keras2"), 2)


def check(ranks, keras, feature):
    for results in ranks:
        assert results["keras"] == keras
        result = results[feature]
        assert "error" not in result, result["error"]
        assert result["want"]
        if isinstance(result["want"], str):
            assert result["want"] in result["got"]
        else:
            assert result["got"] == pytest.approx(result["want"], abs=result["tolerance"])


@pytest.mark.parametrize("feature", [name for name in FEATURES if not name.startswith("keras2_")])
def test_keras3(keras3, feature):
    check(keras3, 3, feature)


@pytest.mark.parametrize("feature", [name for name in FEATURES if not name.startswith("keras3_")])
def test_keras2(keras2, feature):
    check(keras2, 2, feature)


def test_fit_keeps_xla_in_a_script_that_never_imports_horovod_keras(horovod):
    script = """
import horovod.tensorflow as hvd, tensorflow as tf
hvd.init()
class Counts(tf.keras.Model):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            tape.watch(data)
            total = tf.reduce_sum(data * data)
        return {"slope": hvd.DistributedGradientTape(tape).gradient(total, data)[0]}
model = Counts()
model.compile(jit_compile=True)
assert model.fit(tf.constant([1.0 + hvd.rank()]), verbose=0).history["slope"] == [3.0]
"""
    horovod.ranks(2, "python", "-c", script, env=ONE_CORE_EACH, timeout=300)


@pytest.mark.parametrize("keras", [3, 2])
def test_a_wrapper_that_was_put_on_fit_before_horovods_still_runs(horovod, keras):
    script = """
import functools, tensorflow as tf
fit, calls = tf.keras.Model.fit, []
tf.keras.Model.fit = functools.wraps(fit)(lambda *args, **options: (calls.append(1), fit(*args, **options))[1])
import horovod.keras as hvd
hvd.init()
model = tf.keras.Sequential([tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.SGD(0.5)), "mse")
model.fit(tf.ones((1, 1)), tf.constant([[1.0 + hvd.rank()]]), verbose=0)
assert (calls, model.get_weights()[0].item()) == ([1], 1.5), (calls, model.get_weights())
"""
    horovod.ranks(2, "python", "-c", script, env={**ONE_CORE_EACH, **choosing_keras(horovod, keras)}, timeout=300)
