"""TensorFlow and Keras on two ranks against one process without Horovod, on Keras 3 and on Keras 2."""

from pathlib import Path

import pytest

from oracle.suite import Suite
from support.keras import choosing_keras

SUITE = Suite(Path(__file__).parent / "programs" / "keras_cases")
# The tape is TensorFlow's own, so its cases run once.
ON_KERAS_2 = [
    name for name, case in SUITE.cases.items() if case.module != "gradient_tape" and not name.startswith("keras3_")
]


def run(horovod, request, folder, keras):
    env = {**choosing_keras(horovod, keras), "HOROVOD_CHECK_REPLICAS": None}
    return SUITE.run(horovod, folder, SUITE.selected(request), env)


@pytest.fixture(scope="module")
def keras3(horovod, request, tmp_path_factory):
    return run(horovod, request, tmp_path_factory.mktemp("keras3"), 3)


@pytest.fixture(scope="module")
def keras2(horovod, request, tmp_path_factory):
    return run(horovod, request, tmp_path_factory.mktemp("keras2"), 2)


@pytest.mark.parametrize("case", [name for name in SUITE.names if not name.startswith("keras2_")])
def test_keras3(keras3, case):
    keras3.check(case)


@pytest.mark.parametrize("case", ON_KERAS_2)
def test_keras2(keras2, case):
    keras2.check(case)
