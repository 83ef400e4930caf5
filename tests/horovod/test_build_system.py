"""The patched setup.py and CMake files, and the series that the compile-time benchmark takes as its baseline."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bench.compile_time import baseline_patches

from hvdkit.install.pypi import install_wheels
from hvdkit.install.routes.route import BUILD_TOOLS
from hvdkit.install.source import fetch_archive, unpack
from hvdkit.plan.recipe import patches
from support.commands import run
from support.isolation import ONLY_LOOPBACK
from support.machine import write_program

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def tree(sources, journal, tmp_path_factory):
    return unpack(fetch_archive(sources, journal), tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def tools(sources, journal, tmp_path_factory):
    """Variables that bring the newest setuptools, CMake and Ninja."""
    folder = tmp_path_factory.mktemp("tools")
    install_wheels(BUILD_TOOLS, Path(sys.executable), sources, journal, "--target", folder)
    return {"PYTHONPATH": str(folder), "PATH": f"{folder}/cmake/data/bin:{folder}/bin:{os.environ['PATH']}"}


def test_the_compile_benchmarks_baseline_applies_alone(sources, journal, tmp_path):
    baseline = baseline_patches()
    assert patches()["build/cuda.patch"] in baseline
    tree = unpack(fetch_archive(sources, journal), tmp_path, baseline)
    assert "Core.cmake" not in (tree / "CMakeLists.txt").read_text()
    assert "Pytorch_INCLUDE_DIRS OUTPUT" in (tree / "cmake/Modules/FindPytorch.cmake").read_text()


@pytest.mark.parametrize(
    ("env", "ninja", "jobs"),
    [
        ({"MAKEFLAGS": "-s -j3"}, True, ["--parallel", "3"]),
        ({"CMAKE_GENERATOR": "Unix Makefiles", "CMAKE_BUILD_PARALLEL_LEVEL": "2"}, False, []),
    ],
)
def test_setup_passes_the_callers_choices_to_cmake(tree, tools, tmp_path, env, ninja, jobs):
    cmake = write_program(tmp_path / "cmake", f'printf "%s\\n" "$@" >>{tmp_path / "words"}')
    env = tools | env | {"HOROVOD_CMAKE": str(cmake), "CMAKE_ARGS": "-DONE=1 '-DTWO=a b'"}
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-t", tmp_path], env=env, cwd=tree, check=True)
    words = (tmp_path / "words").read_text().splitlines()
    assert words[words.index("--build") - 2 :] == [
        *["-DONE=1", "-DTWO=a b"],
        *["--build", ".", "--config", "RelWithDebInfo", *jobs],
    ]
    assert ("-GNinja" in words) == ninja


def test_cpu_build_compiles_each_file_once_and_leaves_cuda_alone(horovod, tree, tools, tmp_path):
    nvcc = write_program(tmp_path / "nvcc", f"touch {tmp_path / 'nvcc-ran'}; exit 1")
    python = write_program(tmp_path / "python-logged", f'echo "$*" >>{tmp_path / "questions"}; exec python "$@"')
    folder = tmp_path / "build"
    env = {"HOROVOD_DEBUG_INFO": "1", "HOROVOD_WITHOUT_MXNET": "1", "HOROVOD_WITHOUT_MPI": "1", "CUDACXX": str(nvcc)}
    options = [f"-DPYTHON_EXECUTABLE={python}", f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={folder}"]
    options += ["-GNinja", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]
    horovod.run("cmake", "-S", tree, "-B", folder, *options, env=env | {"PATH": tools["PATH"]})
    lines = horovod.run("ninja", "-C", folder, "-t", "commands", env={"PATH": tools["PATH"]}).stdout.splitlines()

    compiles = [words for words in map(shlex.split, lines) if "-c" in words]
    levels = sorted((Path(words[-1]).stem, [word for word in words if word[:2] == "-O"][-1]) for words in compiles)
    assert levels == [
        ("arithmetic", "-O3"),
        ("backend_engine", "-O3"),
        ("coordination", "-O1"),
        ("gloo", "-O2"),
        ("mpi_ops", "-O1"),
        ("pytorch", "-O1"),
    ]
    arithmetic = {Path(name).stem for name in re.findall(r'"(.+)"', (folder / "arithmetic.cc").read_text())}
    assert {"half", "collective_operations", "gloo_operations"} <= arithmetic
    assert all("-g" in words for words in compiles)
    assert not (tmp_path / "nvcc-ran").exists()
    questions = (tmp_path / "questions").read_text().splitlines()
    assert [sum(name in line for line in questions) for name in ("tensorflow", "torch")] == [1, 1]
    assert list(json.loads((folder / "horovod/metadata.json").read_text())) == ["tensorflow", "pytorch", "dummy"]


def test_nccl_wheel_wins_over_another_nccl(tree, tools, tmp_path):
    for name in ("wheel/include/nccl.h", "wheel/lib/libnccl.so.2", "other/libnccl.so"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(find NONE)\n"
        "set(CMAKE_FIND_LIBRARY_PREFIXES lib)\nset(CMAKE_FIND_LIBRARY_SUFFIXES .so)\n"
        f"set(CUDAToolkit_LIBRARY_DIR {tmp_path / 'other'})\nfind_package(NCCL REQUIRED)\n"
    )
    env = tools | {"HOROVOD_NCCL_HOME": str(tmp_path / "wheel"), "HOROVOD_NCCL_LINK": "SHARED"}
    words = ["cmake", "-GNinja", f"-DCMAKE_MODULE_PATH={tree / 'cmake/Modules'}", "."]
    output = subprocess.check_output(words, env=env, cwd=tmp_path, text=True)
    assert f"library: {tmp_path / 'wheel/lib/libnccl.so.2'})" in output


def test_architectures_come_from_the_nvcc_that_compiles(tree, tmp_path):
    usage = "--gpu-architecture <arch>\nAllowed values: '{}'\n--gpu-code <code>"
    write_program(tmp_path / "nvcc", f'echo "{usage.format("sm_50")}"')
    chosen = write_program(tmp_path / "chosen nvcc", f'echo "{usage.format("sm_90")}"')
    code = "import build_utils, sys; print(*build_utils.get_nvcc_flags(sys.argv[1]))"
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    flags = subprocess.check_output([sys.executable, "-c", code, chosen], env=env, cwd=tree / "cmake", text=True)
    assert set(re.findall(r"sm_\d+", flags)) == {"sm_90"}


def test_autotuners_gaussian_process_agrees_with_numpy(tree, tmp_path):
    includes = [f"-I{tree / folder}" for folder in (".", "third_party/eigen", "third_party/lbfgs/include")]
    source, program = PROGRAMS / "build_gaussian_process.cc", tmp_path / "predict"
    subprocess.run(["c++", "-std=c++17", "-DEIGEN_DONT_VECTORIZE", *includes, source, "-o", program], check=True)
    samples = np.random.default_rng(0).uniform(0, 8, (20, 3))
    output = subprocess.check_output([program], input=" ".join(map(str, samples.ravel())), text=True)

    def kernel(a, b):
        return 1.5**2 * np.exp(-0.5 / 2.0**2 * ((a[:, None] - b) ** 2).sum(axis=2))

    x, y = samples[:, :2], samples[:, 2]
    across = kernel(x, x + 0.5)
    weights = np.linalg.solve(kernel(x, x) + 0.8**2 * np.eye(20), across).T
    expected = np.column_stack([weights @ y, 1.5**2 + 1e-8 - np.diag(weights @ across)])
    np.testing.assert_allclose(np.loadtxt(output.splitlines()), expected, rtol=1e-10)


def test_gloo_refuses_an_offset_outside_the_buffer_though_its_sum_with_the_length_wraps(tree, tmp_path):
    (tmp_path / "gloo").mkdir()
    (tmp_path / "gloo/config.h").write_text("#define GLOO_HAVE_TRANSPORT_TCP 1\n")
    source, program = PROGRAMS / "gloo_offsets.cc", tmp_path / "send"
    includes = [f"-I{tmp_path}", f"-I{tree / 'third_party/gloo'}"]
    subprocess.run(["c++", "-std=c++17", "-w", "-pthread", *includes, source, "-o", program], check=True)
    said = {at: run(*ONLY_LOOPBACK, program, at, check=False).stdout.strip() for at in ("8", "9", "17", "-8", "-1")}
    assert said.pop("8") == "accepted <<<<<<<<........received>>>>>>>>"
    assert said == dict.fromkeys(said, "refused <<<<<<<<................>>>>>>>>")


def test_an_architecture_may_have_the_letter_that_easybuild_passes_on(tree, tmp_path):
    nvcc = write_program(tmp_path / "nvcc", "")
    code = "import build_utils, sys; print(*build_utils.get_nvcc_flags(sys.argv[1]))"
    env = {"PATH": os.environ["PATH"], "HOROVOD_BUILD_CUDA_CC_LIST": "90a,80,90,100f"}
    flags = subprocess.check_output([sys.executable, "-c", code, nvcc], env=env, cwd=tree / "cmake", text=True)
    assert re.findall(r"sm_\w+", flags) == ["sm_80", "sm_90", "sm_100"]
