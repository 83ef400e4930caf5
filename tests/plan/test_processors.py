"""PyPI's wheels have other CUDAs on aarch64, or none. The machine's type is faked; scripts/matrix emulates one."""

import archspec.cpu
import pytest

from hvdkit.errors import InputError
from hvdkit.plan.stack_cuda import with_gpu_packages
from hvdkit.site.draft import draft_site
from hvdkit.site.model import Site
from hvdkit.spec.stack_file import load_stack
from support.machine import module_env, write_module
from support.published import resolved
from support.stacks import conda_file

GRACE_HOPPER = Site(cpu="neoverse_v2", cuda={"arch": [90]})


@pytest.fixture
def on_aarch64(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")


@pytest.mark.usefixtures("on_aarch64")
@pytest.mark.parametrize("stack", ["pytorch-cuda12", "tensorflow-cuda12"])
def test_a_stack_whose_wheels_have_no_cuda_is_refused_with_the_one_that_has(stack):
    with pytest.raises(InputError, match=r"no CUDA on aarch64.*pytorch-cuda13"):
        resolved(GRACE_HOPPER, stack=stack)
    assert resolved(GRACE_HOPPER, stack=stack, gpu="none").plan.gpu == "none"


@pytest.mark.parametrize(("machine", "cpu"), [("aarch64", "neoverse_v2"), ("x86_64", "zen4")])
def test_the_stack_for_cuda_13_is_planned_on_both(monkeypatch, machine, cpu):
    monkeypatch.setattr("platform.machine", lambda: machine)
    plan = resolved(Site(cpu=cpu), stack="pytorch-cuda13", cuda_arch=[90]).plan
    assert (plan.gpu, plan.cuda.version, plan.warnings) == ("nccl", "13.0", [])


@pytest.mark.usefixtures("on_aarch64")
@pytest.mark.parametrize(
    ("conda", "pip", "release"),
    [
        ("", "torch", "13"),
        ("", "--extra-index-url https://h.example/whl/cu126 | torch==2.6.0", "12"),
        ("tensorflow=2.19=*cuda*", "", "12"),
    ],
)
def test_other_ways_to_cuda_stay_open(tmp_path, conda, pip, release):
    stack = conda_file(tmp_path, conda, pip)
    assert [*resolved(GRACE_HOPPER, stack=str(stack), gpu="nccl").plan.environment.cuda.values()] == [release]
    assert with_gpu_packages(load_stack(stack), "nccl").pip_constraints == []


def test_nodes_of_another_processor_need_a_build_from_one_of_them(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    site = Site(partition={"cpu": {"cpu": "zen4"}, "gh": {"cpu": "neoverse_v2", "gpus_per_node": 4, "cuda_arch": 90}})
    with pytest.raises(InputError, match=r"gh.*aarch64"):
        resolved(site, stack="pytorch-cuda13")
    assert resolved(site, stack="pytorch").target.cpus == ["zen4"]


@pytest.mark.usefixtures("on_aarch64")
def test_detect_chooses_cuda_13(tmp_path, monkeypatch):
    for name in ("CUDA/12.6.0", "CUDA/13.0.0"):
        write_module(tmp_path, name)
    for name, value in module_env("lmod", tmp_path).items():
        monkeypatch.setenv(name, value or "")
    monkeypatch.setattr("archspec.cpu.host", lambda: archspec.cpu.TARGETS["neoverse_v2"])
    assert draft_site()[0]["cuda"]["modules"] == ["CUDA/13.0.0"]
