"""The commands of the two guides to installing, as written, by unprivileged users on the test cluster."""

import re
import shutil

import pytest
from uv import find_uv_bin

from support.commands import run
from support.guides import cron_command, follow, run_on_head_node
from support.machine import in_module_shell, write_module
from support.manual import section
from support.users import User

SELF_INSTALL = "docs/install.md#install-into-your-own-environment"


@pytest.fixture(scope="module")
def modules(machine):
    folder = machine.folder / "modulefiles"
    write_module(folder, "gcc/12", "setenv CXX /usr/bin/g++")
    write_module(folder, "openmpi/4", "setenv MPI_HOME /usr")
    return folder


def test_the_admins_guide(admin, main_job, cluster, modules):
    prefix = admin.home / "horovod"

    def edit_the_site_file(block):
        if "hvdkit detect" in block:  # a shared machine can't time real training
            with (prefix / "site.toml").open("a") as file:
                file.write('[verify]\nmin_efficiency = 0.3\nvariables = { model = "paced", repeats = 3 }\n')

    said = follow("docs/publish.md#publish-a-module", "bash", admin, cluster, modules, edit_the_site_file)
    first, second = re.findall(r"now loads (horovod/\S+)\.", said)
    assert first != second
    assert (prefix / "modules/horovod/0.28.1-tensorflow-openmpi").resolve().parent.name in second
    assert "on 2 hosts" in said

    nightly = cron_command("docs/verify.md#check-every-night").replace("/sw/horovod", str(prefix))
    as_in_cron = {"PWD": admin.home, "PATH": "/usr/bin:/bin", "MODULEPATH": modules}
    assert "PASSED" in run_on_head_node(admin, cluster, "sh", "-c", nightly, env=as_in_cron).stdout
    assert 'failures="0"' in (admin.home / "horovod.xml").read_text()
    assert "synthetic" in (admin.home / "horovod.html").read_text()
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def researcher(admin, main_job, machine, workspace):
    """With TensorFlow in a venv of the system's Python, and a clone of hvdkit that is already set up."""
    user = User(admin.name, machine.folder / "researcher", machine.path)
    (user.home / "hvdkit").symlink_to(admin.home / "hvdkit")
    uv = [find_uv_bin(), "--cache-dir", workspace / "cache" / "uv"]
    run(*uv, "venv", "--python", "/usr/bin/python3", user.home / "venv")
    packages = ["tensorflow-cpu==2.22.*", "numpy<2.6", "psutil<7"]
    run(*uv, "pip", "install", "--link-mode=copy", "--python", user.home / "venv", *packages)
    user.own(user.home)
    return user


def packages(user):
    return {path.name for path in user.home.glob("venv/lib/*/site-packages/*.dist-info")}


def test_the_self_install_guide_in_bash(researcher, cluster, modules):
    before = packages(researcher)
    said = follow(SELF_INSTALL, "bash", researcher, cluster, modules)
    for shown in re.findall(r"(?m)^(rank \d of .*|==> [AP].*|horovod/\S+ is installed)", section(SELF_INSTALL)):
        assert shown in said
    assert before < packages(researcher)
    added = {name.partition("-")[0].lower() for name in packages(researcher) - before}
    assert added == {"horovod", "cloudpickle", "pyyaml", "cffi", "pycparser"}


def test_the_self_install_guide_in_csh(researcher, cluster, modules):
    assert "rank 1 of 2 on node2: the sum is 3" in follow(SELF_INSTALL, "tcsh", researcher, cluster, modules)


def test_a_failed_audit_and_remove_leave_the_users_environment_alone(researcher, modules):
    def hvdkit(words):
        script = f"module load gcc openmpi; hvdkit/.venv/bin/python -X importtime -m hvdkit {words}"
        return in_module_shell("lmod", "bash", script, modules, runner=researcher.run, check=False)

    def files():
        return run("find", researcher.home / "venv", "-type", "f", "!", "-name", "*.pyc", "-printf", "%p %T@\n").stdout

    assert hvdkit("install --python venv").returncode == 0
    before = files()
    (researcher.home / "site.toml").write_text('env.NEW = 1\n[mpi.openmpi]\nlauncher = "false"\n')
    failed = hvdkit("install --python venv --site site.toml")
    assert (failed.returncode, "ranks don't run" in failed.stderr, "rattler" in failed.stderr) == (1, True, False)
    assert hvdkit("remove horovod --yes").returncode == 0
    assert files() == before
