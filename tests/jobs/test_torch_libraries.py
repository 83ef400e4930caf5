"""PyTorch's libraries on two nodes through `hvdkit job`, against one process. The scripts are the manual's."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import AS_ROOT, run
from support.isolation import ONLY_LOOPBACK
from support.manual import section

matrix = pytest.mark.matrix
ADDED_LINE = 'torch.distributed.init_process_group("horovod")\n'
ONE_PROCESS = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}
OFFLINE = {"HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1}
LIBRARIES = ["zero", "fsdp", "checkpoint", "torchmetrics", "accelerate", "keras"]


class Project:
    def __init__(self, folder, environment, cluster):
        self.folder, self.cluster = folder, cluster
        self.activated = ["sh", "-ec", '. "$0"; exec "$@"', environment / "bin/activate"]
        for name, text in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", section("docs/pytorch.md#torchdistributed")):
            (folder / name).write_text(text)
            (folder / name.replace("with_", "unchanged_")).write_text(text.replace(ADDED_LINE, ""))
        shutil.copy(Path(__file__).parent / "programs/libraries.py", folder)

    def submit(self, script):
        done = self.cluster.run(
            "sbatch", "--wait", "--parsable", "--output=log", input=script, cwd=self.folder, env=OFFLINE, check=False
        )
        self.id, log = done.stdout.strip(), (self.folder / "log").read_text()
        assert done.returncode == 0, log
        return log

    def on_two_nodes(self, *command):
        job = [sys.executable, "-m", "hvdkit", "job", "--site", self.cluster.site, "--nodes=2", "--time=10m"]
        return self.submit(self.cluster.run(*self.activated, *job, "--", *command).stdout)

    def alone(self, *words):
        env = AS_ROOT | ONE_PROCESS | OFFLINE
        return run(*ONLY_LOOPBACK, *self.activated, "python", *words, cwd=self.folder, env=env).stdout


@pytest.fixture
def project(scratch, environment, cluster):
    return Project(scratch, environment, cluster)


def result(log, name="weights"):
    (written,) = re.findall(rf"{name}: (\[\[.*?\]\])", log)  # so there was one writer
    assert "trains alone" not in log
    return pytest.approx(json.loads(written)[0], abs=1e-5)


def test_ddp_plain_and_under_torchrun(project):
    expected = result(project.alone("with_ddp.py")).expected
    assert result(project.on_two_nodes("python", "with_ddp.py")) == expected
    text = (project.folder / "with_ddp.py").read_text()
    (project.folder / "on_gloo.py").write_text(text.replace('"horovod"', '"gloo"'))
    assert result(project.on_two_nodes("torchrun", "--standalone", "--nproc-per-node=1", "on_gloo.py")) == expected


@pytest.mark.parametrize("script", ["with_trainer.py", pytest.param("unchanged_trainer.py", marks=matrix)])
def test_trainer(project, script):
    assert result(project.on_two_nodes("python", script)) == result(project.alone("unchanged_trainer.py")).expected


@matrix
def test_lightning_also_where_slurms_variables_are_the_launchers(project, with_lightning):
    expected = result(project.alone("unchanged_lightning.py")).expected
    assert result(project.on_two_nodes("python", "with_lightning.py")) == expected
    line = f". {project.activated[-1]}; horovodrun --start-timeout 300 -np 2 python unchanged_lightning.py"
    assert result(project.submit(f"#!/bin/bash\n#SBATCH --nodes=2 --mem=4G\n{line}\n")) == expected


@matrix
def test_the_other_libraries(project, with_lightning):
    together = project.on_two_nodes("python", "libraries.py", *LIBRARIES)
    shutil.rmtree(project.folder / "checkpoint")
    alone = project.alone("libraries.py", *LIBRARIES)
    assert {name: result(together, name) for name in LIBRARIES} == {
        name: result(alone, name).expected for name in LIBRARIES
    }
    assert result(together, "checkpoint") == result(together, "fsdp").expected


@matrix
def test_accelerate_launch_is_one_job_and_keeps_its_settings(project):
    launch = ["accelerate", "launch", "--num_processes", "2", "--mixed_precision", "bf16"]
    (project.folder / "show.py").write_text(
        "from accelerate import Accelerator\n"
        "a = Accelerator()\n"
        "print('seen', a.process_index, a.num_processes, a.mixed_precision)"
    )
    assert sorted(re.findall("seen (.*)", project.on_two_nodes(*launch, "show.py"))) == ["0 2 bf16", "1 2 bf16"]


def test_keras_on_pytorch_is_told_what_to_use(horovod):
    without_tensorflow = "import sys; sys.modules['tensorflow'] = None; import horovod.keras"
    assert "init_process_group" in horovod.run("python", "-c", without_tensorflow, check=False).stderr


@matrix
def test_so_it_is_where_tensorflow_is_installed_too(horovod):
    done = horovod.run("python", "-c", "import horovod.keras", env={"KERAS_BACKEND": "torch"}, check=False)
    assert "init_process_group" in done.stderr
