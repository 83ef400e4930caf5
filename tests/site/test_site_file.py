from pathlib import Path

import pytest

from hvdkit.errors import InputError
from hvdkit.site.file import find_site, load_site
from hvdkit.site.folders import Folders
from support.commands import ROOT, refusal

CLEAN = '[cuda]\narch = [80, 90]\n[mpi.openmpi]\nmodules = ["gcc/13", "openmpi/5"]\nenv = { N = "1" }\n'


def site_from(tmp_path, content):
    (tmp_path / "site.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_site(tmp_path / "site.toml")


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("mpi.openmpi", "mpi.OpenMPI"),
        CLEAN.replace("mpi.openmpi", 'mpi."Open MPI"'),
        CLEAN.replace("[80, 90]", '["sm_90", "sm_80"]'),
        CLEAN.replace("[80, 90]", "[8.0, 9.0]"),
        CLEAN.replace("[80, 90]", '"8.0;9.0"'),
        CLEAN.replace('["gcc/13", "openmpi/5"]', '"gcc/13 openmpi/5"'),
        CLEAN.replace('"1"', "1"),
        CLEAN.replace('"1"', "true"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(tmp_path, typed):
    site = site_from(tmp_path, typed)
    assert site.cuda.arch == [80, 90]
    assert site.mpi["openmpi"].modules == ["gcc/13", "openmpi/5"]
    assert site.mpi["openmpi"].env == {"N": "1"}


def test_paths_are_relative_to_the_file_and_expand_home_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", "/scratch/me")
    site = site_from(tmp_path, 'prefix = "sw/../apps"\ncache_dir = "~/cache"\nbuild_dir = "$SCRATCH/b"')
    assert (site.prefix, site.cache_dir) == (tmp_path / "apps", Path.home() / "cache")
    assert site.build_dir == Path("/scratch/me/b")


def test_an_option_wins_over_a_variable_and_that_over_the_file(tmp_path, monkeypatch):
    site = site_from(tmp_path, 'prefix = "/file"\ncache_dir = "/file"\nbuild_dir = "/file"')
    monkeypatch.setenv("HVDKIT_PREFIX", "/variable")
    monkeypatch.setenv("HVDKIT_CACHE_DIR", "/variable")
    monkeypatch.delenv("HVDKIT_BUILD_DIR", raising=False)
    assert Folders.choose(site, Path("/option")) == Folders(Path("/option"), Path("/variable"), Path("/file"))


def test_all_mistakes_are_reported_at_once_with_file_key_and_cause(tmp_path):
    (tmp_path / "s.toml").write_text('prefx = "/a"\ncpu = "zen33"\n[mpi.a]\nmoduls = []\n[cuda]\narch = "ampere"')
    message = refusal("plan", "--site", tmp_path / "s.toml")
    for expected in (
        "s.toml: prefx: unknown key; did you mean 'prefix'?",
        "s.toml: mpi.a.moduls: unknown key; did you mean 'modules'?",
        "s.toml: cuda.arch: 'ampere' is not a GPU architecture",
        "did you mean 'zen3'?",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("prefix = /sw", "not valid TOML.*line 1"),
        ("format = 2", "needs a newer hvdkit"),
        ('mpi = "openmpi"', r"expected a table, written \[mpi\]"),
        ('prefix = "$NOT_SET_ANYWHERE/x"', r"\$NOT_SET_ANYWHERE is not set"),
        ('modules = ["a;b"]', "not a module name"),
        ('[env]\n"A B" = "1"', "not a variable name"),
        ('[env]\nA = "1\\n2"', "line break"),
        ('env.PATH = "$PATH:/x"', "only be added in front"),
        ('env.LD_LIBRARY_PATH = "/x"', r'write LD_LIBRARY_PATH = "/x:\$LD_LIBRARY_PATH"'),
        ("[mpi.OpenMPI]\n[mpi.open-mpi]", "the same name"),
        ("[mpi.openmpi]\n[partition.a.mpi.opnmpi]", "did you mean 'openmpi'"),
        ("[partition.a.mpi.b]\npim = 1", "partition.a.mpi.b.pim: unknown key; did you mean 'pmi'"),
        ("prefix = 'é'".encode("utf-16"), "save it as UTF-8"),
        ("#" * (2 << 20), "larger than the limit"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        site_from(tmp_path, content)


def test_the_example_site_file_is_valid():
    site = load_site(ROOT / "envs" / "site-slurm.toml")
    assert set(site.mpi) == {"mvapich2-gdr", "intelmpi", "openmpi"}
    assert all(entry.modules for entry in site.mpi.values())
    assert site.scheduler.kind == "slurm"


@pytest.mark.parametrize("typed", ['"--qos gpu -N 2"', '["--qos gpu", "-N 2"]', '["--qos", "gpu", "-N", 2]'])
def test_an_option_and_its_value_are_two_words(tmp_path, typed):
    assert site_from(tmp_path, f"scheduler.options = {typed}").scheduler.options == ["--qos", "gpu", "-N", "2"]


@pytest.mark.parametrize(("variable", "folder"), [("HVDKIT_PREFIX", ""), ("XDG_DATA_HOME", "hvdkit")])
def test_the_prefixs_site_file_is_found_however_the_prefix_is_named(tmp_path, monkeypatch, variable, folder):
    monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "site.toml").touch()
    assert find_site().file == tmp_path / folder / "site.toml"
