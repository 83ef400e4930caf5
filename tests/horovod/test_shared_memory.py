"""Allreduce through the memory that a host's ranks share."""

import json
from pathlib import Path

import pytest

from oracle.suite import SHARING_CORES

PROGRAM = ["python", "-B", Path(__file__).parent / "programs" / "shared_memory.py"]


def rings_after_right_sums(horovod, *launch, ranks=3):
    done = horovod.run(*launch, env=SHARING_CORES | {"RANKS": str(ranks)}, timeout=600)
    reports = sorted((json.loads(line) for line in done.stdout.splitlines()), key=lambda report: report["rank"])
    assert [report["wrong"] for report in reports] == [[]] * ranks
    return [report["rings"] for report in reports]


@pytest.mark.parametrize("ranks", [3, pytest.param(8, marks=pytest.mark.matrix)])
def test_each_process_set_has_its_own_memory(horovod, ranks):
    rings = rings_after_right_sums(horovod, *horovod.launcher, "-np", ranks, *PROGRAM, ranks=ranks)
    assert rings == [1] + [2] * (ranks - 1)


def test_where_one_rank_has_none_all_use_mpi(horovod):
    first = ["-np", 1, "env", "HOROVOD_SHARED_MEMORY=0", *PROGRAM]
    assert rings_after_right_sums(horovod, *horovod.launcher, *first, ":", "-np", 2, *PROGRAM) == [0, 1, 1]
