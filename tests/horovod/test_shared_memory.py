"""Allreduce through the memory that a host's ranks share."""

import json
import re
from pathlib import Path

import pytest

from oracle.suite import SHARING_CORES

PROGRAM = ["python", "-B", Path(__file__).parent / "programs" / "shared_memory.py"]


def rings_after_right_sums(place, *launch, ranks=3):
    done = place.run(*launch, env=SHARING_CORES | {"RANKS": str(ranks)}, timeout=600)
    reports = sorted(map(json.loads, re.findall(r"{.*}", done.stdout)), key=lambda report: report["rank"])
    assert [report["wrong"] for report in reports] == [[]] * ranks
    return [report["rings"] for report in reports]


@pytest.mark.parametrize("ranks", [3, pytest.param(8, marks=pytest.mark.matrix)])
def test_each_process_set_has_its_own_memory(horovod, ranks):
    rings = rings_after_right_sums(horovod, *horovod.launcher, "-np", ranks, *PROGRAM, ranks=ranks)
    assert rings == [1] + [2] * (ranks - 1)


def test_where_one_rank_has_none_all_use_mpi(horovod):
    first = ["-np", 1, "env", "HOROVOD_SHARED_MEMORY=0", *PROGRAM]
    assert rings_after_right_sums(horovod, *horovod.launcher, *first, ":", "-np", 2, *PROGRAM) == [0, 1, 1]


def test_a_pair_without_any_swaps_its_values(horovod):
    launch = [*horovod.launcher, "-np", 2, "env", "HOROVOD_SHARED_MEMORY=0", *PROGRAM]
    assert rings_after_right_sums(horovod, *launch, ranks=2) == [0, 0]


def test_hosts_with_unequal_numbers_of_ranks(horovod, cluster):
    """The job has three ranks and two. The process set has two and two."""
    srun = ["srun", "--mpi=pmix", "--overcommit", "--nodes=2", "--ntasks=5", "--distribution=block", "--mem=4G"]
    in_build = ["sh", "-c", '. "$0" && exec "$@"', horovod.activate]
    assert rings_after_right_sums(cluster, *in_build, *srun, *PROGRAM, ranks=5) == [1, 2, 2, 2, 2]


def test_unequal_hosts_under_gloo(horovod, only_loopback):
    """To Gloo, two names are two hosts. Only the whole job's speakers are linked."""
    launch = ["horovodrun", "--gloo", "-np", 4, "-H", "localhost:3,127.0.0.1:1", "--network-interfaces", "lo"]
    assert rings_after_right_sums(horovod, *only_loopback, *launch, *PROGRAM, ranks=4) == [1] * 4
