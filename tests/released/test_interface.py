"""Programs written against the release keep working. The tests of `spack`, `download` and `tune` check their keys."""

import json
import re

import pytest
from typer.main import get_command

from hvdkit.cli.main import app
from hvdkit.results.check_names import required_names, tags
from hvdkit.verify.check_variables import require_known_variables
from support.commands import ROOT, hvdkit, hvdkit_json
from support.released import EARLIER_BUILD, INTERFACE, MODULE, assert_has_released_keys


@pytest.mark.parametrize("command", INTERFACE["commands"])
def test_commands_and_flags_remain(command):
    flags = {flag for parameter in get_command(app).commands[command].params for flag in parameter.opts}
    assert set(INTERFACE["commands"][command]) <= flags


@pytest.mark.parametrize(
    ("name", "words", "exit_code"),
    [
        ("detect", ["detect"], 0),
        ("plan", ["plan"], 0),
        ("list", ["list", "--prefix=prefix"], 0),
        ("job", ["job", "--prefix=prefix", "--", "true"], 0),
        ("report", ["report", "--prefix=prefix"], 0),
        ("default", ["default", MODULE, "--previous", "--prefix=prefix"], 0),
        ("remove", ["remove", EARLIER_BUILD, "--yes", "--force", "--prefix=prefix"], 0),
        ("tune --forget", ["tune", "--partition=cpu", "--forget", "--prefix=prefix"], 0),
        ("verify --dry-run", ["verify", "--local", "--dry-run", "--prefix=prefix"], 0),
        ("explain", ["explain", "job.out"], 1),
        ("imports", ["imports", "train.py"], 1),
        ("error", ["list", "--site=absent"], 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_keys_and_exit_codes_remain(old_prefix, name, words, exit_code):
    folder = old_prefix.parent
    (folder / "job.out").write_text("ImportError: libmpi.so.40: cannot open shared object file: No such file\n")
    (folder / "train.py").write_text("import absent\n")
    done = hvdkit(words[0], "--json", *words[1:], cwd=folder, check=False)
    assert done.returncode == exit_code, done.stderr
    assert_has_released_keys(name, json.loads(done.stdout))


def test_json_keys_remain_where_a_real_build_is_needed(horovod):
    assert_has_released_keys("install", horovod.result)
    assert_has_released_keys("doctor", hvdkit_json("doctor", "--python", horovod.python))


def test_check_names_and_groups_remain():
    names = [*INTERFACE["check_groups"], *INTERFACE["check_names"]]
    assert required_names(names) == names
    assert tags(INTERFACE["check_groups"]) == [f"--tag=^({'|'.join(INTERFACE['check_groups'])})$"]


def test_check_variables_remain():
    for check, variables in INTERFACE["check_variables"].items():
        require_known_variables([*variables, *(f"{check}.{variable}" for variable in variables)])


def test_spack_variants_remain():
    package = (ROOT / "recipes/spack_repo/hvdkit/packages/py_horovod/package.py").read_text()
    assert set(INTERFACE["spack_variants"]) <= set(re.findall(r'variant\(\s*"(\w+)"', package))


def test_the_paths_of_checks_stacks_and_recipes_remain():
    assert [path for path in INTERFACE["paths"] if not (ROOT / path).is_file()] == []
