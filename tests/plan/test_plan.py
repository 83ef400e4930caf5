import sys

import pytest

from hvdkit.install.routes.route import job_count
from support.commands import hvdkit, hvdkit_json, refusal
from support.machine import module_env, stand_in_compiler, stand_in_cuda, stand_in_library, write_module, write_program

GPU = ["tensorflow-cuda12", "--cuda-arch", "sm_80,9.0"]


def stack(tmp_path, *dependencies, extra=""):
    (tmp_path / "mine.yml").write_text("dependencies:\n" + "".join(f"  - {line}\n" for line in dependencies) + extra)
    return tmp_path / "mine.yml"


def site(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    return ["--site", tmp_path / "site.toml"]


def test_plan_gives_every_variable_a_reason_and_changes_nothing(tmp_path):
    folders = {"HVDKIT_PREFIX": tmp_path / "prefix", "HVDKIT_CACHE_DIR": tmp_path / "cache"}
    plan, text = hvdkit_json("plan", env=folders), hvdkit("plan", env=folders).stdout
    for section in ("build_env", "run_env"):
        for name in plan[section]:
            assert f"{name}=" in text
            assert plan["reasons"][section][name] in text
    wanted = {"HOROVOD_WITH_TENSORFLOW", "HOROVOD_WITH_MPI", "HOROVOD_WITHOUT_PYTORCH", "HOROVOD_WITHOUT_GLOO"}
    assert wanted <= plan["build_env"].keys()
    assert "TF_USE_LEGACY_KERAS" not in plan["run_env"]
    assert not list(tmp_path.iterdir())


def test_stray_variables_change_nothing():
    stray = dict.fromkeys(["CCL_ROOT", "I_MPI_ROOT", "MPI_HOME", "HOROVOD_GPU_OPERATIONS", "LDFLAGS"], "/stray")
    assert hvdkit_json("plan", env=stray) == hvdkit_json("plan")


def test_gloo_is_built_for_a_stack_that_asks(tmp_path):
    plan = hvdkit_json("plan", stack(tmp_path, "pytorch-cpu", extra="variables: {HOROVOD_WITH_GLOO: 1, A: 3.10}"))
    assert "HOROVOD_WITHOUT_GLOO" not in plan["build_env"]
    assert plan["run_env"]["A"] == "3.10"


@pytest.mark.parametrize(
    ("listed", "variables", "gloo"),
    [
        ('pip: [horovod, "ray[default]"]', "", True),
        ("ray-default", "", True),
        ("pyspark", "", True),
        ("pip: [raylib]", "", False),
        ("pip: [ray]", "HOROVOD_WITH_GLOO: 0", False),
        ("pip: [ray]", "HOROVOD_WITHOUT_GLOO: 1", False),
    ],
)
def test_gloo_is_built_beside_ray_or_spark_unless_the_file_says_no(tmp_path, listed, variables, gloo):
    plan = hvdkit_json("plan", stack(tmp_path, "pytorch-cpu", listed, extra=f"variables: {{{variables}}}"))
    assert plan["environment"]["gloo"] is gloo


@pytest.mark.parametrize("words", [["pytorch"], ["tensorflow-cuda12", "--gpu", "none"]], ids=" ".join)
@pytest.mark.parametrize("option", ["--cuda-arch=90", "--cuda=/usr", "--nccl=/usr"])
def test_an_option_for_gpus_that_a_cpu_build_ignores_is_warned_of(words, option):
    (warning,) = hvdkit_json("plan", *words, option)["warnings"]
    assert warning.startswith(f"{option.partition('=')[0]} has no effect")


def test_the_sites_gpus_are_no_cause_for_a_warning(tmp_path):
    assert hvdkit_json("plan", "pytorch", *site(tmp_path, "cuda.arch = 90"))["warnings"] == []


@pytest.mark.parametrize(
    ("macros", "kind"),
    [("-D__NVCOMPILER_MAJOR__=25 -D__NVCOMPILER_MINOR__=3", "nvhpc 25.3"), ("-D__INTEL_COMPILER=2021", "intel 2021")],
)
def test_a_compiler_that_poses_as_gcc_is_named_and_warned_of(tmp_path, macros, kind):
    plan = hvdkit_json("plan", env={"CXX": write_program(tmp_path / "CC", f'exec g++ {macros} "$@"')})
    assert plan["warnings"] == [f"{kind} has not been tested; trying it."]


def test_the_site_adds_and_overrides_variables(tmp_path):
    text = """
        env = { A = "site", B = "site", PYTHONNOUSERSITE = "", PATH = "/tools:$PATH" }
        [mpi.openmpi]
        env = { B = "mpi" }
        build_env = { HOROVOD_BUILD_ARCH_FLAGS = "-march=native" }
    """
    plan = hvdkit_json("plan", *site(tmp_path, text))
    assert plan["run_env"].items() >= {"A": "site", "B": "mpi", "PYTHONNOUSERSITE": ""}.items()
    assert plan["run_env"]["PATH"] == "/tools:<build>/env/bin"
    assert plan["build_env"]["HOROVOD_BUILD_ARCH_FLAGS"] == "-march=native"


def test_processors_are_the_compute_nodes(tmp_path):
    text = 'partition.old = {cpu = "sandybridge", cuda_arch = 70}\npartition.new = {cpu = "zen4", cuda_arch = 90}'
    both = hvdkit_json("plan", "tensorflow-cuda12", *site(tmp_path, text))["build_env"]
    assert (both["HOROVOD_BUILD_ARCH_FLAGS"], both["HOROVOD_BUILD_CUDA_CC_LIST"]) == ("-mavx", "70,90")
    new = hvdkit_json("plan", "tensorflow-cuda12", *site(tmp_path, text), "--partition", "new")["build_env"]
    assert (new["HOROVOD_BUILD_ARCH_FLAGS"], new["HOROVOD_BUILD_CUDA_CC_LIST"]) == ("-mf16c -mavx -mfma", "90")


def test_a_cuda_stack_links_the_nccl_wheel_shared():
    plan = hvdkit_json("plan", *GPU)
    assert plan["module"] == "horovod/0.28.1-tensorflow-cuda12-openmpi-nccl"
    wanted = {"HOROVOD_GPU_OPERATIONS": "NCCL", "HOROVOD_NCCL_LINK": "SHARED", "HOROVOD_BUILD_CUDA_CC_LIST": "80,90"}
    assert plan["build_env"].items() >= wanted.items()
    assert "$ORIGIN/../../nvidia/nccl/lib" in plan["build_env"]["CMAKE_ARGS"]


def test_a_sites_nccl_is_used_if_it_fits_the_toolkit(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/nccl.h").write_text("#define NCCL_MAJOR 2\n#define NCCL_MINOR 31\n#define NCCL_PATCH 2\n")
    stand_in_library(tmp_path / "lib/libnccl.so.2", 'char banner[] = "NCCL version 2.31.2+cuda12.9";')
    plan = hvdkit_json("plan", *GPU, "--nccl", tmp_path)
    assert (plan["nccl"]["version"], plan["run_env"]["LD_LIBRARY_PATH"]) == ("2.31.2", str(tmp_path / "lib"))
    stand_in_library(tmp_path / "lib/libnccl.so.2", 'char banner[] = "NCCL version 2.31.2+cuda13.0";')
    assert "is built for CUDA 13" in refusal("plan", *GPU, "--nccl", tmp_path)


@pytest.mark.parametrize(
    ("minor", "patch", "corrupts"), [(12, 12, True), (16, 5, False), (18, 1, True), (18, 3, False)]
)
def test_an_nccl_that_corrupts_data_is_refused(tmp_path, minor, patch, corrupts):
    (tmp_path / "include").mkdir()
    header = f"#define NCCL_MAJOR 2\n#define NCCL_MINOR {minor}\n#define NCCL_PATCH {patch}\n"
    (tmp_path / "include/nccl.h").write_text(header)
    stand_in_library(tmp_path / "lib/libnccl.so.2", f'char banner[] = "NCCL version 2.{minor}.{patch}+cuda12.9";')
    words = ["plan", stack(tmp_path, 'pip: ["tensorflow[and-cuda]==2.15.*"]'), "--cuda-arch=90", "--nccl", tmp_path]
    if corrupts:
        assert f"NCCL 2.{minor}.{patch} can corrupt data" in refusal(*words)
    else:
        assert hvdkit_json(*words)["nccl"]["version"] == f"2.{minor}.{patch}"


def test_toolkit_framework_compiler_driver_and_gpu_are_checked_together(tmp_path):
    message = refusal(
        *("plan", "tensorflow-cuda12", "--cuda-arch", "70"),
        *("--cuda", stand_in_cuda(tmp_path / "cuda", "13.0")),
        *("--compiler", stand_in_compiler(tmp_path / "g++", "16.1.0")),
        *site(tmp_path, "cuda.driver = 550.54"),
    )
    for cause in ("built with CUDA 12", "takes GCC 15 at most", "needs driver 580", "can't compile for sm_70"):
        assert cause in message


def test_a_gpu_build_needs_a_cuda_framework_and_an_architecture():
    assert "tensorflow-cuda12" in refusal("plan", "--gpu", "nccl")
    assert "--cuda-arch" in refusal("plan", "tensorflow-cuda12", env={"PATH": "/usr/bin"})


def test_a_compiler_too_old_is_refused_with_the_way_out(tmp_path):
    old = {"CXX": stand_in_compiler(tmp_path / "g++", "8.5.0")}
    message = refusal("install", "pytorch", "--prefix", tmp_path / "prefix", env=old)
    assert "PyTorch 2.13 needs GCC" in message
    assert "--compiler conda-forge" in message
    assert not (tmp_path / "prefix").exists()
    assert hvdkit_json("plan", "pytorch", "--compiler", "conda-forge", env=old)["compiler"]["packages"]


def test_an_old_version_is_refused_and_a_new_one_tried(tmp_path):
    assert "TensorFlow 2.12 is too old" in refusal("plan", stack(tmp_path, "pip: [tensorflow==2.12.*]"))
    assert "TensorFlow 2.99.1 is newer" in hvdkit("plan", stack(tmp_path, "pip: [tensorflow==2.99.1]")).stderr
    assert hvdkit("plan", stack(tmp_path, "pip: [tensorflow==2.22.7]")).stderr == ""


def test_the_output_of_conda_env_export_is_a_stack(tmp_path):
    (tmp_path / "environment.yml").write_bytes(
        b"\xef\xbb\xbfname: My Env\r\nchannels:\r\n  - conda-forge\r\ndependencies:\r\n"
        b"  - python=3.10.14=hd12c33a_0_cpython\r\n  - conda-forge::pytorch 2.4.1 cpu_mkl*\r\n  - pip:\r\n"
        b"      - horovod==0.28.1\r\n      - TF_Keras==2.16.0\r\nprefix: /home/me/env\r\n"
    )
    found = hvdkit_json("plan", tmp_path / "environment.yml")["environment"]
    assert (found["name"], found["python_version"]) == ("my-env", "3.10.14")
    assert found["frameworks"] == {"pytorch": "2.4.1", "tensorflow": ""}  # tf-keras brings TensorFlow


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("dependecies: [python]", "did you mean 'dependencies'"),
        ("dependencies: [numpy]", "neither TensorFlow nor PyTorch"),
        ("dependencies:\n\t- python", "not valid YAML"),
        ("dependencies: " + "[" * 100_000, "deeper than the limit"),
        ("name: &a x\ndependencies: [*a]", "aliases"),
        ("tensorflow==2.22", "not a conda environment file"),
        ("dependencies: [{pip: [tensorflow=2.22]}]", "'tensorflow=2.22' is not a requirement"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_stack_names_its_cause(tmp_path, content, cause):
    (tmp_path / "s.yml").write_text(content)
    assert cause in refusal("plan", tmp_path / "s.yml")


def test_a_misspelt_stack_suggests_the_right_one():
    assert "did you mean 'pytorch'" in refusal("plan", "pytroch")


@pytest.mark.parametrize(("cores", "gigabytes", "jobs"), [(128, 8, 3), (4, 512, 4), (16, 1, 1)])
def test_jobs_are_limited_by_cores_and_memory(cores, gigabytes, jobs):
    assert job_count(cores, gigabytes * 10**9) == jobs


def test_a_users_environment_takes_one_mpi(tmp_path):
    several = site(tmp_path, "[mpi.openmpi]\n[mpi.mpich]")
    assert "takes one MPI" in refusal("plan", "--python", "/usr/bin/python3", "--mpi", "all", *several)


def test_a_users_python_keeps_its_modules_beside_the_sites_mpi(tmp_path):
    (tmp_path / "lib/torch-2.8.0.dist-info").mkdir(parents=True)
    (tmp_path / "lib/torch-2.8.0.dist-info/METADATA").write_text("Name: torch\nVersion: 2.8.0\n")
    write_module(tmp_path / "m", "pytorch/2.8", f"prepend-path PYTHONPATH {tmp_path}/lib")
    (tmp_path / "bin").symlink_to("/usr/bin")
    for name in ("openmpi/4", "other/1"):
        write_module(tmp_path / "m", name, f"prepend-path PATH {tmp_path}/bin")
    words = site(tmp_path, 'mpi.openmpi.modules = "openmpi"\nmpi.other.modules = "other"')
    env = module_env("lmod", tmp_path / "m") | {"LOADEDMODULES": "other/1:pytorch/2.8"}
    plan = hvdkit_json("plan", "--python", sys.executable, "--mpi", "openmpi", *words, env=env)
    assert plan["modules"] == ["openmpi/4", "pytorch/2.8"]


@pytest.mark.parametrize("value", ['"1"', "1", "true"])
def test_a_stack_can_ask_for_debug_information(tmp_path, value):
    plan = hvdkit_json("plan", stack(tmp_path, "pytorch-cpu", extra=f"variables: {{HOROVOD_DEBUG_INFO: {value}}}"))
    assert plan["build_env"]["HOROVOD_DEBUG_INFO"] == "1"
    assert "HOROVOD_DEBUG_INFO" not in plan["run_env"]


def test_a_stacks_variable_that_cant_steer_the_compile_is_warned_of(tmp_path):
    variables = "variables: {HOROVOD_NCCL_HOME: /sw/nccl, HOROVOD_CYCLE_TIME: 2}"
    *_, warning = hvdkit_json("plan", stack(tmp_path, "pytorch-cpu", extra=variables))["warnings"]
    assert warning.startswith("HOROVOD_NCCL_HOME among the stack's variables doesn't change")
    assert "--nccl" in warning
