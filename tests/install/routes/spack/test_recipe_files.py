"""The Spack recipe, as far as it can be tested without Spack."""

import importlib
import re

import yaml

from hvdkit.plan import recipe
from hvdkit.plan.recipe import horovod_variables
from hvdkit.resources import RECIPES
from support.commands import ROOT, hvdkit_json

series = importlib.import_module("recipes.spack_repo.hvdkit.series")


def test_the_recipe_and_the_plan_take_horovods_variables_from_one_file(monkeypatch):
    assert series.variables.__file__ == horovod_variables.__file__ == str(RECIPES / "horovod_variables.py")
    monkeypatch.setattr(horovod_variables, "build_variables", lambda _: [horovod_variables.Variable("NEW", "1", "")])
    assert hvdkit_json("plan")["build_env"].keys() == {"CXX", "NEW"}
    package = (recipe.SPACK_REPOSITORY / "packages/py_horovod/package.py").read_text()
    assert not re.search(r"HOROVOD_[A-Z]", package)


def test_both_routes_build_the_same_source():
    assert series.changes.patches() == recipe.patches() != {}
    assert series.changes.added_files() == recipe.added_files() != {}
    source = yaml.safe_load(series.HOROVOD.read_text())
    assert (source["version"], source["sha256"]) == (recipe.recipe().version, recipe.recipe().sha256)
    package = (recipe.SPACK_REPOSITORY / "packages/py_horovod/package.py").read_text()
    assert re.findall(r"(?m)^ +version\(.*", package) == ['    version(HOROVOD["version"], sha256=HOROVOD["sha256"])']


def test_any_change_to_the_series_gives_spack_another_spec(tmp_path):
    steps = [("patches/series", ""), ("patches/a", "1"), ("patches/b", "1"), ("patches/series", "a\nb\n")]
    steps += [("patches/series", "b\na\n"), ("patches/a", "2"), ("added/new.py", "1")]
    checksums = set()
    for name, text in steps:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        checksums.add(series.changes.checksum(tmp_path))
    assert len(checksums) == 5


def test_the_index_leads_a_git_url_to_the_repository():
    (path,) = yaml.safe_load((ROOT / "spack-repo-index.yaml").read_text())["repo_index"]["paths"]
    assert yaml.safe_load((ROOT / path / "repo.yaml").read_text())["repo"]["namespace"] == (ROOT / path).name


def test_the_frameworks_file_lists_all_that_horovod_needs():
    listed = yaml.safe_load((RECIPES / "environments/frameworks.yaml").read_text())["packages"]
    assert {f"py-{name}" for name in recipe.recipe().requirements} <= listed.keys()
