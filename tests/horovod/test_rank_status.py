"""What a rank says about itself when asked, and in its profile. tests/diagnose/job reads both through hvdkit."""

import json
import os
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "rank_status.py"


@pytest.fixture(scope="module")
def folder(horovod, only_loopback, tmp_path_factory):
    folder = tmp_path_factory.mktemp("status")
    launch = ["horovodrun", "--gloo", "-np", 2]  # unlike MPI, Gloo can be started a second time
    # Root needs no user namespace, and could become no other user inside one.
    words = [word for word in only_loopback if word != "--map-root-user" or os.geteuid() != 0]
    horovod.run(*words, *launch, "python", PROGRAM, folder / "seen.json", env={"HOROVOD_PROFILE": folder / "profile"})
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    return json.loads((folder / "seen.json").read_text())


def test_a_rank_lists_what_it_waits_for_with_the_oldest_first(seen):
    waiting = seen["waiting"]
    listed = [(each["kind"], each["name"], each["started"]) for each in waiting["unfinished"]]
    assert listed == [("allreduce", "allreduce.first", False), ("allreduce", "allreduce.two lines", False)]
    assert (waiting["rank"], waiting["size"], waiting["finished"]) == (0, 2, 0)
    assert waiting["stack"][-1][::2] == [str(PROGRAM), "<module>"]


def test_nothing_stays_listed_after_a_join_and_a_barrier(seen):
    assert seen["done"]["unfinished"] == []


def test_a_rank_answers_while_horovod_starts_again(seen):
    assert seen["ranks"] == [0]


def test_another_user_gets_no_answer(seen):
    if seen["another user"] is None:
        pytest.skip("becoming another user needs root")
    assert seen["another user"] == "[]"


def test_the_profile_counts_the_bytes_after_the_first_allreduce(folder):
    profile = json.loads((folder / "profile" / "rank-1.json").read_text())
    assert profile["bytes"] == 4 * (3 + 3 + 3 * 30 * 4 * 100) + 40  # join() ends with a vote
