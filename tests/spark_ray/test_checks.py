"""The ReFrame checks for Spark and Ray, and the two stacks."""

import json
import sys

import pytest

from checks.judge import spark_ray
from checks.judge.claims import Failed
from checks.judge.launch import Launch
from hvdkit.spec.stack_file import find_stack, load_stack
from support.commands import AS_ROOT, ROOT, run
from support.isolation import ONLY_LOOPBACK

GUARDS = {"without_token": 403, "has_key": True, "key_on_command_line": False}


def verify(install, results, *words, env=None):
    command = [sys.executable, "-m", "hvdkit", "verify", install.module, "--json", "--local", *words]
    places = ["--prefix", install.prefix, "--results", results]
    done = run(*ONLY_LOOPBACK, *command, *places, env=AS_ROOT | (env or {}), check=False)
    assert done.stdout, done.stderr
    return {check["name"].removesuffix(":pytorch"): check for check in json.loads(done.stdout)["checks"]}


def launch(exit_code=0, **second):
    report = {
        "host": "a",
        "size": 2,
        "finished": True,
        "guards": GUARDS,
        "training": {"losses": [2, 1], "weights": [1]},
    }
    return Launch({"nodes": 1, "ranks": 2}, [report | {"rank": 0}, report | {"rank": 1} | second], "", exit_code)


@pytest.mark.parametrize(
    ("claim", "broken", "reason"),
    [
        (spark_ray.training, launch(training={"losses": [2, 1], "weights": [1.1]}), "drifted apart"),
        (spark_ray.training, launch(rank=0), "aren't numbered"),
        (spark_ray.training, launch(exit_code=1), "exited with code 1"),
        (spark_ray.security, launch(guards=GUARDS | {"without_token": 404}), "answered 404"),
        (spark_ray.security, launch(guards=GUARDS | {"has_key": False}), "not given the job's key"),
        (spark_ray.security, launch(guards=GUARDS | {"key_on_command_line": True}), "command line of rank 1"),
    ],
)
def test_each_claim_can_fail(claim, broken, reason):
    assert claim(launch())
    with pytest.raises(Failed, match=reason):
        claim(broken)


@pytest.mark.parametrize("name", ["spark", "ray"])
def test_the_stack_that_ci_installs_has_all_of_the_shipped_one(name):
    shipped, tested = find_stack(name), load_stack(ROOT / "tests" / "spark_ray" / "stack.yml")
    assert shipped.gloo
    assert {*shipped.conda, *shipped.pip} - {"numpy"} <= {*tested.conda, *tested.pip}


def test_both_train_with_the_job_key(spark_and_ray, tmp_path):
    checks = verify(spark_and_ray, tmp_path, "--only", "spark,ray,pytorch")
    names = ["spark-training", "spark-security", "ray-training", "ray-security"]
    assert {name: check["result"] for name, check in checks.items()} == dict.fromkeys(names, "pass"), checks


@pytest.mark.matrix
@pytest.mark.parametrize(("name", "other"), [("spark", "ray"), ("ray", "spark")])
def test_the_shipped_stack_passes_verify(shared_install, tmp_path, name, other):
    checks = verify(shared_install(name, name), tmp_path, "--require", name)
    assert [check for check in checks.values() if check["result"] == "fail"] == []
    assert checks[f"{name}-training"]["result"] == "pass"
    assert f"{other}-training" not in checks


@pytest.mark.matrix
def test_a_store_that_takes_any_request_fails_the_check(spark_and_ray, tmp_path):
    opened = "from horovod.runner.common.util import job_key\njob_key.is_authorized = lambda key, header: True\n"
    (tmp_path / "sitecustomize.py").write_text(opened)
    checks = verify(spark_and_ray, tmp_path, "--only", "ray,pytorch", env={"PYTHONPATH": tmp_path})
    assert checks["ray-training"]["result"] == "pass"
    assert "open to CVE-2024-10190" in checks["ray-security"]["reason"]
