"""horovodrun and horovod.run, on two hosts joined by real ssh, with the install's MPI and three from conda-forge."""

import base64
import json
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.isolation import ONLY_LOOPBACK

PROGRAMS = Path(__file__).parent / "programs"
MPIS = {"mpich": "mpich", "mvapich": "mvapich", "openmpi5": "openmpi 5.*"}
PICKLE_IN_BASE64 = r"\bgA[UW][A-Za-z0-9+/](?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})+"
PASSWORD = "hunter2 'é' \"$HOME\" `x` \\ ="
JOBS_WITH_A_KEY = ["gloo", "elastic", "run gloo", "run mpi", "run elastic", "run jsrun", *MPIS]


@pytest.fixture(scope="module")
def jobs(horovod, from_conda_forge, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    openssh = from_conda_forge("openssh", "openssh") / "bin"
    mpis = [f"{name}={from_conda_forge(name, spec)}" for name, spec in MPIS.items()]
    words = ["sh", PROGRAMS / "two_hosts.sh", openssh, "python", PROGRAMS / "launcher_jobs.py", *mpis]
    done = horovod.run(*words, cwd=folder, env={"LAB_PASSWORD": PASSWORD}, timeout=600, check=False)
    log = done.stdout + done.stderr
    (folder / "log").write_text(log)
    print(f"The jobs' output is in {folder / 'log'}")
    results = json.loads((folder / "results.json").read_text())
    return SimpleNamespace(ranks=results["ranks"], command_lines="\n".join(results["command lines"]), log=log)


def column(jobs, job, name):
    return [rank[name] for rank in jobs.ranks[job]]


@pytest.mark.parametrize(("job", "hosts"), [("gloo", ["head", "node"]), ("mpi", ["head", "head"])])
def test_horovodrun_connects_the_ranks(jobs, job, hosts):
    assert column(jobs, job, "host") == hosts
    assert column(jobs, job, "sums") == [[2], [2]]


def test_ranks_get_the_variables_of_torch_distributed(jobs):
    assert column(jobs, "gloo", "torch") == [["0", "2", "0", "1"], ["1", "2", "0", "1"]]
    for mpi in MPIS:
        assert column(jobs, mpi, "torch") == [["0", "3", "0", "1"], ["1", "3", "0", "2"], ["2", "3", "1", "2"]]
    assert column(jobs, "odd folder", "address") == ["node"]


def test_elastic_job_gains_a_host_and_loses_one(jobs):
    assert column(jobs, "elastic", "host") == ["head"]
    assert column(jobs, "elastic", "sums") == [[1, 2, 1]]


@pytest.mark.parametrize("job", ["run gloo", "run mpi", "run elastic"])
def test_horovod_run_returns_a_result_from_each_host(jobs, job):
    assert sorted(column(jobs, job, "host")) == ["head", "node"]


def test_jsrun_is_reached(jobs):
    assert column(jobs, "run jsrun", "host") == ["head"]


@pytest.mark.parametrize("mpi", MPIS)
def test_other_launchers_connect_ranks_on_uneven_hosts_over_the_given_ssh_port(jobs, mpi):
    assert column(jobs, mpi, "host") == ["head", "node", "node"]
    assert column(jobs, mpi, "size") == [3, 3, 3]


def test_hydra_is_told_the_network_interface(jobs):
    assert re.search(r"mpirun -l .*-launcher ssh +-iface eth0 ", jobs.command_lines)


def test_each_job_has_one_key_of_its_own(jobs):
    keys = [set(column(jobs, job, "key")) for job in JOBS_WITH_A_KEY]
    assert [len(of_job) for of_job in keys] == [1] * len(keys)
    assert len(set.union(*keys) - {None}) == len(keys)


def test_rank_does_not_start_when_ssh_drops_the_key(jobs):
    assert jobs.ranks["no stdin"] == "refused"
    assert "<stderr>:Horovod: no job key arrived" in jobs.log


def test_plain_mpi_job_gets_no_key(jobs):
    assert column(jobs, "mpi", "key") == [None, None]


@pytest.mark.parametrize("place", ["command_lines", "log"])
def test_key_and_token_stay_off_command_lines_and_out_of_the_verbose_log(jobs, place):
    text = getattr(jobs, place)
    pickles = [base64.b64decode(word) for word in re.findall(PICKLE_IN_BASE64, text)]
    assert any(b"Settings" in pickled for pickled in pickles), "task_fn's argument should be among those searched"
    assert "_HOROVOD_SECRET_KEY" in text, "so should the commands that pass the key on"
    for job in JOBS_WITH_A_KEY:
        encoded = column(jobs, job, "key")[0]
        key = pickle.loads(base64.b64decode(encoded))
        forms = [encoded, key.hex(), repr(key), *filter(None, column(jobs, job, "token"))]
        leaked = any(form in text for form in forms) or any(key in pickled for pickled in pickles)
        assert not leaked, job


def test_interfaces_that_hydra_cannot_take_are_left_out_with_a_warning(horovod):
    program = (
        "from horovod.runner.mpi_run import _hydra_interface_option as option\n"
        "print([option(named) for named in ({'lo'}, {'lo', 'ib0'}, {'not-on-this-host'})])"
    )
    done = horovod.run("python", "-c", program)
    assert done.stdout.strip() == "['-iface lo', '', '']"
    assert re.findall(r"only NCCL is held to (.*)\.", done.stderr) == ["ib0, lo", "not-on-this-host"]


def test_the_environment_reaches_every_rank_whole_and_no_command_line_or_log(jobs):
    for job in [*JOBS_WITH_A_KEY, "mpi"]:
        assert set(column(jobs, job, "password")) == {PASSWORD}, job
    assert "hunter2" not in jobs.command_lines
    assert "hunter2" not in jobs.log


def test_a_remote_rank_starts_in_the_launchers_folder_whatever_its_name(jobs):
    assert [Path(folder).name for folder in column(jobs, "odd folder", "folder")] == ["Ada's $HOME work"]


def test_a_rank_left_in_the_launchers_environment_is_not_taken_for_the_new_ones(jobs):
    assert column(jobs, "odd folder", "rank") == ["0"]


def test_ssh_accepts_a_new_host_key_unless_told_not_to_and_never_a_changed_one(jobs):
    assert column(jobs, "new host key", "host") == ["node"]
    assert jobs.ranks["new host key, strict"] == jobs.ranks["changed host key"] == "refused"


def test_a_rank_that_prints_other_bytes_than_utf_8_goes_on(horovod, tmp_path):
    rank = ["sh", "-c", r"printf 'caf\351\n'; seq 100000"]
    words = ["horovodrun", "--gloo", "-np", "1", "--output-filename", tmp_path, *rank]
    done = horovod.run(*ONLY_LOOPBACK, *words, env={"HOME": tmp_path}, timeout=120)
    assert done.stdout.endswith(":100000\n")
    assert (tmp_path / "rank.0/stdout").read_text().startswith("[0]<stdout>:caf\\xe9\n")


def test_a_job_ends_when_nothing_reads_its_output_any_more(horovod, tmp_path):
    job = "horovodrun --gloo -np 2 seq 1000000 | head -n 1"
    assert horovod.run(*ONLY_LOOPBACK, "sh", "-c", job, env={"HOME": tmp_path}, timeout=120).stdout.endswith(":1\n")


@pytest.mark.parametrize(("sites", "ranks"), [("self,vader", "self,vader"), ("", "^openib")])
def test_horovodrun_keeps_the_sites_choice_of_open_mpis_transports(horovod, sites, ranks):
    words = ["horovodrun", "--mpi", "-np", "1", "printenv", "OMPI_MCA_btl"]
    assert horovod.run(*ONLY_LOOPBACK, *words, env={"OMPI_MCA_btl": sites}).stdout.strip().endswith(f":{ranks}")
