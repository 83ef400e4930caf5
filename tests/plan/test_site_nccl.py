"""The site's NCCL beside the one that a user's framework came with."""

import sys

import pytest

from support.commands import hvdkit_json, refusal, run
from support.machine import stand_in_cuda, stand_in_library

FILES = {
    "tensorflow": {
        "tensorflow-2.22.1.dist-info/METADATA": 'Requires-Dist: nvidia-nccl-cu12<3.0,>=2.30.7; extra == "and-cuda"\n',
        "tensorflow/python/platform/build_info.py": "[('cuda_version', '12.9'), ('is_cuda_build', True)]",
    },
    "pytorch": {
        "torch-2.10.0.dist-info/METADATA": 'Requires-Dist: nvidia-nccl-cu12==2.32.7; platform_system == "Linux"\n',
        "torch/version.py": "cuda: str = '12.9'",
    },
}


def nccl(prefix, version):
    stand_in_library(prefix / "lib/libnccl.so.2", f'char banner[] = "NCCL version {version}+cuda12.9";')
    (prefix / "include").mkdir()
    parts = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True)
    (prefix / "include/nccl.h").write_text("".join(f"#define NCCL_{name} {number}\n" for name, number in parts))
    return prefix


@pytest.fixture
def plan_words(tmp_path):
    def plan_words(framework, *more):
        run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
        (packages,) = tmp_path.glob("env/lib/*/site-packages")
        listed = {f"{name}.dist-info/METADATA": "" for name in ("nvidia_nccl_cu12-2.32.7", *more)}
        for name, text in (FILES[framework] | listed).items():
            (packages / name).parent.mkdir(parents=True, exist_ok=True)
            (packages / name).write_text(text)
        nccl(packages / "nvidia/nccl", "2.32.7")
        cuda = stand_in_cuda(tmp_path / "cuda", "12.9")
        return ["plan", "--python", tmp_path / "env", "--gpu", "nccl", "--cuda", cuda, "--cuda-arch", "90"]

    return plan_words


def test_the_bar_is_what_the_framework_asks_for_and_not_what_pip_took(plan_words, tmp_path):
    words = plan_words("tensorflow")
    assert hvdkit_json(*words, "--nccl", nccl(tmp_path / "new", "2.30.7"))["nccl"]["version"] == "2.30.7"
    assert "2.29.1 is older than the 2.30.7" in refusal(*words, "--nccl", nccl(tmp_path / "old", "2.29.1"))


@pytest.mark.parametrize(
    ("stack", "accepted", "refused"),
    [("tensorflow-cuda12", "2.30.7", "2.29.1"), ("pytorch-cuda12", "2.27.5", "2.26.2")],
)
def test_a_stack_refuses_too_old_an_nccl_before_any_download(tmp_path, stack, accepted, refused):
    words = ["plan", stack, "--cuda", stand_in_cuda(tmp_path / "cuda", "12.9"), "--cuda-arch", "90", "--nccl"]
    assert hvdkit_json(*words, nccl(tmp_path / "new", accepted))["nccl"]["version"] == accepted
    assert f"{refused} is older than the {accepted[:4]}" in refusal(*words, nccl(tmp_path / "old", refused))


def test_a_users_pytorch_keeps_its_own_nccl_because_nothing_can_make_it_load_another(plan_words, tmp_path):
    words, theirs = plan_words("pytorch"), nccl(tmp_path / "site", "2.33.1")
    assert "Leave out --nccl" in refusal(*words, "--nccl", theirs)
    (tmp_path / "site.toml").write_text(f'cuda.nccl = "{theirs}"')
    plan = hvdkit_json(*words, "--site", tmp_path / "site.toml")
    assert (plan["nccl"]["version"], plan["run_env"].get("LD_LIBRARY_PATH")) == ("2.32.7", None)
    assert any("in place of the site's" in warning for warning in plan["warnings"])


def test_a_users_pytorch_whose_nccl_is_a_link_to_the_sites_takes_that(plan_words, tmp_path):
    words, theirs = plan_words("pytorch"), nccl(tmp_path / "site", "2.33.1")
    (own,) = tmp_path.glob("env/lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2")
    own.unlink()
    own.symlink_to(theirs / "lib/libnccl.so.2")
    assert hvdkit_json(*words, "--nccl", theirs)["nccl"]["version"] == "2.33.1"


def test_a_users_python_with_ray_gets_gloo(plan_words):
    assert hvdkit_json(*plan_words("pytorch", "ray-2.50.0"))["environment"]["gloo"] is True
