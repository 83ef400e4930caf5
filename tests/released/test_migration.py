"""The first change to a prefix of an earlier release migrates it, and loses nothing."""

import itertools
import json
import os
import shutil

import pytest

from hvdkit.install.tool_copy import published_site
from hvdkit.jobs.saved_tuning import Tunings
from hvdkit.publish.build_folders import damage
from hvdkit.publish.own_environment import holds
from hvdkit.publish.prefix import Prefix
from support.ageing import let_days_pass
from support.commands import hvdkit, hvdkit_json
from support.machine import MODULE_TOOLS, in_module_shell
from support.released import MODULE, restore_prefix, restore_prefix_0_2


@pytest.fixture
def second_release(tmp_path):
    return Prefix(restore_prefix_0_2(tmp_path))


@pytest.fixture(params=["0.1", "0.2"])
def old(request, tmp_path):
    prefix = Prefix(restore_prefix(tmp_path / "horovod") if request.param == "0.1" else restore_prefix_0_2(tmp_path))
    (prefix.path / "site.toml").write_text('[scheduler]\nkind = "local"\n')
    return prefix


def load(prefix, tool, name):
    return in_module_shell(tool, "bash", f"module load {name}; env -0", prefix.modulepath, env={"SLURM_JOB_ID": None})


def variables(done):
    found = dict(line.partition("=")[::2] for line in done.stdout.split("\0"))
    return {name: value for name, value in found.items() if not name.startswith(("_", "LMOD"))}


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_its_modules_set_what_they_did_and_record_every_user(old, tool):
    earlier, live = old.builds_of(MODULE)
    before = variables(load(old, tool, earlier.build))
    assert hvdkit_json("default", MODULE, "--previous", "--prefix", old.path)["build"] == earlier.build
    after = variables(load(old, tool, MODULE))
    assert after.pop("PATH").startswith(before.pop("PATH"))  # a module of 0.1 now brings hvdkit too
    assert after == before | {"LOADEDMODULES": MODULE}
    assert old.usage.path.stat().st_mode & 0o7777 == 0o1733
    assert old.usage.last_uses().keys() == {earlier.build}
    assert (live.folder / "before-migration/module.tcl").exists()


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_a_build_whose_users_were_never_recorded_is_retired_first(old, tool):
    earlier, live = old.builds_of(MODULE)
    at = ["--yes", "--prefix", old.path]
    assert hvdkit_json("remove", "--unused", *at)["removed"] == []
    assert hvdkit_json("remove", earlier.build, *at)["retired"] == [earlier.build]
    assert live.build in load(old, tool, earlier.build).stderr
    let_days_pass(old.path, 31)
    assert hvdkit_json("remove", "--unused", *at)["removed"] == [earlier.build]


def test_looking_migrates_nothing(old):
    before = sorted(old.path.rglob("*"))
    for words in (["list"], ["remove", "--unused", "--dry-run"]):
        hvdkit(*words, "--prefix", old.path)
    assert sorted(old.path.rglob("*")) == before


def test_an_edited_module_file_stays_and_its_build_counts_as_unrecorded(second_release):
    build = second_release.builds_of(MODULE)[0]
    (build.folder / "module.lua").write_text("-- the admin's")
    second_release.tidy()
    assert (build.folder / "module.lua").read_text() == "-- the admin's"
    assert "module.lua has changed" in damage(build)
    assert second_release.lifecycle.of(build.build).recorded_since is None


def test_a_build_in_a_users_environment_gets_a_horovod_to_go_back_to(second_release, tmp_path):
    second_release.tidy()
    build = second_release.find("0.28.1-venv-openmpi")
    shutil.rmtree(next(tmp_path.glob("venv/lib/*/site-packages/horovod")))
    assert damage(build) is None and not holds(build)
    assert variables(load(second_release, "lmod", build.module))["PYTHONPATH"].startswith(f"{build.folder}/packages")
    hvdkit("default", build.build, "--prefix", second_release.path)
    assert holds(build)


def test_its_users_keep_their_site_file(second_release, tmp_path):
    assert published_site(second_release.path, tmp_path / "trial.toml") == tmp_path / "site.toml"


def test_what_an_install_of_the_first_release_left_is_cleared(tmp_path):
    prefix = Prefix(restore_prefix(tmp_path / "horovod"))
    (half_done := prefix.builds / "0.28.1-full-openmpi-20261203.0000").mkdir()
    prefix.logs.mkdir()
    (prefix.logs / f"{half_done.name}.log").touch()
    prefix.tidy()
    assert not half_done.exists() and len(prefix.manifests()) == 2


def test_a_copy_of_a_prefix_leaves_the_original_alone(second_release, tmp_path):
    Prefix(shutil.copytree(second_release.path, tmp_path / "copy", symlinks=True)).tidy()
    assert not list(second_release.path.glob("builds/*/before-migration"))


class Killed(BaseException):
    pass


def test_a_killed_migration_is_finished_by_the_next(tmp_path, monkeypatch):
    def replace(*paths, real=os.replace):
        if next(steps) <= 0:
            raise Killed
        real(*paths)

    for last_step in itertools.count():
        prefix, steps = Prefix(restore_prefix_0_2(tmp_path / str(last_step))), itertools.count(last_step, -1)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace)
            try:
                prefix.tidy()
                break
            except Killed:
                pass
        prefix.tidy()
        builds = prefix.manifests()
        assert [damage(build) for build in builds] == [None] * 3
        assert all(prefix.lifecycle.of(build.build).recorded_since for build in builds)
        assert holds(builds[-1])
        assert len(list(prefix.path.glob("tuning/*/cpu*"))) == 4
    assert last_step > 10


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_its_tunings_move_into_one_folder_and_reach_what_they_did(second_release, tool):
    def seen():
        job = {"SLURM_JOB_PARTITION": "cpu", "SLURM_NTASKS_PER_NODE": 2, "SLURM_CPUS_PER_TASK": 4}
        loaded = in_module_shell(tool, "bash", f"module load {MODULE}; env -0", second_release.modulepath, env=job)
        records = [tunings.by_partition(event_loop)["cpu"].model_dump(mode="json") for event_loop in (False, True)]
        return variables(loaded).get("HVDKIT_TUNED"), records

    tunings = Tunings(second_release, MODULE)
    stored = [json.loads((tunings.shared / name).read_text()) for name in ("cpu.json", "event-loop/cpu.json")]
    assert seen() == ("HOROVOD_FUSION_THRESHOLD=8388608", stored)
    second_release.tidy()
    assert not (tunings.shared / "event-loop").exists()
    assert seen() == ("HOROVOD_FUSION_THRESHOLD=8388608", stored)
    tunings.save(tunings.by_partition(event_loop=True)["cpu"])
    assert sorted(path.name for path in tunings.shared.iterdir()) == ["cpu.json", "cpu.tcl"]
