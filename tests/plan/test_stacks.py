"""What is planned for a user's file: a GPU build or a CPU build, a warning, or a refusal."""

from pathlib import Path

import pytest

from hvdkit.errors import InputError
from hvdkit.plan.environment import expected_environment
from hvdkit.plan.stack_checks import check_stack
from hvdkit.plan.stack_cuda import with_gpu_packages
from hvdkit.spec.stack_file import load_stack
from support.commands import hvdkit_json, refusal
from support.stacks import conda_file, project

WHEELS = "https://h.example/whl"


def cuda_of(path, gpu=None):
    return expected_environment(load_stack(path), Path("/env"), None, gpu).cuda


@pytest.mark.parametrize(
    ("conda", "pip", "release"),
    [
        ("pytorch=2.4 | cudatoolkit=11.8", "", "11"),
        ("pytorch | cuda-version>=12.4", "", "12"),
        ("pytorch | cuda-version 13.*", "", "13"),
        ("pytorch | nvidia/label/cuda-11.8.0::cuda-runtime", "", "11"),
        ("pytorch-gpu", "", "12"),
        ("pytorch=2.5 | pytorch-cuda", "", "12"),
        ("pytorch=2.5 | pytorch-cuda=11.8", "", "11"),
        ("pytorch=2.5.1 | pytorch-mutex=1.0=cuda", "", "12"),
        ("pytorch=2.5 | cudnn | nccl | nvcc_linux-64=12.4", "", "12"),
        ("pytorch=2.4.1=py3.11_cuda11.8_cudnn9.1.0_0", "", "11"),
        ("tensorflow=2.19=cuda129py312*", "", "12"),
        ("cuda-toolkit=12.4", "torch==2.6.*", "12"),
        ("", "torch==2.6.0+cu118", "11"),
        ("", f"--extra-index-url {WHEELS}/cu124 | torch==2.6.0", "12"),
        ("", f"{WHEELS}/torch-2.6.0%2Bcu118-cp312-cp312-linux_x86_64.whl", "11"),
        ("", "torch==2.11.0 | nvidia-nccl-cu13", "13"),
        ("", "tensorflow[and-cuda]", "12"),
        ("", "tensorflow | cupy-cuda12x", "12"),
        ("", "horovod[tensorflow-gpu]", "12"),
        ("pytorch | faiss-gpu", "", "12"),
        ("", f"-f {WHEELS}/torch-2.6.0%2Bcu124.html | torch==2.6.0", "12"),
    ],
)
def test_the_ways_in_which_a_stack_asks_for_cuda(tmp_path, conda, pip, release):
    assert [*cuda_of(conda_file(tmp_path, conda, pip)).values()] == [release]


@pytest.mark.parametrize(
    ("conda", "pip"),
    [
        ("pytorch", ""),
        ("pytorch=2.8=cpu_mkl* | nccl", ""),
        ("pytorch | cpuonly | cudatoolkit=11.8", ""),
        ("pytorch | pytorch-mutex=1.0=cpu", ""),
        ("pytorch | rocm-smi | gputil | barracuda", ""),
        ("", "tensorflow | nvidia-ml-py | gpustat"),
        ("", "tensorflow-cpu | nvidia-nccl-cu12"),
        ("", f"--index-url {WHEELS}/cpu | torch"),
        ("", "--index-url https://cu12.example/simple | torch"),
        ("", "torch | git+https://h.example/lab/cuda-notes"),
        ("", "torch | nvidia-nccl-cu12 ; sys_platform == 'win32'"),
    ],
)
def test_a_cpu_stack_stays_a_cpu_build(tmp_path, conda, pip):
    path = conda_file(tmp_path, conda, pip)
    assert cuda_of(path) == {}
    assert with_gpu_packages(load_stack(path), None) == load_stack(path)


@pytest.mark.parametrize(
    ("conda", "pip", "added"),
    [
        ("pytorch=2.5 | cudnn", "", ["pytorch=*=*cuda*", "cuda-version=12", "nccl"]),
        ("cuda-version=12", "tensorflow==2.18.*", ["tensorflow[and-cuda]"]),
        ("cudnn", "tensorflow==2.18.*", ["nvidia-nccl-cu12"]),
        ("cuda-version=12", "torch", ["torch<2.11"]),
        ("", "tensorflow[and-cuda]", []),
    ],
)
def test_a_gpu_stack_gets_the_packages_that_it_lacks(tmp_path, conda, pip, added):
    before = load_stack(conda_file(tmp_path, conda, pip))
    after = with_gpu_packages(before, "nccl")
    assert [*after.conda[len(before.conda) :], *after.pip[len(before.pip) :], *after.pip_constraints] == added


def test_horovods_variable_asks_for_a_gpu_build_and_isnt_set_by_the_module(tmp_path):
    path = conda_file(tmp_path, pip="tensorflow==2.18.*", variables={"HOROVOD_GPU_OPERATIONS": "NCCL"})
    plan = hvdkit_json("plan", path, "--cuda-arch", "80")
    assert (plan["gpu"], plan["warnings"]) == ("nccl", [])
    assert "HOROVOD_GPU_OPERATIONS" not in plan["run_env"]


def test_the_option_is_wish_enough_for_pypis_pytorch(tmp_path):
    assert cuda_of(conda_file(tmp_path, pip="torch==2.6.0"), "nccl") == {"pytorch": "12"}


def test_cuda_11_needs_the_sites_toolkit(tmp_path):
    path = conda_file(tmp_path, "pytorch=2.4 | cudatoolkit=11.8")
    assert "CUDA 11. Name the site's with --cuda" in refusal("plan", path, "--cuda-arch", "80")


@pytest.mark.parametrize(
    ("conda", "pip", "cause"),
    [
        ("", "tensorflow-rocm==2.16.2", "ROCm isn't supported"),
        ("", "torch==2.5.1+rocm6.2", "ROCm isn't supported"),
        ("", f"-i {WHEELS}/rocm6.2 | torch", "ROCm isn't supported"),
        ("", "tensorflow~=2.12.0", "TensorFlow ~=2.12.0 is too old: use 2.15 or later"),
        ("python>=3.8,<3.10 | pytorch<2", "", "too old: use 3.10 or later.\nPyTorch <2 is too old"),
        ("pytorch 1.12|1.13", "", "is too old: use 2.4 or later"),
        ("", "torch>=2.6 | torch<2.5", "No PyTorch fits all of torch>=2.6 and torch<2.5"),
        ("", "torch | numpy==1.26.4 | numpy==2.0.0", "lists both numpy==1.26.4 and numpy==2.0.0"),
        ("python=3.13", "tensorflow==2.18.*", "TensorFlow 2.18 has no wheel for Python 3.13: use Python 3.12"),
        ("", "tensorflow-gpu", "list tensorflow[and-cuda]"),
        ("", "pytorch", "PyTorch is called `torch` there"),
        ("", "torch | -e .", "has neither a pyproject.toml nor a setup.py"),
        ("", "torch | ./gone", "gone, which doesn't exist"),
        ("", "torch | ~no-such-user/code", "code, which doesn't exist"),
        ("", "torch | --find-links wheels", "wheels, which doesn't exist"),
        ("", "torch | six @ file:///tmp/build/six_1644875935023/work", "List just six"),
        ("numpy", "horovod", "Add the one that your code imports"),
        ("", "torch ; sys_platform == 'darwin'", "lists neither TensorFlow nor PyTorch"),
    ],
)
def test_what_cant_be_honoured_is_refused_by_name(tmp_path, conda, pip, cause):
    with pytest.raises(InputError) as error:
        check_stack(load_stack(conda_file(tmp_path, conda, pip)), None)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("conda", "pip", "words"),
    [
        ("pytorch", "horovod==0.19.*", "asks for horovod==0.19.*, but hvdkit builds its patched Horovod 0.28.1"),
        ("pytorch | horovod=0.22", "", "asks for horovod==0.22.*"),
        ("pytorch | horovod>=0.19,<0.22", "", "asks for horovod<0.22,>=0.19"),
        ("pytorch", "git+https://h.example/lab/horovod.git@fork", "asks for git+https://h.example/lab/horovod.git"),
        ("pytorch", "https://h.example/lab/horovod/archive/refs/tags/v0.26.1.zip", "builds its patched Horovod"),
        ("cudnn", "tensorflow-cpu", "a CPU build although the stack has cudnn"),
        ("cudatoolkit=11.8", "tensorflow==2.18.*", "has cudatoolkit=11.8, but its TensorFlow is for CUDA 12"),
        ("", "lightning", "For GPUs, add `--gpu nccl`"),
        ("", "torchmetrics", "For GPUs, add `--gpu nccl`"),
        ("pytorch | _libgcc_mutex=0.1=main", "", "conda env export --from-history"),
        ("pytorch", "mxnet-mkl", "MXNet is not built"),
        ("pytorch", "mpi4py==3.1.4", "List mpi4py>=4.1"),
    ],
)
def test_what_is_done_otherwise_is_warned_of(tmp_path, conda, pip, words):
    (warning,) = check_stack(load_stack(conda_file(tmp_path, conda, pip)), None)
    assert words in warning


@pytest.mark.parametrize("pip", ["horovod>=0.21,!=0.24.0", "horovod==0.28.1 | --no-binary=horovod", "mpi4py>=3"])
def test_what_is_honoured_gets_no_warning(tmp_path, pip):
    assert check_stack(load_stack(conda_file(tmp_path, "python>=3.8 | pytorch>=1.9", pip)), None) == []


def test_an_index_with_rocm_inside_a_word_is_not_for_rocm(tmp_path):
    assert check_stack(load_stack(conda_file(tmp_path, "pytorch", "-i https://h.example/procmon/simple")), None) == []


@pytest.mark.parametrize("folder", ["horovod", "horovod-2024", "tensorflow", "pytorch", "run-cu12"])
def test_a_project_is_not_taken_for_the_package_that_its_folder_is_named_after(tmp_path, folder):
    stack = load_stack(conda_file(project(tmp_path / folder), pip="torch | -e ."))
    expected = expected_environment(stack, Path("/env"), None, None)
    assert stack.pip == ["torch", f"-e {(tmp_path / folder).as_uri()}"]
    assert ([*expected.frameworks], expected.cuda) == (["pytorch"], {})
    assert any("--gpu nccl" in warning for warning in check_stack(stack, None))


def test_a_checkout_of_horovod_is_not_installed(tmp_path):
    stack = load_stack(conda_file(project(tmp_path / "horovod", "horovod"), pip="torch | -e ."))
    assert stack.pip == ["torch"]


@pytest.mark.parametrize("command", ["install", "download", "spack"])
def test_each_command_refuses_before_it_downloads_or_writes(tmp_path, command):
    (tmp_path / "requirements.txt").write_text("tensorflow-rocm\n")
    folders = {"HVDKIT_PREFIX": tmp_path / "prefix", "HVDKIT_CACHE_DIR": tmp_path / "cache"}
    words = [command, "requirements.txt", *(["bundle"] if command == "download" else [])]
    assert "ROCm isn't supported" in refusal(*words, env=folders, cwd=tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["requirements.txt"]


@pytest.mark.parametrize(
    ("conda", "pip", "line"),
    [
        ("", "tensorflow==2.22.* | numpy==2.6.0", "numpy==2.6.0"),
        ("", "tf-keras | numpy>=2.6", "numpy>=2.6"),
        ("numpy=2.7", "tensorflow-cpu==2.20.*", "numpy=2.7"),
    ],
)
def test_a_numpy_that_tensorflow_cant_be_imported_with_is_refused(tmp_path, conda, pip, line):
    with pytest.raises(InputError, match=f"can't be imported with numpy 2.6 or later, which {line} asks for"):
        check_stack(load_stack(conda_file(tmp_path, conda, pip)), None)


@pytest.mark.parametrize(
    "pip",
    [
        "tensorflow | numpy",
        "tensorflow | numpy==2.*",
        "tensorflow | numpy>=1.26,<3",
        "tensorflow | numpy<=2.6",
        "tensorflow==2.23.* | numpy==2.6.0",
        "torch | numpy==2.6.0",
    ],
)
def test_any_other_numpy_is_left_to_the_solver(tmp_path, pip):
    warnings = check_stack(load_stack(conda_file(tmp_path, pip=pip)), None)
    assert not any("numpy" in warning for warning in warnings)
