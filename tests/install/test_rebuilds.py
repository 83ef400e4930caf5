"""One story: while a job runs, three installs start at once in the prefix of its module."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.commands import ROOT, Installed, hvdkit, hvdkit_json, refusal
from support.machine import SUM, in_module_shell


@pytest.fixture(scope="module")
def story(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    shipped = (ROOT / "envs/tensorflow.yml").read_text()
    (folder / "tensorflow.yml").write_text(shipped + "variables: {CHANGED: 1}\n")
    (folder / "site.toml").write_text('[mpi.openmpi]\nlauncher = "false"\n')  # as on a login node
    record = shutil.copy(published.folder / "tensorflow.yml", folder / "from-record.yml")
    login_node = [record, "--site", folder / "site.toml", "--skip-ranks"]
    waiting = f"import os, time\nwhile not os.path.exists({str(folder / 'go')!r}): time.sleep(0.2)\n{SUM}"
    with ThreadPoolExecutor(4) as pool:
        job = pool.submit(published.ranks, 2, "python", "-c", waiting, timeout=900)
        try:
            requests = [[folder / "tensorflow.yml"], [folder / "tensorflow.yml"], login_node]
            done = list(pool.map(lambda words: hvdkit("install", *words, *at(published), "--json"), requests))
            changed, _, other = (Installed(json.loads(each.stdout)) for each in done)
            waited = loads(published)
            unverified = hvdkit("default", changed.module, *at(published), check=False)
            hvdkit("default", changed.module, "--force", *at(published))
        finally:
            (folder / "go").touch()
    return SimpleNamespace(
        done=done, changed=changed, other=other, waited=waited, unverified=unverified, job=job.result()
    )


def at(install):
    return ["--prefix", install.prefix]


def loads(install, name="horovod"):
    script = f'module load {name}; echo "$HVDKIT_BUILD"'
    return in_module_shell("lmod", "bash", script, install.prefix / "modules").stdout.strip()


def test_the_same_request_is_built_once_and_nothing_is_compiled_twice(story):
    first, second, _ = (json.loads(each.stdout) for each in story.done)
    assert first["build"] == second["build"]
    assert sorted([first["built"], second["built"]]) == [False, True]
    said = "".join(each.stderr for each in story.done)
    assert (said.count("Waiting for another hvdkit"), said.count("compiled before")) == (2, 2)


def test_a_later_build_waits_under_its_own_name_until_it_is_verified(story, published):
    assert story.changed.module.startswith(f"{published.module}-")
    assert story.waited == str(published.folder)
    assert loads(published, story.changed.module) == str(story.changed.folder)
    assert (story.unverified.returncode, "hvdkit verify" in story.unverified.stderr) == (1, True)


def test_a_running_job_keeps_its_files(story):
    assert story.job.stdout.count("size=2 sum=3") == 2


def test_an_install_is_repeated_from_its_record(story, published):
    for packages in ("conda_packages", "python_packages"):
        assert story.other.manifest[packages] == published.manifest[packages]


def test_skipped_ranks_are_on_record(story, published):
    assert story.other.manifest["audit"]["ranks"] == "skipped"
    lines = hvdkit("list", *at(published)).stdout.splitlines()
    assert [line.split()[0] for line in lines if "skipped the ranks" in line] == [story.other.module]


def test_going_back_and_removing(story, published):
    assert loads(published) == str(story.changed.folder)
    assert "Switch first" in refusal("remove", story.changed.module, "--yes", "--force", *at(published))
    hvdkit("default", published.module, "--previous", *at(published))
    assert loads(published) == str(published.folder)

    assert hvdkit("remove", story.changed.module, *at(published), input="\n", check=False).returncode == 1
    assert story.changed.folder.exists()
    hvdkit("remove", story.changed.module, "--force", *at(published), input="y\n")
    assert not story.changed.folder.exists()

    (published.prefix / "builds" / "notes").mkdir()
    hvdkit("remove", "horovod", "--yes", "--force", *at(published))
    assert loads(published) == str(story.other.folder)
    assert {path.name for path in (published.prefix / "builds").iterdir()} == {"notes", story.other.folder.name}
    assert [build["module"] for build in hvdkit_json("list", *at(published))["builds"]] == [story.other.module]


def test_a_manifest_alone_repeats_its_build_under_another_prefix(main_job, scratch):
    """It asks for an older package than a fresh solve would take."""
    manifest = main_job.install.manifest
    manifest["python_packages"]["six"] = "1.16.0"
    manifest["folder"] = manifest["spec"]["stack_content"]["path"] = "/on/another/machine"
    (scratch / "manifest.json").write_text(json.dumps(manifest))
    words = ["--like", scratch / "manifest.json", "--prefix", scratch / "prefix", "--skip-ranks"]
    repeated = Installed(hvdkit_json("install", *words))
    for key in ("conda_packages", "python_packages", "spec"):
        assert repeated.manifest[key] == manifest[key]
    assert not hvdkit_json("install", *words)["built"]


def test_a_build_whose_extension_was_emptied_is_made_again(horovod, scratch):
    words = ["--like", horovod.folder, "--prefix", scratch / "prefix", "--skip-ranks"]
    damaged = Installed(hvdkit_json("install", *words))
    extension = Path(damaged.manifest["audit"]["extensions"]["tensorflow"])
    extension.unlink()  # it is linked to the cache's
    extension.touch()
    done = hvdkit("install", *words, "--json")
    assert json.loads(done.stdout)["built"] and f"{extension} is empty" in done.stderr
    assert not hvdkit_json("install", *words)["built"]
