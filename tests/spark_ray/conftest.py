"""Spark and Ray run in a namespace with only loopback, and their workers can't see the driver's folder."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.commands import ROOT
from support.isolation import ONLY_LOOPBACK
from support.machine import write_program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def spark_and_ray(request, shared_install):
    if os.environ.get("HVDKIT_TEST_ACTIVATE"):
        return request.getfixturevalue("horovod")
    return shared_install("spark-ray", HERE / "stack.yml")


@pytest.fixture(scope="session")
def drive(spark_and_ray, tmp_path_factory):
    """Runs one of the drivers in project/, and returns what came of each of its cases."""

    def run(driver, *words):
        work = tmp_path_factory.mktemp(driver)
        project = shutil.copytree(HERE / "project", work / "project")
        shutil.copytree(ROOT / "checks" / "programs", project / "programs")
        hide = 'mount -t tmpfs none "$PROJECT" && exec python "$@"'
        blind = write_program(work / "bin" / "blind-python", f"exec unshare --mount sh -c '{hide}' sh \"$@\"")
        env = {"PROJECT": project, "BLIND_PYTHON": blind, "HOME": work, "TMPDIR": work, "OMP_NUM_THREADS": 1}
        done = spark_and_ray.run(
            *ONLY_LOOPBACK, "python", project / f"{driver}.py", *words, cwd=work, env=env, timeout=900
        )
        print(done.stdout, done.stderr)
        return json.loads((work / "seen.json").read_text())

    return run


@pytest.fixture(scope="session")
def spark(drive):
    return drive("on_spark", "usual")


@pytest.fixture(scope="session")
def rare_spark(drive):
    return drive("on_spark", "rare")
