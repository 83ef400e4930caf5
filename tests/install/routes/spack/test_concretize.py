"""The repository and its environments under a real Spack. Nothing is compiled, so empty folders do for the site's."""

import json
import re
import shutil
from pathlib import Path

import pytest

from hvdkit.resources import RECIPES
from support.machine import stand_in_mpi

pytestmark = pytest.mark.build


@pytest.fixture
def recipes(tmp_path):
    """A copy, as a site would edit it, with the examples' prefixes moved under `tmp_path`."""
    copy = shutil.copytree(RECIPES, tmp_path / "recipes")
    for path in copy.glob("environments/**/*.yaml"):
        path.write_text(re.sub(" /(sw|opt)/", f" {tmp_path}/", path.read_text()))
    return copy


@pytest.mark.parametrize(
    ("family", "prefix", "gpu"),
    [
        ("openmpi", "openmpi/5.0.5", "nccl"),
        ("intelmpi", "intel/oneapi/mpi/2021.14", "nccl"),
        ("mvapich2-gdr", "mvapich2/gdr/2.3.7", "mpi"),
    ],
)
def test_each_environment_arrives_at_the_plans_variables(spack, recipes, assert_as_planned, family, prefix, gpu):
    site, environment = recipes.parent, recipes / "environments" / family
    (site / prefix / "lib").mkdir(parents=True)
    nccl = site / "envs/tensorflow/lib64/python3.13/site-packages/nvidia/nccl/lib"
    nccl.mkdir(parents=True)
    (nccl / "libnccl.so.2").touch()
    spack("-e", environment, "concretize")
    solved = json.loads((environment / "spack.lock").read_text())["concrete_specs"].values()
    assert "bazel" not in {spec["name"] for spec in solved}
    found = json.loads(spack("-e", environment, "python", Path(__file__).with_name("show_variables.py")).stdout)
    facts = {"cuda": "/usr/local/cuda-12.9", "cuda_arch": [80], "cpu": "x86_64_v3", "frameworks": ["tensorflow"]}
    assert_as_planned(
        found["build"], found["run"], family=family, prefix=site / prefix, gpu=gpu, cxx=found["cxx"], **facts
    )


def test_cuda_13_takes_nccls_wheel_for_cuda_13(spack, recipes):
    for path in recipes.glob("environments/**/*.yaml"):
        path.write_text(path.read_text().replace("cuda@12.9", "cuda@13.0").replace("-cu12", "-cu13"))
    spack("-e", recipes / "environments/openmpi", "concretize")
    solved = json.loads((recipes / "environments/openmpi/spack.lock").read_text())["concrete_specs"].values()
    assert [spec["name"] for spec in solved if "nccl" in spec["name"]] == ["py-nvidia-nccl-cu13"]


def test_the_frameworks_can_be_built_from_source(spack, recipes):
    path = recipes / "environments/openmpi/spack.yaml"
    text = path.read_text().replace("- ../frameworks.yaml", "")
    path.write_text(text.replace("gpu_operations=nccl", "nccl_from=nccl controllers=mpi,gloo"))
    spack("-e", path.parent, "concretize")
    solved = json.loads(path.with_name("spack.lock").read_text())["concrete_specs"].values()
    assert {"bazel", "py-tensorflow", "py-keras", "nccl"} <= {spec["name"] for spec in solved if "external" not in spec}


def test_gpudirect_with_an_mpi_that_cannot_do_it_is_refused_with_the_way_out(spack, recipes):
    path = recipes / "environments/intelmpi/spack.yaml"
    path.write_text(path.read_text().replace("gpu_operations=nccl", "gpu_operations=mpi"))
    done = spack("-e", path.parent, "concretize", check=False)
    assert done.returncode != 0
    assert "would crash on the first GPU tensor; use gpu_operations=nccl" in " ".join(done.stderr.split())


def test_the_repository_is_added_and_finds_mvapich2_gdr_but_not_plain_mvapich2(spack, recipes, tmp_path):
    environment = tmp_path / "environment"
    spack("env", "create", "--without-view", "--dir", environment)
    spack("-e", environment, "repo", "add", recipes / "spack_repo/hvdkit")
    for name in ("MVAPICH2-GDR", "MVAPICH2"):
        stand_in_mpi(tmp_path / name, "MVAPICH2 Version", mpiname=f"{name} 2.3.7")
    paths = ["--path", tmp_path / "MVAPICH2-GDR", "--path", tmp_path / "MVAPICH2"]
    spack("-e", environment, "external", "find", "--not-buildable", *paths, "mvapich2-gdr")
    text = (environment / "spack.yaml").read_text()
    assert text.count("mvapich2-gdr@2.3.7") == 1
    assert f"prefix: {tmp_path}/MVAPICH2-GDR\n" in text
    spack(
        "-e",
        environment,
        "audit",
        "packages",
        "py-horovod",
        "mvapich2-gdr",
        "py-nvidia-nccl-cu12",
        "py-nvidia-nccl-cu13",
    )
