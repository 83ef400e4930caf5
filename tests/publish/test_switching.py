"""`default`, the prefix's history, and admins who share a prefix."""

import getpass
import json
import os
import subprocess
import sys
from datetime import datetime, timezone
from unittest import mock

import pytest

from hvdkit.results.store import Results
from hvdkit.site.model import Site
from support.commands import hvdkit, hvdkit_json, refusal
from support.stored import FIRST_NIGHT, night


def store_run(prefix, build, result):
    today = (datetime.now(timezone.utc) - FIRST_NIGHT).days
    Results(Site(), prefix).save(night(build, today, {"ranks:pytorch": result}))


def go_back(module, at):
    return hvdkit_json("default", module, "--previous", *at)["build"]


def test_going_back_again_goes_further_and_never_to_what_was_left(publish, prefix, at):
    first, second, third, fourth = (publish() for _ in range(4))
    prefix.switch(second)
    prefix.switch(third)
    assert [go_back(first.module, at), go_back(first.module, at)] == [second.build, first.build]
    assert "no earlier build" in refusal("default", first.module, "--previous", *at)
    prefix.switch(fourth)
    assert go_back(first.module, at) == first.build
    hvdkit("default", third.build, *at)
    assert go_back(first.module, at) == first.build


def test_going_back_to_a_build_that_has_failed_warns(publish, prefix, at):
    old, new = publish(), publish()
    prefix.switch(new)
    store_run(prefix, old, "fail")
    assert f"warning: {old.build} has failed" in hvdkit("default", old.module, "--previous", *at).stderr


def test_a_build_is_switched_to_by_the_name_that_ls_shows(publish, at):
    _, new = publish(), publish()
    hvdkit("default", f"{new.folder.name}.lua", "--force", *at)
    assert [build["live"] for build in hvdkit_json("list", *at)["builds"]] == [False, True]


def test_all_modules_switch_but_for_those_that_have_not_passed(publish, prefix, at):
    _, _, _, passed, unproven = (publish(module=f"horovod/0.28.1-{name}") for name in "abcab")
    store_run(prefix, passed, "pass")
    done = hvdkit("default", "--all", "--json", *at, check=False)
    outcome = json.loads(done.stdout)
    assert [each["build"] for each in outcome["switched"]] == [passed.build]
    assert (done.returncode, [each["module"] for each in outcome["failed"]]) == (1, [unproven.module])


def test_a_roll_back_does_not_wait_for_an_install_or_clear_its_folder(publish, prefix, at):
    old, new = publish(), publish()
    prefix.switch(new)
    with prefix.installing():
        compiling = prefix.new_folder(old.module)
        hvdkit("default", old.module, "--previous", *at, timeout=120)
        hvdkit("remove", new.build, "--yes", "--force", *at, timeout=120)
        assert prefix.is_live(old) and compiling.exists()


def test_a_wait_for_the_lock_says_who_holds_it(publish, prefix, at):
    command = [sys.executable, "-m", "hvdkit", "default", publish().module, *at]
    with prefix.locked():
        waiting = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        said = waiting.stderr.readline() + waiting.stderr.readline()
    assert waiting.wait() == 0
    assert f"{getpass.getuser()}@" in said and f"process {os.getpid()}" in said


def test_the_history_says_who_did_what(publish, prefix, at, load):
    old, new = publish(), publish()
    hvdkit("default", new.build, "--force", *at, env={"SUDO_USER": "ada"})
    go_back(old.module, at)
    load(new)
    hvdkit("remove", new.build, "--yes", *at)
    hvdkit("remove", new.build, "--yes", "--force", *at)
    lines = [line.split() for line in (prefix.path / "history.log").read_text().splitlines() if new.build in line]
    assert [line[2] for line in lines] == ["installed", "switched", "rolled", "retired", "deleted"]
    assert lines[1][1].startswith(f"{getpass.getuser()}(ada)@") and lines[-1][-1] == "(forced)"


def test_with_no_name_a_roll_back_is_not_undone(publish, prefix, at):
    old, new = publish(), publish()
    prefix.switch(new)
    go_back(old.module, at)
    assert hvdkit_json("default", *at)["build"] == old.build


def test_a_killed_switch_leaves_the_new_build_waiting(publish, prefix):
    old, new = publish(), publish()
    with mock.patch("hvdkit.publish.module_folder.link_atomically", side_effect=OSError), pytest.raises(OSError):
        prefix.switch(new)
    assert prefix.waiting_build(old.module).build == new.build


def test_verify_takes_the_new_builds_that_are_waiting(publish, at):
    live = publish()
    words = ["verify", "--all", "--new", "--local", "--only=correctness", "--set=python=false", *at]
    assert "No module has a new build" in refusal(*words)
    new = publish()
    done = hvdkit(*words, "--json", check=False)
    assert new.build in done.stdout and live.build not in done.stdout
