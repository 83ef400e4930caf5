"""`install --python` takes no build from under its users."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.commands import Installed, hvdkit, hvdkit_json, run

WHERE = "import horovod; print(horovod.__file__)"


@pytest.fixture(autouse=True, scope="module")
def _no_copy_of_hvdkit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HVDKIT_TOOL_COPY", "off")
        yield


def borrowing_environment(horovod, folder):
    run(horovod.python, "-m", "venv", "--without-pip", folder)
    packages = next(folder.glob("lib/python3*/site-packages"))
    theirs = horovod.manifest["plan"]["environment"]["site_packages"]
    (packages / "frameworks.pth").write_text(f"import site; site.addsitedir({theirs!r})\n")
    label = next(Path(theirs).glob("torch-*-info"))
    (packages / label.name).symlink_to(label)
    return packages


@pytest.fixture(scope="module")
def own(horovod, tmp_path_factory):
    """A virtual environment that borrows the shared build's frameworks, and two installs for it."""
    folder = tmp_path_factory.mktemp("own")
    packages = borrowing_environment(horovod, folder / "venv")
    at, site = ["--prefix", folder / "prefix"], folder / "site.toml"

    def install(value, *options):
        site.write_text(f'[env]\nTRIED = "{value}"\n')
        words = ["--python", folder / "venv", "--site", site, "--skip-ranks", *options, *at]
        return Installed(hvdkit_json("install", *words))

    first, second = install("first", "--gloo"), install("second")
    (second.folder / "packages/horovod/second.py").touch()  # as if it had other patches
    return SimpleNamespace(first=first, second=second, at=at, install=install, packages=packages, venv=folder / "venv")


def test_the_environment_has_horovod_without_its_module(own):
    assert run(own.venv / "bin/python", "-c", WHERE).stdout.startswith(str(own.packages))
    assert "0.28.1" in run(own.venv / "bin/horovodrun", "--version").stdout


def test_a_second_install_waits_and_keeps_the_first(own):
    assert not own.second.result["live"] and own.second.manifest["spec"]["gloo"]
    assert own.second.result["differences"] == ["Variables: TRIED first -> second."]
    for build in (own.first, own.second):
        assert build.run("python", "-c", WHERE).stdout.startswith(str(build.folder))


def test_the_environment_follows_a_switch_and_a_roll_back(own):
    hvdkit("default", own.second.module, "--force", *own.at)
    assert (own.packages / "horovod/second.py").exists()
    assert hvdkit_json("default", own.first.module, "--previous", *own.at)["build"] == own.first.result["build"]
    assert not (own.packages / "horovod/second.py").exists()


def test_installing_again_mends_the_environments_copy(own):
    (own.packages / "horovod/__init__.py").write_text("")
    assert not own.install("first").result["built"]
    assert (own.packages / "horovod/__init__.py").read_text()


def test_another_environment_of_the_same_name_gets_its_horovod_too(own, horovod, tmp_path):
    packages = borrowing_environment(horovod, tmp_path / "venv")
    other = hvdkit_json("install", "--python", tmp_path / "venv", "--gloo", "--skip-ranks", *own.at)
    assert not other["live"] and (packages / "horovod/__init__.py").exists()


def test_a_new_framework_switches_at_once_because_the_live_build_cannot_load(own):
    path = own.first.folder / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["python_packages"]["torch"] = "2.13.0"
    path.write_text(json.dumps(manifest))
    assert own.install("second").result["live"]
    assert "compiled for torch 2.13.0" in hvdkit("default", own.first.module, "--previous", *own.at).stderr


@pytest.fixture(scope="module")
def again(horovod, workspace, tmp_path_factory):
    """The shared build in a prefix of its own, with an environment on top; then `--python` of each."""
    folder = workspace / tmp_path_factory.mktemp("again").name
    at = ["--prefix", folder / "prefix", "--skip-ranks"]
    live = Installed(hvdkit_json("install", "--like", horovod.folder, *at))
    hvdkit("extend", folder / "train", "tabulate==0.8.10", env={"HVDKIT_BUILD": live.folder})
    run(folder / "train/bin/pip", "install", "--no-deps", "humanize")
    (folder / "site.toml").write_text('[env]\nCHANGED = "1"\n')
    before = run(
        "find", live.folder, folder / "train", "-type", "f", "!", "-name", "*.pyc", "-printf", "%p %i\n"
    ).stdout
    results = [
        hvdkit_json("install", "--python", python, "--gloo", "--site", folder / "site.toml", *at)
        for python in (live.python, folder / "train")
    ]
    after = run("find", live.folder, folder / "train", "-type", "f", "!", "-name", "*.pyc", "-printf", "%p %i\n").stdout
    yield SimpleNamespace(live=live, results=results, untouched=before == after, train=folder / "train", at=at[:2])
    run("rm", "-rf", folder)


def test_a_builds_own_python_makes_a_new_build_beside_it(again):
    first, second = again.results
    assert again.untouched
    assert (first["built"], first["live"], second["build"]) == (True, False, first["build"])
    assert first["build"].startswith(f"{again.live.module}-")


def test_an_environment_moves_to_the_successor_with_its_packages(again):
    old, new = again.live.result["build"], again.results[0]
    hvdkit("default", new["build"], "--force", *again.at)
    assert str(again.train) in hvdkit("remove", old, "--yes", *again.at, check=False).stderr
    moved = hvdkit_json("extend", again.train, "--move", "--force")
    assert (moved["build"], moved["added"]["tabulate"]) == (new["build"], "0.8.10")
    listed = hvdkit_json("list", *again.at)["builds"]
    assert [len(build["environments"]) for build in listed] == [0, 1]
    hvdkit("remove", old, "--yes", "--force", *again.at)
    script = f". {again.train}/bin/activate; python -c 'import humanize, tabulate; {WHERE}'"
    assert run("sh", "-ec", script).stdout.startswith(str(Path(new["activate"]).parent))
