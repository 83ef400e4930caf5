"""`remove` deletes only what nothing can need, retires what something may, and refuses what something does."""

import getpass
import json
import os
import re
import subprocess
from datetime import date, timedelta
from unittest import mock

import pytest

from support.ageing import let_days_pass
from support.commands import hvdkit, hvdkit_json, refusal
from support.machine import MODULE_TOOLS, in_module_shell, write_program

WAYS = [(tool, shell) for tool in (*MODULE_TOOLS, "activation") for shell in ("bash", "tcsh")]


@pytest.fixture
def remove(prefix, at):
    def remove(*words, site='[scheduler]\nkind = "local"', **options):
        (prefix.path / "site.toml").write_text(site)
        done = hvdkit("remove", *words, "--yes", "--json", *at, check=False, **options)
        return json.loads(done.stdout)

    return remove


@pytest.fixture
def superseded(publish, prefix):
    old, new = publish(), publish()
    prefix.switch(new)
    return old


def available(prefix, tool):
    return in_module_shell(tool, "bash", "module -t avail", prefix.modulepath).stderr


@pytest.mark.parametrize("form", ["{name}.lua", "horovod/{name}.lua", "{modules}/{name}.lua", "{folder}", "{folder}/"])
def test_a_build_is_named_as_ls_shows_it(superseded, prefix, remove, form):
    name = form.format(name=superseded.folder.name, modules=prefix.modulepath / "horovod", folder=superseded.folder)
    assert remove(name)["removed"] == [superseded.build]


@pytest.mark.parametrize(("tool", "shell"), WAYS)
def test_a_build_that_was_used_lately_is_retired_and_says_so(superseded, prefix, remove, load, tool, shell):
    assert load(superseded, tool, shell) == ""
    assert remove(superseded.build)["retired"] == [superseded.build]
    told = load(superseded, tool, shell)
    for fact in (date.today(), date.today() + timedelta(days=30), prefix.live_build(superseded.module).build):
        assert str(fact) in told


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_a_retired_module_is_hidden_still_loads_and_comes_back(publish, prefix, at, remove, load, tool):
    retired, other = publish(), publish(module="horovod/0.28.1-other")
    load(retired)
    remove(retired.module)
    assert retired.module not in available(prefix, tool) and other.module in available(prefix, tool)
    for name in (retired.module, "horovod"):
        assert other.build in load(retired, tool, name=name)
    assert [bool(build["retired"]) for build in hvdkit_json("list", *at)["builds"]] == [False, True]
    hvdkit("default", retired.module, *at)
    assert retired.module in available(prefix, tool)
    assert load(retired, tool, name=retired.module) == ""


def test_the_notice_follows_the_successor(superseded, publish, prefix, remove, load):
    load(superseded)
    remove(superseded.build)
    prefix.switch(newest := publish())
    assert newest.build in load(superseded)


def test_unused_deletes_only_what_has_been_left_alone_for_long_enough(publish, prefix, remove, load):
    forgotten, passed_over, still_used, live, waiting = (publish() for _ in range(5))
    prefix.switch(live)
    (old_log := prefix.logs / "0.28.1-failed-20260101.abcd.log").write_text("x" * 50_000)
    (forgotten.folder / "big").write_text("x" * 1_000_000)
    let_days_pass(prefix.path, 29)
    assert remove("--unused")["removed"] == []
    load(still_used)
    let_days_pass(prefix.path, 2)

    before = sorted(prefix.path.rglob("*"))
    dry = remove("--unused", "--dry-run")
    assert (dry["removed"], dry["kept"]) == ([forgotten.build, passed_over.build], [still_used.build])
    assert 1_050_000 < dry["freed_bytes"] < 2_000_000 and sorted(prefix.path.rglob("*")) == before
    assert remove("--unused") == dry | {"dry_run": False}
    assert set(prefix.builds.iterdir()) == {still_used.folder, live.folder, waiting.folder}
    assert not old_log.exists()


def test_the_time_counts_from_the_switch(publish, prefix, remove):
    old, new = publish(), publish()
    let_days_pass(prefix.path, 100)
    prefix.switch(new)
    assert remove("--unused")["kept"] == [old.build]


def test_the_site_sets_the_time_but_cannot_cut_a_notice_short(superseded, prefix, remove, load):
    week = 'keep_unused_days = 7\n[scheduler]\nkind = "local"'
    load(superseded)
    remove(superseded.build)
    let_days_pass(prefix.path, 8)
    assert remove("--unused", site=week)["removed"] == []
    let_days_pass(prefix.path, 23)
    assert remove("--unused", site=week)["removed"] == [superseded.build]


def test_a_retired_module_keeps_its_name_while_one_of_its_builds_is_used(superseded, prefix, remove, load):
    load(superseded)
    assert len(remove(superseded.module)["retired"]) == 2
    let_days_pass(prefix.path, 31)
    load(superseded)
    assert remove("--unused")["removed"] == []
    let_days_pass(prefix.path, 31)
    assert len(remove("--unused")["removed"]) == 2


def test_where_uses_are_not_recorded_a_notice_comes_first(superseded, prefix, remove):
    prefix.usage.path.chmod(0o755)
    let_days_pass(prefix.path, 31)
    assert remove("--unused")["retired"] == [superseded.build]
    assert remove("--unused")["kept"] == [superseded.build]
    let_days_pass(prefix.path, 31)
    assert remove("--unused")["removed"] == [superseded.build]


def test_an_environment_keeps_its_build_until_it_is_deleted(superseded, prefix, at, remove, tmp_path):
    record = {"build": superseded.build, "build_folder": str(superseded.folder)}
    (environment := tmp_path / "train").mkdir()
    (environment / "hvdkit.json").write_text(json.dumps(record))
    hvdkit("job", *at, "--", "true", env={"VIRTUAL_ENV": environment})
    let_days_pass(prefix.path, 400)
    assert str(environment) in remove(superseded.build)["error"]
    assert remove("--unused")["kept"] == [superseded.build]
    assert hvdkit_json("list", *at)["builds"][0]["environments"][0]["folder"] == str(environment)
    assert str(environment) in hvdkit("list", *at).stdout
    (environment / "hvdkit.json").unlink()
    assert remove("--unused")["removed"] == [superseded.build]


def test_a_program_on_this_host_keeps_its_build(superseded, remove):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"HVDKIT_BUILD": superseded.folder}) as program:
        assert f"process {program.pid}" in remove(superseded.build)["error"]
    assert remove(superseded.build)["removed"] == [superseded.build]


def stand_in(prefix, program, script):
    return {"PATH": f"{write_program(prefix.path.parent / 'bin' / program, script).parent}:{os.environ['PATH']}"}


def pbs_with(prefix, *jobs, variables="", owner="root", year=2021):
    attributes = f"    Job_Owner = {owner}@head\n    job_state = Q\n    ctime = Sat Jan  2 03:04:05 {year}\n{variables}"
    listing = "".join(f"Job Id: {job}\n{attributes}\n" for job in jobs)
    script = f"[ $1 = -Bf ] && printf 'Server: s\\n    query_other_jobs = True\\n' || printf '{listing}'"
    return {"site": '[scheduler]\nkind = "pbs"', "env": stand_in(prefix, "qstat", script)}


def test_pbs_jobs_keep_their_build(superseded, prefix, remove, load):
    inherited = f"    Variable_List = A=1,HVDKIT_BUILD={superseded.folder}\n"
    assert "7.pbs" in remove(superseded.build, **pbs_with(prefix, "7.pbs", variables=inherited))["error"]
    assert remove(superseded.build, "--dry-run", **pbs_with(prefix))["removed"] == [superseded.build]
    load(superseded, PBS_JOBID="8[2].pbs.example")
    assert "8[].pbs" in remove(superseded.build, **pbs_with(prefix, "8[].pbs", "81.pbs"))["error"]
    assert remove(superseded.build, **pbs_with(prefix, "81.pbs"))["retired"] == [superseded.build]


def test_nothing_is_deleted_while_the_scheduler_is_down(superseded, prefix, remove):
    down = {"site": '[scheduler]\nkind = "slurm"', "env": stand_in(prefix, "squeue", "echo no controller >&2; exit 1")}
    assert "no controller" in remove(superseded.build, **down)["reasons"][superseded.build][0]
    let_days_pass(prefix.path, 400)
    assert remove("--unused", **down)["kept"] == [superseded.build]


def test_a_scheduler_whose_jobs_cannot_be_listed_may_have_one(superseded, remove):
    assert remove(superseded.build, site='[scheduler]\nkind = "lsf"')["retired"] == [superseded.build]


@pytest.mark.parametrize("words", [[], ["horovod", "--unused"], ["--unused", "--force"]])
def test_remove_is_told_what(superseded, at, words):
    assert "--unused" in refusal("remove", *words, "--yes", *at)


def test_only_hvdkits_own_logs_are_deleted(superseded, prefix, remove):
    ours, theirs = prefix.path / "results/logs/20260101T000000.000000", prefix.path / "results/logs/training"
    for folder in (ours, theirs):
        folder.mkdir(parents=True)
    (notes := prefix.logs / "notes.log").touch()
    let_days_pass(prefix.path, 31)
    remove("--unused")
    assert [path.exists() for path in (ours, theirs, notes)] == [False, True, True]


def test_an_admin_who_cannot_read_the_records_deletes_nothing(superseded, prefix, remove, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode, real=os.access: path != prefix.usage.path and real(path, mode))
    for _ in range(2):
        let_days_pass(prefix.path, 31)
        assert remove("--unused")["kept"] == [superseded.build]


def test_a_build_whose_module_files_record_nothing_needs_force(superseded, prefix, remove):
    prefix.lifecycle.change(superseded.build, recorded_since=None)
    assert remove(superseded.build)["retired"] == [superseded.build]
    let_days_pass(prefix.path, 400)
    assert remove("--unused")["kept"] == [superseded.build]


def test_a_scheduler_that_is_not_on_the_path_may_still_have_jobs(superseded, prefix, remove, load):
    load(superseded, SLURM_JOB_ID="7")
    let_days_pass(prefix.path, 31)
    assert remove("--unused", site="", env={"PATH": "/nowhere"})["kept"] == [superseded.build]


@pytest.mark.parametrize(("owner", "outcome"), [("root", "kept"), ("ada", "removed")])
def test_later_jobs_keep_a_build_only_if_their_owner_has_used_it(superseded, prefix, remove, load, owner, outcome):
    """A job that submits the next one hands its module on, and leaves no record."""
    load(superseded)
    let_days_pass(prefix.path, 31)
    assert remove("--unused", **pbs_with(prefix, "1.pbs"))["kept"] == [superseded.build]
    assert remove("--unused", **pbs_with(prefix, "1.pbs"))["kept"] == [superseded.build]
    assert remove("--unused", **pbs_with(prefix, "2.pbs", owner=owner, year=2099))[outcome] == [superseded.build]


def test_an_environment_on_another_hosts_own_disk_is_not_taken_for_gone(superseded, prefix, remove, tmp_path):
    with mock.patch("socket.gethostname", return_value="login2"):
        prefix.usage.note_environment(superseded.build, tmp_path / "train")
    let_days_pass(prefix.path, 31)
    assert remove("--unused")["kept"] == [superseded.build]


def test_an_interrupted_deletion_is_in_the_history(superseded, prefix, remove):
    with mock.patch("shutil.rmtree", side_effect=OSError("the disk has gone")):
        remove(superseded.build)
    assert f"deleted {superseded.build}" in prefix.lifecycle.history.read_text()


def test_the_successor_of_a_gpu_module_has_gpus(publish, prefix):
    publish()
    retired, other = (publish(module=f"horovod/0.28.1-{name}", gpu="nccl") for name in "ab")
    assert prefix.successor(retired).build == other.build


@pytest.fixture
def move(superseded, prefix, at, tmp_path):
    """Tries to move an environment whose only program is `sleep`, and gives the refusal."""
    (environment := tmp_path / "train/bin").mkdir(parents=True)
    (environment / "python").symlink_to("/bin/sleep")
    record = {"build": superseded.build, "build_folder": str(superseded.folder)}
    (environment.parent / "hvdkit.json").write_text(json.dumps(record))

    stand_in(prefix, "scontrol", "true")

    def move(squeue, **env):
        (prefix.path / "site.toml").write_text('[scheduler]\nkind = "slurm"')
        return refusal("extend", environment.parent, "--move", *at, env=stand_in(prefix, "squeue", squeue) | env)

    return move


def test_an_environment_is_not_moved_under_its_owners_jobs(move):
    jobs = [f"41 {getpass.getuser()} RUNNING", "42 another RUNNING", f"43 {getpass.getuser()} RUNNING"]
    told = move("; ".join(f"echo {job} 2026-01-01T00:00:00" for job in jobs), SLURM_JOB_ID="43")
    assert re.findall(r"job (\d+)", told) == ["41"] and "--force" in told
    assert "no controller" in move("echo no controller >&2; exit 1")


def test_an_environment_is_not_moved_under_a_process(move, tmp_path):
    with subprocess.Popen([tmp_path / "train/bin/python", "60"]) as running:
        try:
            assert f"process {running.pid}" in move("true")
        finally:
            running.kill()
