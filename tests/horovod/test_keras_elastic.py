"""A real elastic job on Keras 3. test_keras.py checks the state's own methods."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.build

PROGRAM = Path(__file__).parent / "programs" / "keras_features" / "elastic_job.py"


def test_survivor_goes_back_to_the_last_commit_and_ends_as_one_process_would(horovod, only_loopback, tmp_path):
    hosts = ["-np", "2", "--min-np", "1", "-H", "localhost:1,127.0.0.1:1", "--network-interfaces", "lo"]
    patience = ["--start-timeout", "300", "--gloo-timeout-seconds", "300"]
    horovod.run(*only_loopback, "horovodrun", *hosts, *patience, "python", "-B", PROGRAM, cwd=tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["starts"] == [{"epoch": 0, "batch": 0, "ranks": 2}, {"epoch": 1, "batch": 2, "ranks": 1}]
    assert result["got"] == pytest.approx(result["want"], abs=1e-5)
