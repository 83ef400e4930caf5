"""horovodrun without a list of hosts, in a two-node allocation of real Slurm where ssh leads nowhere."""

import json
import re
import shlex
from pathlib import Path

import pytest

from support.machine import write_program

RANK = Path(__file__).parent / "programs" / "launcher_rank.py"


@pytest.fixture
def batch_job(horovod, cluster, tmp_path):
    """Runs shell text as a job's script, and returns the job's log."""
    write_program(tmp_path / "bin" / "ssh", 'echo "ssh is not allowed here" >&2; exit 255')

    def batch_job(text, *options):
        setup = f'. {shlex.quote(str(horovod.activate))}\nexport PATH="$PWD/bin:$PATH" HOME="$PWD"'
        words = ["sbatch", "--wait", "--nodes=2", "--time=8", "--mem=4G", "--output=log", *options]
        done = cluster.run(*words, input=f"#!/bin/bash -e\n{setup}\n{text}\n", cwd=tmp_path, check=False)
        log = (tmp_path / "log").read_text()
        assert done.returncode == 0, log
        return log

    return batch_job


@pytest.mark.parametrize(
    ("options", "hosts"),
    [("-np 2", ["node1", "node2"]), ("--gloo -np 3", ["node1", "node1", "node2"])],
    ids=["mpi", "gloo"],
)
def test_the_ranks_spread_over_the_nodes(batch_job, tmp_path, options, hosts):
    batch_job(f"horovodrun --start-timeout 300 {options} python {shlex.quote(str(RANK))} sum")
    ranks = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("sum-*.json"))]
    assert [(rank["host"], rank["sums"]) for rank in ranks] == [(host, [len(hosts)]) for host in hosts]
    places = [(at, len(hosts), hosts[:at].count(host), hosts.count(host)) for at, host in enumerate(hosts)]
    assert [tuple(map(int, rank["torch"])) for rank in ranks] == places


def test_open_mpi_starts_more_ranks_than_the_job_has_tasks(batch_job):
    log = batch_job("horovodrun --mpi --start-timeout 300 -np 4 hostname")
    assert (log.count(":node1\n"), log.count(":node2\n")) == (2, 2)


@pytest.mark.parametrize(("name", "spec"), [("mpich", "mpich"), ("openmpi5", "openmpi 5.*")])
def test_other_launchers_reach_the_nodes(batch_job, from_conda_forge, name, spec):
    programs = shlex.quote(str(from_conda_forge(name, spec) / "bin"))
    log = batch_job(f"PATH={programs}:$PATH horovodrun --mpi --start-timeout 300 -np 3 hostname")
    assert (log.count("node1\n"), log.count("node2\n")) == (2, 1)


def test_which_hosts_are_taken(batch_job):
    program = "from horovod.runner.util import slurm; print(slurm.in_allocation() and slurm.hosts_for({}))"

    def hosts(ranks):
        return f"python -c '{program.format(ranks)}'"

    lines = [
        hosts(1),
        f"SLURM_TASKS_PER_NODE=1,3 {hosts(4)}",
        f"SLURM_TASKS_PER_NODE='4(x2)' {hosts(5)}",
        f"HOROVOD_SLURM=0 {hosts(2)}",
        f"srun --nodes=1 --ntasks=1 {hosts(2)}",
    ]
    assert batch_job("\n".join(lines)).split() == ["node1:1", "node1:1,node2:3", "node1:3,node2:2", "False", "False"]


def test_hydra_gives_ssh_none_of_sruns_options_and_each_node_keeps_its_gpus(batch_job, from_conda_forge, tmp_path):
    """The stand-in for ssh starts Hydra's daemon as PBS's hook would, and Slurm 23.11 and later set that option."""
    ssh = 'case "$*" in *external* | -G*) exit 255; esac; until [ "$1" = node2 ]; do shift; done; shift'
    ssh += '; while [ "$1" = -p ] || [ "$1" = -o ]; do shift 2; done'
    write_program(tmp_path / "bin" / "ssh", f'{ssh}; CUDA_VISIBLE_DEVICES=GPU-b exec sh -c "$*"')
    programs = shlex.quote(str(from_conda_forge("mpich", "mpich") / "bin"))
    variables = "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher HYDRA_LAUNCHER_EXEC=$PWD/bin/ssh"
    launch = "horovodrun --mpi -np 2 --ssh-port 22 --network-interfaces eth0 printenv CUDA_VISIBLE_DEVICES"
    log = batch_job(f"PATH={programs}:$PATH CUDA_VISIBLE_DEVICES=GPU-a {variables} {launch}")
    assert sorted(re.findall(r"\[\d\] GPU-.", log)) == ["[0] GPU-a", "[1] GPU-b"]


@pytest.mark.parametrize(("switch", "network"), [("switch/hpe_slingshot", "Socket"), ("switch/none", "OFI")])
def test_on_slingshot_gloos_separate_steps_use_sockets_and_say_so(batch_job, tmp_path, switch, network):
    answer = f'[ "$2" != config ] || exec echo "SwitchType = {switch}"; exec /usr/bin/scontrol "$@"'
    write_program(tmp_path / "bin" / "scontrol", answer)
    log = batch_job("NCCL_NET=OFI CUDA_VISIBLE_DEVICES=0 horovodrun --gloo --start-timeout 300 -np 2 printenv NCCL_NET")
    assert re.findall(r"<stdout>:(\w+)", log) == [network] * 2
    assert ("--mpi" in log) == (network == "Socket")
