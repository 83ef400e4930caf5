"""A damaged build is noticed, costs only itself, and is never deleted unasked."""

import itertools
import os
import shutil

import pytest

from hvdkit.publish import build_folders
from support.commands import hvdkit, hvdkit_json
from support.published import delete


def loads(prefix, name):
    return (prefix.modulepath / name).resolve().parent


DAMAGE = {
    "cut short": lambda path: path.write_text(path.read_text()[:99]),
    "moved aside": lambda path: path.rename(path.with_suffix(".bad")),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_live_build_with_a_damaged_manifest_can_be_left_and_removed(publish, prefix, at, damage):
    earlier, live = publish(), publish()
    prefix.switch(live)
    DAMAGE[damage](live.folder / "manifest.json")

    listed = hvdkit("list", *at)
    assert any(live.build in line and "live, damaged" in line for line in listed.stdout.splitlines())
    assert "Switch first" in hvdkit("remove", live.build, "--yes", "--force", *at, check=False).stderr
    assert hvdkit_json("default", live.module, "--previous", *at)["previous"] == live.build
    assert loads(prefix, live.module) == earlier.folder
    assert live.folder.exists()
    hvdkit("remove", live.build, "--yes", "--force", *at)
    assert list(prefix.builds.iterdir()) == [earlier.folder]
    assert not list(prefix.modulepath.glob(f"{live.build}*"))


@pytest.mark.parametrize("name", ["horovod/torch/__init__.py", "_horovod_autoload.py"])
def test_a_change_to_any_of_horovods_files_is_noticed(publish, plan, tmp_path, name):
    (file := tmp_path / "packages" / name).parent.mkdir(parents=True)
    file.write_text("as built")
    build = publish(environment=plan.environment.model_copy(update={"site_packages": tmp_path / "packages"}))
    assert build_folders.damage(build) is None
    file.write_text("edited")
    assert str(file) in build_folders.damage(build)


def test_a_module_goes_with_its_damaged_builds(publish, prefix, at):
    live, _ = publish(), publish()
    (live.folder / "manifest.json").write_text("{")
    assert len(hvdkit_json("remove", live.module, "--yes", "--force", *at)["removed"]) == 2
    assert not [*prefix.builds.iterdir(), *prefix.modulepath.glob("horovod/*")]


def test_the_next_install_keeps_a_build_without_a_manifest(publish, prefix):
    live = publish()
    (live.folder / "manifest.json").rename(live.folder / "manifest.bad")
    stranger = prefix.builds / "1.0-restored-from-tape-20250101.abcd"
    stranger.mkdir()
    publish()
    assert (prefix.modulepath / live.module).resolve() == live.folder / "modulefile"
    assert (live.folder / "modulefile").exists() and stranger.exists()


def test_what_an_interrupted_install_left_is_cleared(prefix):
    with prefix.installing():
        folder = prefix.new_folder("horovod/0.28.1-pytorch-openmpi")
    with prefix.installing():
        assert not folder.exists()


def test_a_damaged_manifest_keeps_its_place_in_a_hierarchy(publish, prefix, tmp_path):
    live = publish()
    prefix.link(live, tmp_path / "openmpi")
    links = sorted((tmp_path / "openmpi/horovod").iterdir())
    (live.folder / "manifest.json").write_text("{")
    publish(module="horovod/0.28.1-another")
    assert sorted((tmp_path / "openmpi/horovod").iterdir()) == links


class Killed(BaseException):
    pass


def test_a_remove_that_is_killed_at_any_step_leaves_nothing_that_loads_but_doesnt_work(publish, prefix, monkeypatch):
    def counted(call, steps):
        def step(*args, **options):
            if next(steps) <= 0:
                raise Killed
            return call(*args, **options)

        return step

    for last_step in itertools.count():
        build = publish()
        files = set(build.folder.iterdir())
        with monkeypatch.context() as patch:
            steps = itertools.count(last_step, -1)
            for name in ("unlink", "rmdir", "rename", "replace"):
                patch.setattr(os, name, counted(getattr(os, name), steps))
            try:
                delete(prefix, build)
                break
            except Killed:
                pass
        assert {path for path in files if path.exists()} in (files, set())
        assert all(link.exists() for link in prefix.modulepath.glob("horovod/[0-9]*"))
        prefix.tidy()
        if build.folder.exists():
            delete(prefix, build)
        assert not list(prefix.builds.iterdir())
        shutil.rmtree(prefix.path)
    assert last_step > 10


def test_removing_the_target_of_an_interrupted_switch_leaves_lmod_a_module(publish, prefix):
    live, other = publish(), publish()
    for_lmod = prefix.modulepath / f"{live.module}.lua"
    for_lmod.unlink()
    for_lmod.symlink_to(other.folder / "modulefile.lua")
    delete(prefix, other)
    assert for_lmod.resolve() == live.folder / "modulefile.lua"


def test_a_changed_file_shows_in_verify_and_default(publish, at):
    _, candidate = publish(), publish()
    (candidate.folder / "module.lua").write_text("")
    done = hvdkit("verify", "--only", "gpu", *at, check=False)
    assert done.returncode == 1
    assert "FAIL  files" in done.stdout and f"{candidate.folder}/module.lua is empty" in done.stdout
    assert "module.lua is empty" in hvdkit("default", candidate.build, *at, check=False).stderr


def test_a_latin_1_modulerc_is_read(publish, prefix, at):
    build = publish()
    rc = prefix.modulepath / "horovod/.modulerc"
    rc.write_bytes(rc.read_bytes() + "# geändert\n".encode("latin-1"))
    assert hvdkit_json("list", *at)["builds"][0]["default"]
    hvdkit("default", build.module, *at)
