"""`scripts/gpu-kit` as a user runs it, on a machine with no GPU and, once it is packed, no network."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import psutil
import pytest
from uv import find_uv_bin

from support.commands import ROOT, run
from support.isolation import ONLY_LOOPBACK
from support.machine import write_program

GPU_KIT = ROOT / "scripts" / "gpu-kit"
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
ON_PATH = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
NEED_A_GPU = [
    "node-checks",
    "verify",
    "gpu-checks",
    "gpu-checks-one-rank",
    "nccl-without-horovod",
    "gpu-checks-event-loop",
]
NEED_A_GPU += ["steady-step", "back-end", "added-time", "oracle"]


def stages(folder):
    record = json.loads((folder / "gpu-kit.json").read_text())
    assert record["ran_on_gpu"] == []
    return {stage["name"]: stage for stage in record["stages"]}


def files_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def on_a_node_whose_python(tmp_path):
    """The command line for a node on which the first stage runs this shell script."""

    def command(script):
        (tmp_path / "kit.json").write_text("{}")
        python = write_program(tmp_path / "python", script)
        return [GPU_KIT, "run", tmp_path, "--python", python, "--results", tmp_path / "results"]

    return command


@pytest.mark.parametrize(
    ("script", "seconds", "reason"),
    [("exit 3", 500, "exited with code 3: last words"), ("sleep 600", 20, "still running at this stage's time limit")],
)
def test_a_failed_stage_keeps_its_output_and_those_that_need_it_are_not_run(
    on_a_node_whose_python, tmp_path, script, seconds, reason
):
    command = on_a_node_whose_python(f"echo last words; {script}")
    assert run(*command, "--seconds", seconds, env=ON_PATH, check=False, timeout=120).returncode == 1
    first, *others = stages(tmp_path / "results").values()
    assert (first["result"], reason in first["reason"], "last words" in first["output"]) == ("failed", True, True)
    assert {stage["result"] for stage in others} == {"not run"}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_its_record_and_no_process(on_a_node_whose_python, tmp_path, how):
    command = on_a_node_whose_python("echo started as $$; exec sleep 600")
    log = tmp_path / "results" / "gpu-kit.log"
    with subprocess.Popen([*command, "--seconds", "40"], env=os.environ | ON_PATH | {"TMPDIR": str(tmp_path)}) as kit:
        while not (log.exists() and "started as" in log.read_text()):
            assert kit.poll() is None
            time.sleep(0.05)
        sleeper = psutil.Process(int(log.read_text().split()[-1]))
        kit.send_signal(how)
    first, *others = stages(tmp_path / "results").values()
    assert (first["result"], "killed during this stage" in first["reason"]) == ("failed", True)
    assert {stage["result"] for stage in others} == {"not run"}
    sleeper.wait(timeout=60)


def test_bad_input_is_refused_and_nothing_is_overwritten(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for words, message in (
        (["run", tmp_path], "has no kit.json"),
        (["pack", tmp_path], "not an empty folder"),
        (["pack", tmp_path / "new", "--python-version", "three"], "a version such as 3.12"),
    ):
        done = run(GPU_KIT, *words, env=ON_PATH, check=False, cwd=tmp_path)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_the_kit_holds_all_that_hvdkit_needs_to_plan_a_build(scratch):
    """PyTorch and nvcc are stand-ins, so the build ends where hvdkit has examined the MPI and refuses that PyTorch."""
    run(GPU_KIT, "pack", scratch / "kit", "--python-version", THIS_PYTHON)
    assert sum(path.stat().st_size for path in (scratch / "kit").rglob("*") if path.is_file()) < 60 * 2**20
    run(sys.executable, "-m", "venv", "--without-pip", scratch / "node")
    packages = scratch / "node" / "lib" / f"python{THIS_PYTHON}" / "site-packages"
    (packages / "torch-2.11.0.dist-info").mkdir()
    (packages / "torch.py").write_text(
        "class cuda: device_count = lambda: 0\nclass version: cuda = None\n__version__ = '2.11.0'\n"
    )
    write_program(scratch / "cuda" / "bin" / "nvcc", "echo release 13.0")
    before = files_of(scratch / "node")

    options = ["--python", scratch / "node/bin/python", "--cuda", scratch / "cuda", "--work", scratch / "work"]
    done = run(
        *ONLY_LOOPBACK, GPU_KIT, "run", "kit", *options, "--seconds", 3000, env=ON_PATH, cwd=scratch, check=False
    )
    found = stages(scratch / "gpu-kit-results")
    assert (done.returncode, found["set-up"]["result"]) == (1, "passed"), done.stderr
    assert (found["gpu"]["result"], found["gpu"]["reason"]) == ("failed", "PyTorch sees no GPU")
    assert "--gpu nccl needs a CUDA build of the framework" in found["build"]["output"]
    assert files_of(scratch / "node") == before


@pytest.mark.matrix
def test_all_that_needs_no_gpu_passes_with_a_real_cuda_pytorch(scratch):
    """Needs nvcc 13 on PATH. HVDKIT_TEST_CUDA_PYTORCH may name an environment with that PyTorch, to save 3 GB."""
    run(GPU_KIT, "pack", scratch / "kit")
    node = Path(os.environ.get("HVDKIT_TEST_CUDA_PYTORCH") or scratch / "node")
    if not node.exists():
        run(sys.executable, "-m", "venv", "--without-pip", node)
        run(find_uv_bin(), "pip", "install", "--python", node, "torch==2.11.0", "numpy")
    before = files_of(node)

    options = ["--python", node / "bin/python", "--seconds", 3000]
    env = ON_PATH | {"CUDA_VISIBLE_DEVICES": ""}
    done = run(*ONLY_LOOPBACK, GPU_KIT, "run", "kit", *options, env=env, cwd=scratch, check=False, timeout=3100)
    found = stages(scratch / "gpu-kit-results")
    unpassed = {name: stage["result"] for name, stage in found.items() if stage["result"] != "passed"}
    assert unpassed == {"gpu": "failed"} | dict.fromkeys(NEED_A_GPU, "not run"), done.stderr
    assert done.returncode == 1
    assert found["build"]["facts"]["cuda_arch"] == [90]
    assert "allreduce in bfloat16" in found["cpu-checks"]["facts"]["collectives"]
    assert "on CPUs only" in found["beside-ddp"]["reason"]
    with tarfile.open(scratch / "gpu-kit-results" / "ranks.tar.gz") as records:
        assert "ranks/cpu-checks/output.txt" in records.getnames()
    assert files_of(node) == before
