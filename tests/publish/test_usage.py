"""Who uses a build is on record."""

import getpass
import os
import shutil
import time
from datetime import date

import pytest

from support.commands import hvdkit, hvdkit_json
from support.machine import MODULE_TOOLS, in_module_shell

WAYS = [(tool, shell) for tool in (*MODULE_TOOLS, "activation") for shell in ("bash", "tcsh")]


def last_uses(at):
    return {build["build"]: build["last_use"] for build in hvdkit_json("list", *at)["builds"]}


@pytest.mark.parametrize(("tool", "shell"), WAYS)
def test_a_load_is_recorded_once_for_each_day_and_job(publish, prefix, load, tool, shell):
    build = publish()
    for env in ({}, {}, {"SLURM_JOB_ID": "7"}, {"PBS_JOBID": "8[2].pbs"}, {"SLURM_JOB_ID": "9", "HVDKIT_USAGE": "off"}):
        assert load(build, tool, shell, **env) == ""
    found = [(use.build, use.user, use.job) for use in prefix.usage.uses()]
    assert found == [(build.build, getpass.getuser(), job) for job in (None, "7", "8[2].pbs")]


@pytest.mark.parametrize(("tool", "shell"), WAYS)
def test_a_load_works_where_nothing_can_be_recorded(publish, prefix, load, tool, shell):
    build = publish()
    shutil.rmtree(prefix.usage.path)
    assert load(build, tool, shell) == ""
    assert not prefix.usage.path.exists()
    prefix.usage.path.symlink_to(os.devnull)
    assert load(publish(), tool, shell) == ""
    assert prefix.usage.uses() == []


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_looking_at_a_module_is_no_use(publish, prefix, tool):
    name = publish().module
    in_module_shell(tool, "bash", f"module show {name}; module help {name}; module avail", prefix.modulepath)
    assert prefix.usage.uses() == []


def test_list_shows_the_last_use(publish, prefix, load, at):
    loaded, in_a_script, only_checked = publish(), publish(), publish()
    assert load(loaded) == ""
    hvdkit("job", in_a_script.build, *at, "--", "python", "train.py")
    hvdkit("verify", only_checked.build, "--only=correctness", "--set=python=false", *at, check=False)
    users = {build: use and use["user"] for build, use in last_uses(at).items()}
    assert users == {loaded.build: getpass.getuser(), in_a_script.build: getpass.getuser(), only_checked.build: None}
    assert hvdkit("list", *at).stdout.count(f"{date.today()} by {getpass.getuser()}") == 2


def test_old_records_go_but_for_the_last_use(publish, prefix, load, at):
    kept, removed = publish(), publish()
    for job in (1, 2, 3):
        assert load(kept, SLURM_JOB_ID=str(job)) == ""
    for number, use in enumerate(prefix.usage.uses()):
        os.utime(use.record, (0, time.time() - (200 - number) * 86400))
    assert load(removed) == ""
    hvdkit("remove", removed.build, "--yes", "--force", *at)
    assert [(use.build, use.job) for use in prefix.usage.uses()] == [(kept.build, "3")]
