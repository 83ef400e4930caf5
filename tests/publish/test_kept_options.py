"""A new build of a module keeps the options of the live one."""

import pytest

from hvdkit.install.upgrade import differences
from support.commands import hvdkit, hvdkit_json
from support.machine import stand_in_compiler, stand_in_mpi


@pytest.fixture(autouse=True)
def site(prefix):
    prefix.path.mkdir()
    (prefix.path / "site.toml").touch()
    return prefix.path / "site.toml"


def has_gloo(*words):
    return "HOROVOD_WITHOUT_GLOO" not in hvdkit_json("plan", *words)["build_env"]


def test_options_are_kept_unless_others_are_given(publish, at):
    publish({"stack": "pytorch", "gloo": True})
    assert "--gloo" in hvdkit("plan", "pytorch", *at).stderr
    asked = (["pytorch"], ["pytorch", "--no-gloo"], ["pytorch", "--fresh"], ["tensorflow"], ["pytorch", "--mpi=mpich"])
    assert [has_gloo(*words, *at) for words in asked] == [True, False, False, False, False]


def test_a_compiler_and_an_mpi_folder_are_kept(publish, at, tmp_path):
    mpi = stand_in_mpi(tmp_path / "mpi", "Open MPI v5.0.3, package: Open MPI")
    compiler = stand_in_compiler(tmp_path / "g++", "13.2.0")
    publish({"mpi": str(mpi), "compiler": str(compiler)})
    planned = hvdkit("plan", *at).stdout
    assert str(mpi) in planned and str(compiler) in planned


def test_a_build_that_was_never_live_passes_nothing_on(publish, at):
    publish({"gloo": True})
    publish({"gloo": False})
    assert has_gloo(*at)


def test_what_differs_is_named(publish, site):
    old = publish({"gloo": True}).model_copy(update={"python_packages": {"numpy": "2.1", "six": "1"}})
    site.write_text('[env]\nNCCL_DEBUG = "INFO"')
    new = publish({}).model_copy(update={"python_packages": {"numpy": "2.2", "six": "1"}})
    said = " ".join(differences(old, new))
    assert all(fact in said for fact in ("--gloo", "NCCL_DEBUG (none) -> INFO", "numpy 2.1 -> 2.2"))
    assert "six" not in said and "HVDKIT_BUILD" not in said
