"""Ranks that train without the others stop, unless their script means them to."""

import re
from pathlib import Path

import pytest

from support.commands import AS_ROOT, run
from support.isolation import ONLY_LOOPBACK

matrix = pytest.mark.matrix
PROGRAM = Path(__file__).parent / "programs/alone.py"
TORCHRUN = "torchrun --nproc-per-node=1 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"


@pytest.fixture
def two_ranks(environment, tmp_path):
    def two_ranks(lines):
        (tmp_path / "my job.sh").write_text(lines.replace("PROGRAM", '"$1"'))
        activated = ["sh", "-ec", '. "$0"; exec "$@"', environment / "bin/activate"]
        launch = ["horovodrun", "-np", 2, "-H", "localhost:2", "sh", "my job.sh", PROGRAM]
        done = run(*ONLY_LOOPBACK, *activated, *launch, env=AS_ROOT, cwd=tmp_path, check=False, timeout=180)
        return done.returncode, done.stdout + done.stderr

    return two_ranks


@pytest.mark.parametrize(
    ("lines", "cure"),
    [
        (f"# not by $SLURM_PROCID\n{TORCHRUN} PROGRAM loop", "`python` in its place"),
        pytest.param("accelerate launch PROGRAM accelerate", "in place of `accelerate launch`", marks=matrix),
        pytest.param("python PROGRAM horovod accelerate", "init_process_group", marks=matrix),
        pytest.param("python PROGRAM lightning", "devices=2, num_nodes=1", marks=matrix),
        pytest.param("python PROGRAM group lightning", "devices=2, num_nodes=1", marks=matrix),
    ],
)
def test_separate_copies_stop_with_the_line_to_change(two_ranks, lines, cure, request):
    if "lightning" in lines:
        request.getfixturevalue("with_lightning")
    status, said = two_ranks(lines)
    assert status != 0, said
    assert re.search(rf"ReplicaError: .* trains alone.*{cure}", said), said


@matrix
@pytest.mark.parametrize(
    ("lines", "warnings"),
    [
        ("python PROGRAM loop", 2),
        (f"SEED=$OMPI_COMM_WORLD_RANK {TORCHRUN} PROGRAM loop", 2),
        (f"HOROVOD_CHECK_REPLICAS=0 {TORCHRUN} PROGRAM loop", 0),
        ("env -u LOCAL_RANK -u ACCELERATE_USE_CPU python PROGRAM accelerate", 0),
    ],
)
def test_ranks_that_may_be_meant_to_differ_go_on(two_ranks, lines, warnings):
    status, said = two_ranks(lines)
    assert (status, said.count("trains alone")) == (0, warnings), said


@pytest.mark.parametrize(
    ("steps", "groups"),
    [
        ("horovod first_rank_only accelerate barrier", ["1"]),
        pytest.param("horovod wrap accelerate", ["1", "1"], marks=matrix),
        pytest.param("horovod group accelerate", ["2", "2"], marks=matrix),
    ],
)
def test_in_a_horovod_script_accelerate_joins_only_a_group_that_the_script_made(two_ranks, steps, groups):
    status, said = two_ranks(f"python PROGRAM {steps}")
    assert (status, re.findall(r"<a group of (\d)>", said), "trains alone" in said) == (0, groups, False), said
