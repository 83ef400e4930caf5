"""The user's own code on real workers: each launcher fails without help, and works with it."""

import pytest

from support.commands import ROOT, hvdkit_json

NO_MODULE = "ModuleNotFoundError: No module named 'shipping'"


def assert_worked(results, workers=2, edition=1):
    assert isinstance(results, list), results
    expected = {"text": "asked data 16", "edition": edition, "sees_the_project": False, "own_class": True}
    assert [{name: result[name] for name in expected} for result in results] == [expected] * workers


@pytest.fixture(scope="module")
def ray(drive):
    return drive("on_ray", "usual")


def test_horovod_run(drive):
    seen = drive("on_horovod_run")
    assert NO_MODULE in seen["plain"]
    assert_worked(seen["shipped"])


def test_spark(spark):
    assert NO_MODULE in spark["plain"]
    assert_worked(spark["shipped"])


def test_an_elastic_jobs_variables_stay_off_command_lines(spark):
    assert spark["password"] == [["hunter2", True, False]]


def test_what_spark_was_given_reaches_the_ranks(spark):
    assert spark["py_files"] == [["asked", 16, "data\n", 16]] * 2


def test_ray_executor(ray):
    assert NO_MODULE in ray["plain"]
    assert_worked(ray["shipped"])


def test_edited_code_on_the_same_ray_workers(ray):
    assert_worked(ray["edited"], edition=2)
    assert [result["pid"] for result in ray["edited"]] == [result["pid"] for result in ray["shipped"]]


def test_each_ray_job_has_its_own_key_though_the_settings_or_the_executor_are_used_again(ray):
    assert isinstance(ray["keys"], list), ray["keys"]
    assert len(set(ray["keys"])) == 3


def test_ray_train_passes_its_config_and_returns_the_users_class(ray):
    assert_worked(ray["trainer_shipped"], workers=1, edition=2)


@pytest.mark.matrix
def test_spark_with_mpi_and_elastic(rare_spark):
    assert rare_spark["mpi"] == [[True, "asked data 16", "asked data 16"]] * 2
    assert rare_spark["elastic"] == [["asked data 16"] * 2] * 2
    assert rare_spark["py_files"] == [["asked", 16, "data\n", 16]] * 2


@pytest.mark.matrix
def test_ray_train_and_elastic(drive):
    seen = drive("on_ray", "rare")
    assert NO_MODULE in seen["trainer_plain"]
    assert seen["trainer_without_config"] == "asked data 16"
    assert seen["elastic"] == seen["elastic_executor"] == [["asked data 16"] * 2] * 2


@pytest.mark.matrix
def test_the_printed_cure_for_ray_works(drive, spark_and_ray):
    project = ROOT / "tests" / "spark_ray" / "project"
    script = project / "on_horovod_run.py"
    python = spark_and_ray.run("sh", "-c", "command -v python").stdout.strip()
    cure = hvdkit_json("imports", script, "--python", python)["cures"]["RayExecutor"][-1]
    assert_worked(drive("on_ray", "own_way", cure.replace(str(project), "PROJECT"))["py_modules"])
