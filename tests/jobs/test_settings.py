"""Which jobs get which settings, seen from real shells and module systems."""

import json
import os
from datetime import datetime, timezone

import pytest

from hvdkit.errors import InputError
from hvdkit.jobs.job import Layout
from hvdkit.jobs.saved_tuning import Tuning, Tunings
from hvdkit.jobs.script import setup_commands
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.results.store import Results
from hvdkit.settings import from_site_file
from hvdkit.site.model import Site
from hvdkit.verify.tune import tune
from support.commands import hvdkit, run
from support.machine import MODULE_TOOLS, in_module_shell, module_env

TUNED = {"HOROVOD_CYCLE_TIME": "25", "HOROVOD_THREAD_AFFINITY": "3,7"}
CPU = {"cores_per_node": 8, "ranks_per_node": 2}
IN_SUCH_A_JOB = {"SLURM_JOB_PARTITION": "cpu", "SLURM_NTASKS_PER_NODE": 2, "SLURM_CPUS_PER_TASK": 4}


def keep(prefix, module, settings=TUNED, event_loop=True):
    layout = Layout(ranks_per_node=2, cores_per_rank=4, gpus_per_node=0)
    facts = {"speedup": 1.4, "workload": "", "nodes": 2, "measured": datetime.now(timezone.utc)}
    facts["event_loop"] = event_loop
    tuning = Tuning(module=module, partition="cpu", queue="cpu", layout=layout, settings=settings, **facts)
    return Tunings(prefix, module).save(tuning)


def job_on(prefix, manifest, name="cpu", tuned=True, **partition):
    site = Site(scheduler={"kind": "slurm"}, partition={name: CPU | partition})
    return SelectedBuild(site, prefix, manifest).job(name, across_nodes=True, tuned=tuned)


def defaults(*arguments, **options):
    return job_on(*arguments, **options).defaults


def horovods(output):
    return dict(line.split("=", 1) for line in output.splitlines() if line.startswith(("HOROVOD_", "HVDKIT_TUN")))


@pytest.mark.parametrize("event_loop", [True, False])
def test_a_job_gets_no_settings_that_were_not_measured(publish, prefix, event_loop):
    assert defaults(prefix, publish(event_loop=event_loop), ranks_per_node=8) == {}


def test_tuning_outlives_a_rebuild_and_reaches_only_its_module_partition_and_layout(publish, prefix, caplog):
    module = publish().module
    keep(prefix, module)
    rebuilt = publish()
    assert defaults(prefix, rebuilt) == TUNED
    assert defaults(prefix, rebuilt, "other") == {}
    assert defaults(prefix, publish(module="horovod/0.28.1-other")) == {}
    assert defaults(prefix, rebuilt, gpus_per_node=2) == defaults(prefix, rebuilt, cores_per_node=16) == {}
    assert "Run `hvdkit tune --apply` again" in caplog.text
    assert Tunings(prefix, module).forget("cpu")
    assert defaults(prefix, rebuilt) == {}
    assert not list(prefix.path.glob("tuning/**/cpu.*"))


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_tuning_reaches_only_builds_with_the_loop_that_it_was_measured_with(publish, prefix, tool):
    def from_the_module(manifest):
        output = in_module_shell(
            tool, "bash", f"module load {manifest.build}; env", prefix.modulepath, env=IN_SUCH_A_JOB
        )
        return {name: value for name, value in horovods(output.stdout).items() if name.startswith("HOROVOD_")}

    older, newer = publish(event_loop=False), publish()
    keep(prefix, older.module, event_loop=False)
    assert defaults(prefix, newer) == from_the_module(newer) == {}
    assert defaults(prefix, older) == from_the_module(older) == TUNED
    keep(prefix, newer.module, fusion := {"HOROVOD_FUSION_THRESHOLD": "8"})
    assert defaults(prefix, newer) == from_the_module(newer) == fusion
    assert defaults(prefix, older) == from_the_module(older) == {}
    assert Tunings(prefix, newer.module).forget("cpu")
    assert not list(prefix.path.glob("tuning/**/cpu.*"))


def test_who_cannot_change_the_prefix_keeps_their_own_tuning(publish, prefix, monkeypatch):
    manifest = publish()
    shared = keep(prefix, manifest.module)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root, who runs CI, may write anywhere
    keep(prefix, manifest.module, {"HOROVOD_CYCLE_TIME": "2"})
    assert defaults(prefix, manifest) == {"HOROVOD_CYCLE_TIME": "2"}
    assert json.loads(shared.read_text())["settings"] == TUNED


def test_a_damaged_file_is_left_out_and_a_newer_one_refused(publish, prefix, caplog):
    manifest = publish()
    path = keep(prefix, manifest.module)
    stored = json.loads(path.read_text())
    for text in ("{", json.dumps(stored | {"settings": {"A; id": "1"}})):
        path.write_text(text)
        assert defaults(prefix, manifest) == {}
    assert caplog.text.count("is damaged") == 2
    path.write_text(json.dumps(stored | {"format": 2}))
    with pytest.raises(InputError, match="needs a newer hvdkit"):
        defaults(prefix, manifest)


@pytest.mark.parametrize(("gpu", "gpus"), [("nccl", 0), ("none", 4)])
def test_tuning_on_cpus_for_jobs_that_may_use_gpus_is_refused(publish, prefix, gpu, gpus):
    build = SelectedBuild(Site(), prefix, publish(gpu=gpu))
    job = job_on(prefix, build.manifest, gpus_per_node=gpus)
    with pytest.raises(InputError, match="must not reach GPU jobs"):
        tune(build, job, Results(Site(), prefix), nodes=2, seconds=60, framework=None, variables={})


def test_in_a_job_script_the_users_and_the_sites_values_win(publish, prefix, monkeypatch):
    manifest = publish()
    keep(prefix, manifest.module)
    monkeypatch.setenv("LMOD_CMD", module_env("lmod")["LMOD_CMD"])

    def seen(env, **options):
        setup = setup_commands(prefix, manifest, job_on(prefix, manifest, **options), manifest.module)
        return horovods(run("bash", "-c", f"{setup}\nenv", env=IN_SUCH_A_JOB | env).stdout)

    assert seen({"HOROVOD_CYCLE_TIME": 3}) == TUNED | {"HOROVOD_CYCLE_TIME": "3"}
    assert seen({}, tuned=False) == {}, "`tune` measures against Horovod's own defaults"
    by_the_site = job_on(prefix, manifest, env={"HOROVOD_CYCLE_TIME": "7"})
    output = run("bash", "-c", setup_commands(prefix, manifest, by_the_site, manifest.module) + "\nenv").stdout
    assert horovods(output) == TUNED | {"HOROVOD_CYCLE_TIME": "7"}


@pytest.mark.parametrize("tool", MODULE_TOOLS)
def test_module_load_applies_tuning_only_inside_a_matching_job_and_undoes_only_its_own(publish, prefix, tool):
    manifest = publish()
    keep(prefix, manifest.module).with_name("a-damaged.tcl").write_text("set {")
    script = """
        (module load horovod; env; echo ---; HOROVOD_THREAD_AFFINITY=1,5; module unload horovod; env; echo ---)
        (export HOROVOD_CYCLE_TIME=3; module load horovod; env; echo ---)
        for change in SLURM_JOB_PARTITION=gpu SLURM_CPUS_PER_TASK=1 SLURM_GPUS_ON_NODE=2; do
            (export $change; module load horovod; echo "built=${HVDKIT_BUILD:+yes}"; env)
        done
    """
    output = in_module_shell(tool, "bash", script, prefix.modulepath, env=IN_SUCH_A_JOB).stdout
    loaded, unloaded, with_own, elsewhere = map(horovods, output.split("---\n"))
    assert loaded.items() > TUNED.items()
    assert unloaded == {"HOROVOD_THREAD_AFFINITY": "1,5"}
    assert with_own.items() > (TUNED | {"HOROVOD_CYCLE_TIME": "3"}).items()
    assert (elsewhere, output.count("built=yes")) == ({}, 3)


@pytest.mark.parametrize(
    ("site", "changed"),
    [
        ('env = { A = "old", B = "same" }', None),
        ('env = { A = "new", B = "same" }', "A"),
        ('env = { A = "old", B = "same" }\nmpi.openmpi.env.A = "new"', "A"),
        ('env = { A = "old", B = "same", C = "added" }', "C"),
        ('env = { B = "same" }', "A"),
    ],
)
def test_a_job_gets_the_modules_values_and_a_warning_when_the_site_file_has_others(publish, prefix, site, changed):
    publish(run_env=from_site_file({"A": "old", "B": "same"}))
    (prefix.path / "site.toml").write_text(f'{site}\n[partition.p]\nlauncher = "env -u {{ranks}}"')
    done = hvdkit("job", "--prefix", prefix.path, "--", "env", env={"LMOD_CMD": None, "PATH": "/nowhere"})
    seen = run("bash", input=done.stdout).stdout.splitlines()
    assert sorted(line for line in seen if line[:2] in ("A=", "B=", "C=")) == ["A=old", "B=same"]
    assert (f"was built: {changed}. " in done.stderr) if changed else "warning" not in done.stderr
