"""Horovod's own examples for TensorFlow 2 and Keras, unchanged. HVDKIT_TEST_HOROVOD names a checkout of Horovod."""

import os
import re
from pathlib import Path

import pytest

from support.commands import hvdkit_json
from support.keras import choosing_keras

CHECKOUT = os.environ.get("HVDKIT_TEST_HOROVOD")
STAND_IN = Path(__file__).parent / "programs" / "with_stand_in_mnist.py"
ENV = {"TF_NUM_INTRAOP_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "1", "HOROVOD_CHECK_REPLICAS": "stop"}
SMALL = ["--no-cuda", "--model", "MobileNet", "--batch-size", 1, "--num-batches-per-iter", 1, "--num-iters", 2]
OPTIONS = {
    "mnist": [],
    "keras_mnist": [],
    "synthetic_benchmark": [*SMALL, "--num-warmup-batches", 1],
    "keras_synthetic_benchmark": SMALL,
}

pytestmark = pytest.mark.skipif(not CHECKOUT, reason="no package has Horovod's examples; set HVDKIT_TEST_HOROVOD")


@pytest.fixture
def example(horovod, tmp_path):
    def run(name, keras, **options):
        script = Path(CHECKOUT, "examples", "tensorflow2", f"tensorflow2_{name}.py")
        env = {**ENV, **choosing_keras(horovod, keras)}
        return horovod.ranks(
            2, "python", STAND_IN, script, *OPTIONS[name], env=env, cwd=tmp_path, timeout=1800, **options
        )

    return run


@pytest.mark.parametrize("name", ["mnist", "keras_mnist"])
def test_mnist_learns_on_keras_2(example, name):
    losses = [float(loss) for loss in re.findall(r"[Ll]oss: ([\d.e-]+)", example(name, 2).stdout)]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("name", ["synthetic_benchmark", "keras_synthetic_benchmark"])
def test_synthetic_benchmark_on_keras_2(example, name):
    assert re.search(r"Total img/sec on 2 CPU\(s\): [\d.]+", example(name, 2).stdout)


@pytest.mark.parametrize("name", OPTIONS)
def test_explain_says_what_keras_3_removed(example, name, tmp_path):
    done = example(name, 3, check=False)
    assert done.returncode != 0
    (tmp_path / "job.log").write_text(done.stdout + done.stderr)
    fix = hvdkit_json("explain", tmp_path / "job.log", check=False)["findings"][0]["fix"]
    assert "TF_USE_LEGACY_KERAS=1" in fix
    assert ("experimental_run_tf_function" if name.startswith("keras") else "opt.variables") in fix
