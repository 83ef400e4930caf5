"""The part of the replica guard that needs no framework. The oracle's suites test it on real ranks."""

import runpy
from types import SimpleNamespace

import pytest

from support.commands import ROOT

MODULE = runpy.run_path(str(ROOT / "recipes/horovod/added/horovod/common/replica_guard.py"))
ReplicaGuard, ReplicaWarning, ReplicaError = (MODULE[f"Replica{name}"] for name in ("Guard", "Warning", "Error"))
NAMES = ["embedding", "head.weight", "head.bias"]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def guard(monkeypatch):
    def make(mode=""):
        monkeypatch.setenv("HOROVOD_CHECK_REPLICAS", mode)
        return ReplicaGuard()

    return make


def member(rank, size):
    return SimpleNamespace(rank=lambda: rank, size=lambda: size)


def summed(*ballots):
    return [sum(column) for column in zip(*ballots, strict=True)]


@pytest.mark.parametrize(("mode", "steps"), [("", [2, 100, 200, 300]), ("stop", [2, 100, 200, 300]), ("0", [])])
def test_schedule(guard, mode, steps):
    assert list(filter(guard(mode).is_due, range(1, 400))) == steps


def test_unknown_mode_is_refused(guard):
    with pytest.raises(ValueError, match="must be 0, warn or stop, not 'yes'"):
        guard("yes")


def test_many_equal_ranks_fit_in_64_bits_and_pass(guard):
    total = [32768 * value for value in guard().ballot([-1, 2**62, 0])]
    assert max(total) < 2**63
    guard("stop").judge(total, NAMES, 2, member(0, 32768))


def test_rank_that_holds_the_mean_warns_too_and_only_once(guard):
    middle = guard()
    total = summed(*(middle.ballot([7, value, value]) for value in (4, 5, 6)))
    with pytest.warns(ReplicaWarning, match=r"step 2: the parameter 'head\.weight'"):
        middle.judge(total, NAMES, 2, member(0, 3))
    assert not middle.is_due(100)


def test_one_vote_to_stop_stops_every_rank(guard):
    total = summed(guard("stop").ballot([1, 2, 3]), guard().ballot([1, 2, 4]))
    with pytest.raises(ReplicaError, match=r"head\.bias"):
        guard().judge(total, NAMES, 100, member(1, 2))
