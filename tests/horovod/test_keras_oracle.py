"""TensorFlow and Keras on two ranks against one process without Horovod, on Keras 3 and on Keras 2."""

from pathlib import Path

import pytest
from uv import find_uv_bin

from oracle.suite import Suite
from support.keras import choosing_keras

SUITE = Suite(Path(__file__).parent / "programs" / "keras_cases")
# The tape is TensorFlow's own, so its cases run once.
ON_KERAS_2 = [
    name for name, case in SUITE.cases.items() if case.module != "gradient_tape" and not name.startswith("keras3_")
]
# Before 3.7, Keras's `fit` was built from other private parts.
ON_EARLY_KERAS_3 = [
    *(f"uneven_data_from-{source}" for source in ("unknown_length", "sequence", "steps_per_epoch", "validation_split")),
    *("kerass_synchronized_batch_normalization-uneven", "fit_with_xla-2"),
]


def run(horovod, request, folder, keras, **variables):
    env = {**choosing_keras(horovod, keras), "HOROVOD_CHECK_REPLICAS": None, **variables}
    return SUITE.run(horovod, folder, SUITE.selected(request), env)


@pytest.fixture(scope="module")
def keras3(horovod, request, tmp_path_factory):
    return run(horovod, request, tmp_path_factory.mktemp("keras3"), 3)


@pytest.fixture(scope="module")
def keras2(horovod, request, tmp_path_factory):
    return run(horovod, request, tmp_path_factory.mktemp("keras2"), 2)


@pytest.fixture(scope="module")
def early_keras3(horovod, request, tmp_path_factory):
    packages = tmp_path_factory.mktemp("packages")
    horovod.run(find_uv_bin(), "pip", "install", "--python=python", "--no-deps", "--target", packages, "keras==3.5.0")
    return run(horovod, request, tmp_path_factory.mktemp("early_keras3"), 3, PYTHONPATH=packages)


@pytest.mark.parametrize("case", [name for name in SUITE.names if not name.startswith("keras2_")])
def test_keras3(keras3, case):
    keras3.check(case)


@pytest.mark.parametrize("case", ON_KERAS_2)
def test_keras2(keras2, case):
    keras2.check(case)


@pytest.mark.matrix
@pytest.mark.parametrize("case", ON_EARLY_KERAS_3)
def test_early_keras3(early_keras3, case):
    early_keras3.check(case)
