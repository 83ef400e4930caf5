"""From a fresh clone to a module that another user can load."""

import json
import os
import sys

import pytest
from uv import find_uv_bin

from support.commands import run
from support.machine import MODULE_TOOLS, SUM, fresh_clone, in_module_shell, path_without, write_program
from support.users import User


def test_install_shows_progress_and_ends_with_the_next_commands(main_job):
    install = main_job.install
    assert install.module == "horovod/0.28.1-tensorflow-openmpi"
    for step in ("Setting hvdkit up", "Creating the environment", "Downloading horovod", "Compiling", "on 2 ranks"):
        assert step in main_job.first.stderr
    for command in (f"module use {install.prefix}/modules", f"module load {install.module}", "hvdkit verify"):
        assert command in main_job.first.stdout


def test_the_build_has_the_sites_mpi_and_nothing_unasked(main_job):
    manifest = main_job.install.manifest
    assert (manifest["format"], manifest["audit"]["ranks"]) == (2, "passed")
    assert manifest["plan"]["mpi"]["library"].startswith("/usr/lib")
    assert manifest["plan"]["mpi"]["library"] in manifest["audit"]["libraries"]
    assert not [package for package in manifest["conda_packages"] if "mpi" in package]
    assert "HOROVOD_WITHOUT_GLOO=1" in (main_job.install.folder / "install.log").read_text()


def test_no_file_of_the_build_is_shared_with_the_cache(main_job):
    assert run("find", main_job.install.folder, "-type", "f", "-links", "+1").stdout == ""


def test_the_clones_own_command_verifies_it(main_job, admin):
    words = ["--prefix", main_job.install.prefix, "--only", "correctness", "-S", "sweep_kib=64"]
    assert "PASSED" in admin.run("hvdkit/scripts/hvdkit", "verify", *words, "--results", admin.home / "results").stdout


def test_repeating_it_does_nothing(main_job):
    assert (main_job.install.result["built"], main_job.again.stderr) == (False, "")
    assert len(list((main_job.install.prefix / "builds").iterdir())) == 1


@pytest.mark.parametrize("shell", ["bash", "tcsh"])
@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_another_user_loads_the_module_and_runs_two_ranks(main_job, machine, tool, shell):
    user = User("nobody", machine.folder / f"{tool}-{shell}", machine.path)
    (user.home / "sum.py").write_text(SUM)
    script = "module load horovod\nmpirun --oversubscribe -n 2 python sum.py"
    done = in_module_shell(tool, shell, script, main_job.install.prefix / "modules", runner=user.run)
    assert done.stdout.count("size=2 sum=3") == 2


@pytest.mark.skipif(os.geteuid(), reason="only root can act as two users")
def test_all_of_the_install_and_none_of_the_installers_home_is_open_to_others(main_job, machine, admin):
    user = User("nobody", machine.folder / "reader", machine.path)
    assert user.run("ls", admin.home, check=False).returncode
    but_who_uses_it = ["find", main_job.install.prefix, "-path", main_job.install.prefix / "usage", "-prune", "-o"]
    assert user.run(*but_who_uses_it, "!", "-readable", "!", "-type", "l", "-print").stdout == ""
    assert user.run(*but_who_uses_it, "-lname", f"{admin.home}/*", "-print").stdout == ""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_hvdkit_works_outside_its_checkout(main_job, machine, scratch, route):
    clone, uv = fresh_clone(scratch / "clone"), find_uv_bin()
    if route == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", scratch, clone)
    run(uv, "venv", "--python", sys.executable, scratch / "venv")
    package = next(scratch.glob("*.whl")) if route == "wheel" else f"hvdkit @ git+{clone.as_uri()}"
    run(uv, "pip", "install", "--python", scratch / "venv", package)
    run("rm", "-rf", clone)
    options = ["--prefix", scratch / "prefix", "--json"]
    assert json.loads(run(scratch / "venv/bin/hvdkit", "install", *options, cwd=scratch).stdout)["built"]
    assert json.loads(run(scratch / "venv/bin/hvdkit", "verify", *options, cwd=scratch).stdout)["passed"]


def test_an_old_python3_gives_way_to_a_newer_one_or_to_advice(tmp_path):
    path = path_without(tmp_path / "bin", "python.*")
    write_program(tmp_path / "bin" / "python3", "exit 1")
    clone, env = fresh_clone(tmp_path / "clone"), {"PATH": path, "HVDKIT_VENV": None}
    refused = run(clone / "scripts/hvdkit", "install", env=env, check=False)
    assert (refused.returncode, "module avail python" in refused.stderr) == (2, True)
    write_program(tmp_path / "bin" / "python3.12", '[ "$2" = -c ] || { echo "chosen: $*" >&2; exit 9; }')
    assert "chosen: -I -m venv" in run(clone / "scripts/hvdkit", "install", env=env, check=False).stderr


def test_no_rank_has_to_compile_a_module_for_itself(main_job):
    environment = main_job.install.folder / "env"
    sources = [
        path
        for package in ("keras", "tf_keras", "horovod", "pip")
        for path in environment.glob(f"lib/python3.13/site-packages/{package}/**/*.py")
    ]
    assert len(sources) > 1000
    assert [
        path for path in sources if not path.with_name("__pycache__").joinpath(f"{path.stem}.cpython-313.pyc").exists()
    ] == []


def test_the_module_brings_an_hvdkit_that_needs_nothing_of_the_installers(main_job, machine):
    user = User("nobody", machine.folder / "no-hvdkit", machine.path)
    script = "module load horovod\nhvdkit list --json\nls ${PATH##*:} >&2"
    done = in_module_shell("lmod", "bash", script, main_job.install.prefix / "modules", runner=user.run)
    assert main_job.install.result["build"] in done.stdout
    assert done.stderr.split() == ["hvdkit"]
