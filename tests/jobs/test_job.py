"""`hvdkit job`. tests/verify submits its scripts to real schedulers."""

import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hvdkit.cli.options import seconds
from hvdkit.errors import InputError
from hvdkit.jobs.script import job_script
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.site.file import load_site
from hvdkit.site.model import Site
from support.commands import hvdkit, refusal
from support.machine import write_program

SITE = """
[scheduler]
kind = "{kind}"
account = "physics"
[partition.small]
queue = "short"
cores_per_node = 8
ranks_per_node = 8
env = {{ UCX_TLS = "rc" }}
[partition.gpu]
cores_per_node = 64
gpus_per_node = 4
"""
AWKWARD = st.text(
    st.sampled_from(" '\"$[]{}\\`!#;*?~&|<>()%=\n\r\té\udcffa") | st.characters(min_codepoint=1, codec="utf-8")
)


@pytest.fixture
def site(tmp_path):
    def site(kind):
        (tmp_path / "site.toml").write_text(SITE.format(kind=kind))
        return tmp_path / "site.toml"

    return site


def test_a_slurm_script_asks_for_the_partition_and_launches_the_command(publish, prefix, site):
    module = publish().module
    words = ["--site", site("slurm"), "--prefix", prefix.path, "--nodes", 3, "--time", "90m", "--partition", "gpu"]
    lines = hvdkit("job", module, *words, "--", "python", "train.py", "--nodes", "--", "a b").stdout.splitlines()
    assert {line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")} == {
        *("--job-name=horovod", "--nodes=3", "--ntasks-per-node=4", "--cpus-per-task=16", "--time=1:30:00"),
        *("--account=physics", "--partition=gpu", "--gres=gpu:4", "--mem=0", "--distribution=block:block"),
    }
    assert lines[-1].startswith("srun --mpi=pmix --nodes=3 --ntasks=12 --ntasks-per-node=4 --cpus-per-task=16 ")
    assert lines[-1].endswith(" python train.py --nodes -- 'a b'")


def test_a_pbs_script_selects_chunks_and_forwards_its_variables(publish, prefix, site):
    build = SelectedBuild(load_site(site("pbs")), prefix, publish())

    def script(partition):
        job = build.job(partition, across_nodes=True)
        return job_script(prefix, build.manifest, job, 2, 26 * 3600, ["python", "train.py"]).splitlines()

    small = script("small")
    assert [line.removeprefix("#PBS ") for line in small if line.startswith("#PBS")] == [
        *("-N horovod", "-l select=2:mpiprocs=8:ncpus=8", "-l walltime=26:00:00"),
        *("-A physics", "-q short", "-l place=scatter:excl"),
    ]
    assert small[8] == 'cd "$PBS_O_WORKDIR" || exit 1'
    for expected in ("mpirun --map-by ppr:8:node ", "-x UCX_TLS ", "-n 16 ", " rank 8 1 "):
        assert expected in small[-1]
    assert "#PBS -l select=2:mpiprocs=4:ncpus=64:ngpus=4" in script("gpu")


@pytest.mark.parametrize("kind", ["slurm", "pbs"])
def test_any_text_reaches_the_command_unchanged(publish, prefix, tmp_path, monkeypatch, kind):
    for name in ("LMOD_CMD", "MODULES_CMD"):
        monkeypatch.delenv(name, raising=False)
    manifest, launcher = publish(), write_program(tmp_path / "launch 'it'", 'printf "%s\\0" "$VALUE" "$1"; shift; "$@"')
    program = write_program(tmp_path / "program", 'printf "%s\\0" program "$@"')
    write_program(tmp_path / "scontrol", "echo node1")
    env = {"PBS_O_WORKDIR": tmp_path, "PATH": f"{tmp_path}:/usr/bin:/bin"}

    @settings(derandomize=True, database=None, deadline=None, max_examples=30)
    @given(st.lists(AWKWARD.filter(lambda word: word != ":"), max_size=5), AWKWARD.filter(str.isprintable))
    @example(["{ranks}", "$(touch x)", "\r\n#SBATCH --nodes=9", "\udcff\\x41'", ""], "$HOME `id` '")
    def check(arguments, value):
        partition = {"launcher": [str(launcher), "{ranks}"], "env": {"VALUE": f"<{value}>"}}
        site = Site(scheduler={"kind": kind}, partition={"p": partition})
        job = SelectedBuild(site, prefix, manifest).job(None, across_nodes=True)
        script = job_script(prefix, manifest, job, 2, 60, [str(program), *arguments]).encode()
        assert b"\r" not in script
        assert b"\n#SBATCH --nodes=9" not in script
        done = subprocess.run(["bash"], input=script, capture_output=True, env=env)
        assert os.fsdecode(done.stdout).split("\0")[:-1] == [f"<{value}>", "2", "program", *arguments], done.stderr

    check()


@pytest.mark.parametrize("command", [["--gres=gpu", "python"], ["echo", ":", "b"], ["A=1", "python"], ["python a.py"]])
def test_words_that_a_launcher_would_take_for_its_own_are_refused(publish, prefix, site, command):
    build = SelectedBuild(load_site(site("slurm")), prefix, publish())
    with pytest.raises(InputError, match="auncher"):
        job_script(prefix, build.manifest, build.job(None, across_nodes=True), 1, 60, command)


def test_the_command_must_follow_two_dashes():
    assert "after `--`" in refusal("job", "python", "train.py")


def test_times_are_read_as_people_write_them():
    assert {seconds(text, "") for text in ("90", "90m", "90 min", "1.5h", "1h30m", "1:30:00", "5400S")} == {5400}
    assert seconds("1-02:00:00", "") == seconds("1 day 2 hours", "") == 26 * 3600
    for text in ("1:30", "0", "", "-5", "soon", "2h later", "9" * 400):
        with pytest.raises(InputError, match="not a length of time"):
            seconds(text, "--time")


def test_a_prefix_behind_a_link_has_modules_that_resolve(publish, prefix, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    prefix.path.symlink_to("far/away")
    manifest = publish()
    prefix.switch(manifest.model_copy(update={"folder": manifest.folder.resolve()}))
    assert (prefix.modulepath / manifest.module).is_file()
