"""The background loop: when it is event-driven, that it then sleeps, and that it doesn't hang."""

import json
import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
ENDINGS = 5  # as many seeds from a multiple of ten on end in each way but the orderly one


@pytest.fixture(scope="module")
def seen(horovod, tmp_path_factory):
    output = tmp_path_factory.mktemp("loop") / "seen.json"
    done = horovod.ranks(2, "python", PROGRAMS / "loop_behaviour.py", output)
    return {**json.loads(output.read_text()), "warnings": done.stderr}


def test_cycles_are_fixed_if_any_rank_needs_that(seen):
    assert seen["event loop"] == {
        "nothing": True,
        "on": True,
        "misspelt": True,
        "off": False,
        "cycle time": False,
        "on, with a cycle time": False,
        "off on the other rank": False,
        "autotuning": False,
    }


@pytest.mark.parametrize("warning", ["LOOP=no is ignored", "LOOP=1 is ignored", "Another rank needs fixed cycles"])
def test_a_choice_that_is_not_followed_gets_one_warning(seen, warning):
    assert seen["warnings"].count(warning) == 1


def test_a_waiting_rank_gives_up_its_core(seen):
    # A rank that spins gets more than this even on a crowded machine.
    assert max(*seen["share"].values(), seen["share in join"]) < 0.1, seen


def test_an_idle_job_has_about_ten_cycles_a_second(seen):
    assert 0 < seen["idle cycles"] < 15


def test_on_one_core_even_a_large_sum_does_not_interrupt_the_computation(seen):
    assert seen["one core"] == {"waited": True, "sum": 2}


def test_a_forked_child_can_exit(seen):
    assert seen["child"] == 7


def assert_seeds_pass(build, launcher, ranks, framework, first, count):
    words = [*launcher, ranks, "python", PROGRAMS / "loop_stress", framework, first, count]
    done = build.run(*words, timeout=300 + 60 * count)
    passed = sorted(
        (int(seed), int(rank)) for seed, rank in re.findall(r"seed (\d+) passed on rank (\d+)", done.stdout)
    )
    assert passed == [(seed, rank) for seed in range(first, first + count) for rank in range(ranks)]
    return done.stdout + done.stderr


def test_stress_under_open_mpi(horovod):
    # These seeds have a stall that is survived, and one that ends the job from within a process set.
    log = assert_seeds_pass(horovod, [*horovod.launcher, "-n"], 3, "pytorch", 15, 2 * ENDINGS)
    assert re.search(r"\d: \[allreduce.late", log)


def test_stress_under_gloo(horovod, only_loopback):
    assert_seeds_pass(horovod, [*only_loopback, "horovodrun", "--gloo", "-np"], 2, "pytorch", 100, ENDINGS)


def test_a_small_reducescatter_behind_a_large_one_under_gloo(horovod, only_loopback):
    assert_seeds_pass(horovod, [*only_loopback, "horovodrun", "--gloo", "-np"], 3, "pytorch", 1013, 1)


def test_gloos_rendezvous_leaves_no_address_for_the_next_init(horovod, only_loopback):
    assert horovod.run(*only_loopback, "python", PROGRAMS / "rendezvous_store.py").stdout == "[]\n"


@pytest.mark.parametrize("install", ["intel_install", "mvapich_install"])
def test_stress_with_tensorflow_under_other_mpis(request, workspace, install):
    build = request.getfixturevalue(install)
    assert_seeds_pass(build, [*build.launcher, "-n"], 2, "tensorflow", 200, ENDINGS - 1)


@pytest.mark.matrix
@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_many_seeds(horovod, ranks):
    assert_seeds_pass(horovod, [*horovod.launcher, "-n"], ranks, "pytorch", 1000 * ranks, 30)
