"""What the release stored opens whole, and its builds still list, load, verify and roll back."""

import json

import pytest
import tomlkit

from hvdkit.install.download import checked_bundle
from hvdkit.jobs.saved_tuning import Tunings
from hvdkit.publish.manifest import read_manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.results.store import Results
from hvdkit.site.file import load_site
from hvdkit.site.model import Site
from support.commands import ROOT, hvdkit, hvdkit_json, run
from support.machine import MODULE_TOOLS, in_module_shell
from support.released import (
    COMMITS,
    EARLIER_BUILD,
    LIVE_BUILD,
    MODULE,
    STORED,
    assert_has_released_keys,
    key_paths,
    restore_prefix_0_2,
)


def assert_kept(stored, opened):
    """Every stored value is there after opening. New keys may have been added."""
    if isinstance(stored, dict):
        for key in stored.keys() - {"format"}:
            assert_kept(stored[key], opened[key])
    elif isinstance(stored, list):
        for stored_item, opened_item in zip(stored, opened, strict=True):
            assert_kept(stored_item, opened_item)
    else:
        assert opened == stored


def test_the_site_file_opens_whole(old_prefix):
    path = old_prefix / "site.toml"
    opened = load_site(path).model_dump(mode="json")
    assert key_paths(tomlkit.parse(path.read_text()).unwrap()) <= key_paths(opened)
    as_the_release_read_it = json.loads(next(old_prefix.glob("builds/*/manifest.json")).read_text())["site"]
    assert_kept(as_the_release_read_it, opened)


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("builds/*/manifest.json", read_manifest),
        ("results/*/*/*.json", lambda path: next(Results(Site(), Prefix(path.parents[3])).read([path]))),
        ("tuning/*/*.json", lambda path: Tunings(Prefix(path.parents[2]), MODULE).by_partition()["cpu"]),
    ],
    ids=["manifest", "results", "tuning"],
)
def test_a_stored_record_opens_whole(old_prefix, pattern, read):
    path = next(old_prefix.glob(pattern))
    assert_kept(json.loads(path.read_text()), read(path).model_dump(mode="json"))


def test_the_bundle_opens():
    assert checked_bundle(STORED / "bundle") == STORED / "bundle"


def test_its_builds_are_listed_with_their_results(old_prefix):
    builds = hvdkit_json("list", "--prefix", old_prefix)["builds"]
    found = [(build["build"], build["live"], build["default"], build["state"]) for build in builds]
    assert found == [(EARLIER_BUILD, False, False, "stale"), (LIVE_BUILD, True, True, "unverified")]


def test_its_tuning_reaches_jobs(old_prefix):
    job = hvdkit_json("job", "--prefix", old_prefix, "--partition", "cpu", "--", "true")
    assert job["settings"] == {"HOROVOD_CYCLE_TIME": "25", "OMP_NUM_THREADS": "3"}


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_its_module_loads_and_rolls_back(old_prefix, tool):
    def loaded():
        script = 'module load horovod; echo "horovod/${HVDKIT_BUILD##*/}"'
        return in_module_shell(tool, "bash", script, old_prefix / "modules").stdout.strip()

    assert loaded() == LIVE_BUILD
    hvdkit("default", MODULE, "--previous", "--prefix", old_prefix)
    assert loaded() == EARLIER_BUILD
    hvdkit("remove", LIVE_BUILD, "--yes", "--force", "--prefix", old_prefix)
    assert loaded() == EARLIER_BUILD


def test_its_build_verifies(old_prefix_with_horovod):
    verified = hvdkit_json("verify", "--local", "--only=correctness,pytorch", "--prefix", old_prefix_with_horovod)
    assert (verified["passed"], verified["build"]) == (True, LIVE_BUILD)
    assert_has_released_keys("verify", verified)


@pytest.mark.matrix
@pytest.mark.parametrize("commit", COMMITS)
def test_a_build_that_the_release_really_compiles_verifies_and_is_repeated(scratch, commit):
    run("git", "clone", "--no-checkout", ROOT, scratch / "release")
    run("git", "checkout", commit, cwd=scratch / "release")
    at = ["--prefix", scratch / "prefix"]
    old = json.loads(run(scratch / "release/scripts/hvdkit", "install", "pytorch", "--json", *at).stdout)
    assert hvdkit_json("verify", *at)["passed"]
    new = hvdkit_json("install", "--like", old["build"], *at)
    hvdkit("default", new["build"], "--force", *at)
    assert hvdkit_json("default", old["module"], "--previous", *at)["build"] == old["build"]
    assert hvdkit_json("verify", old["build"], "--only=correctness", *at)["passed"]


def test_the_second_releases_build_verifies_before_and_after_its_migration(horovod, scratch):
    prefix = Prefix(restore_prefix_0_2(scratch))
    for build in prefix.builds_of(MODULE):
        (build.folder / "env").symlink_to(horovod.folder / "env")
    at = ["--prefix", prefix.path]
    assert hvdkit_json("verify", MODULE, "--local", "--only=correctness,pytorch", *at)["passed"]
    earlier = hvdkit_json("default", MODULE, "--previous", *at)["build"]
    assert hvdkit_json("verify", earlier, "--local", "--only=correctness,pytorch", *at)["passed"]
