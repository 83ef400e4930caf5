"""CVE-2024-10190 and CVE-2026-31234. test_launcher.py checks that real jobs keep their key to themselves."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.build

PROGRAM = Path(__file__).parent / "programs" / "store_guards.py"
FORGERIES = ["unsigned", "other job", "other place", "altered"]


@pytest.fixture(scope="module")
def seen(horovod, only_loopback, tmp_path_factory):
    done = horovod.run(*only_loopback, "python", PROGRAM, cwd=tmp_path_factory.mktemp("guards"))
    return json.loads(done.stdout)


def test_nothing_unauthenticated_is_unpickled(seen):
    assert seen["unpickled"] == []


@pytest.mark.parametrize("server", ["rendezvous", "horovod.run"])
def test_store_refuses_every_method_without_the_jobs_token(seen, server):
    assert set(seen["strangers"][server]) == {403}


def test_store_does_not_serve_the_working_directory(seen):
    assert seen["head with token"] == 501


@pytest.mark.parametrize("kind", FORGERIES)
def test_token_alone_registers_no_worker(seen, kind):
    assert seen["forged addresses"][kind] == 403
    assert seen["workers registered"] == 0


@pytest.mark.parametrize("kind", FORGERIES)
def test_rank_refuses_a_function_that_the_job_did_not_sign(seen, kind):
    assert seen["forged function"][kind] == (
        "BadSignatureError: The value at /runfunc/func is not signed with this job's key."
    )


def test_elastic_worker_hears_only_its_driver_and_publishes_no_key(seen):
    assert seen["elastic worker"] == {"updates": [[7, 2]], "reply to stranger": 0, "publishes only addresses": True}


@pytest.mark.parametrize(("token", "message"), [("wrong", "serves another job"), ("none", "without the job's token")])
def test_gloo_rank_needs_the_token(seen, token, message):
    assert seen["gloo"]["right"][0] == 0, seen["gloo"]["right"][1]
    status, log = seen["gloo"][token]
    assert status != 0
    assert message in log


def test_servers_and_clients_refuse_without_a_key(seen):
    assert [result.split(":")[0] for result in seen["no key"]] == ["MissingKeyError"] * 4
    assert "without a key" in seen["empty rpc key"]


def test_token_does_not_go_through_the_sites_proxy(seen):
    assert seen["behind a proxy"] is None
