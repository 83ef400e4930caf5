"""`hvdkit extend` on top of the shared build, with real packages."""

import json
import shutil
from pathlib import Path

import pytest

from support.commands import AS_ROOT, hvdkit, hvdkit_json, refusal, run
from support.isolation import ONLY_LOOPBACK
from support.machine import in_module_shell
from support.stacks import project


def files(folder):
    return run("find", folder, "!", "-type", "d", "!", "-name", "*.pyc", "-printf", "%p %s\n").stdout.splitlines()


def inside(folder, *words, **options):
    """In a shell that has only activated it."""
    return run("sh", "-ec", '. "$0"; exec "$@"', folder / "bin/activate", *words, env=AS_ROOT, **options)


@pytest.fixture(scope="module")
def extended(horovod, workspace, tmp_path_factory):
    parent = tmp_path_factory.mktemp("extend")
    folder, requirements = parent / "it's $mine é", parent / "requirements.txt"
    requirements.write_text("torch\r\nhorovod>=0.19\r\ntabulate  # tables\r\n", encoding="utf-16")
    result = hvdkit_json("extend", folder, "mpi4py", "-r", requirements, env={"HVDKIT_BUILD": horovod.folder})
    assert result["added"].keys() == {"mpi4py", "tabulate"}
    return folder


def test_the_builds_packages_are_seen_and_not_copied(extended, horovod):
    find = "import importlib.util as u; print(*(u.find_spec(n).origin for n in ('tabulate', 'torch')), sep='\\n')"
    added, framework = map(Path, inside(extended, "python", "-c", find).stdout.splitlines())
    assert added.is_relative_to(extended)
    assert framework.is_relative_to(horovod.folder)


def test_the_builds_programs_run_its_python(extended, tmp_path):
    (tmp_path / "where.py").write_text("import sys, tabulate; print(sys.prefix)")
    said = inside(extended, *ONLY_LOOPBACK, "torchrun", "--master-port=29500", tmp_path / "where.py").stdout
    assert said == f"{extended}\n"


def test_csh_activates_it_too(extended, tmp_path):
    (tmp_path / "activate").symlink_to(extended / "bin/activate.csh")
    script = "source activate\npython -c 'import sys, tabulate; print(sys.prefix)'"
    assert run("tcsh", "-f", input=script, cwd=tmp_path).stdout == f"{extended}\n"


def test_it_brings_its_own_build_whichever_module_is_loaded(extended, horovod, publish, prefix):
    publish()
    script = (
        'module load horovod; . "$MINE/bin/activate"; echo "$HVDKIT_BUILD $LOADEDMODULES"; deactivate; which python'
    )
    said = in_module_shell("lmod", "bash", script, prefix.modulepath, env={"MINE": extended}).stdout
    assert said.split() == [str(horovod.folder), str(horovod.python)]


def test_mpi4py_joins_the_ranks(extended, horovod):
    program = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), end='')"
    assert inside(extended, *horovod.launcher, "-n", "2", "python", "-c", program).stdout == "22"


@pytest.mark.parametrize(("wanted", "allowed"), [("numpy<2", "only numpy=="), ("tensorflow-cpu", "no tensorflow-cpu")])
def test_a_conflict_is_refused_with_the_way_out(extended, wanted, allowed):
    before = files(extended)
    done = hvdkit("extend", extended, "einops", wanted, check=False)
    assert done.returncode == 1
    for part in (f"You requested {wanted}", f"The build allows {allowed}", "hvdkit install"):
        assert part in done.stderr
    assert sorted(files(extended)) == sorted(before)


def test_a_users_own_settings_for_pip_lift_no_constraint(extended, tmp_path):
    (tmp_path / "mine.txt").touch()
    (tmp_path / "pip.conf").write_text(f"[install]\nconstraint = {tmp_path}/mine.txt\n")
    env = {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "PIP_DRY_RUN": 1}
    assert "The build allows only protobuf" in hvdkit("extend", extended, "protobuf<4", env=env, check=False).stderr


@pytest.mark.parametrize("wanted", ["torch==2.6.0", "protobuf<4", "torchvision==0.29.*"])
def test_plain_pip_is_held_to_the_build_too(extended, wanted):
    done = inside(extended, "pip", "install", wanted, check=False)
    assert (done.returncode, "(constraint)" in done.stdout) == (1, True)


def test_a_second_run_adds_a_kernel_that_runs_in_the_environment(extended, horovod, tmp_path):
    jupyter = {"JUPYTER_DATA_DIR": tmp_path, "IPYTHONDIR": tmp_path}
    kernel = Path(hvdkit_json("extend", extended, "--kernel", env=jupyter)["kernel"])
    (tmp_path / "cell.py").write_text("import os, tabulate; print(os.environ['HVDKIT_BUILD'])")
    words = [extended / "bin/python", "-m", "jupyter_client.runapp", f"--kernel={kernel.name}", "cell.py"]
    assert str(horovod.folder) in run(*words, env=jupyter, cwd=tmp_path).stdout


def test_an_editable_project_is_used_from_where_it_is(extended, tmp_path):
    source = project(tmp_path / "code", dependencies=["torch", "horovod[pytorch]"])
    assert hvdkit_json("extend", extended, "-e", "code", cwd=tmp_path)["added"] == {"mymodel": "0.1"}
    (source / "mymodel/__init__.py").write_text("print('edited')")
    assert inside(extended, "python", "-c", "import mymodel").stdout == "edited\n"
    assert ["-e", str(source)] in json.loads((extended / "hvdkit.json").read_text())["requested"]


def test_a_copy_is_refused_because_its_scripts_lead_to_the_original(extended, tmp_path):
    copy = shutil.copytree(extended, tmp_path / "copy", symlinks=True)
    assert f"was made as {extended}" in refusal("extend", copy)
    (tmp_path / "link").symlink_to(extended)
    hvdkit("extend", tmp_path / "link")


def test_doctor_names_a_package_that_hides_the_builds(extended):
    label = next(extended.glob("lib/python3*/site-packages")) / "numpy-1.26.0.dist-info"
    label.mkdir()
    findings = hvdkit_json("doctor", "--python", extended, check=False)["findings"]
    label.rmdir()
    assert findings[0]["fix"].endswith("-m pip uninstall numpy")


def test_once_its_build_is_gone_it_says_how_to_make_it_again(extended, horovod, tmp_path):
    copy = shutil.copytree(extended / "bin", tmp_path / "env/bin", symlinks=True).parent
    record = json.loads((extended / "hvdkit.json").read_text())
    (copy / "hvdkit.json").write_text(json.dumps(record | {"build_folder": str(tmp_path / "gone")}))
    activate = copy / "bin/activate"
    activate.write_text(activate.read_text().replace(str(horovod.folder), str(tmp_path / "gone")))

    assert "hvdkit doctor --python" in inside(copy, "true", check=False).stderr
    (finding,) = hvdkit_json("doctor", "--python", copy, check=False)["findings"]
    assert f"hvdkit extend {copy} --move" in finding["fix"]
    assert "which is gone" in refusal("extend", copy, "six")
