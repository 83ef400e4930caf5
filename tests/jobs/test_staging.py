"""`hvdkit job --stage` on the test cluster, where /dev/shm is a disk of each node's own."""

import json
import os
import time

import pytest

from hvdkit.jobs.staging import archive_of, staged_program
from hvdkit.settings import assign, prepend
from support.commands import hvdkit, refusal, run
from support.machine import write_program

LOCAL_DISK = {"HVDKIT_STAGE_DIR": "/dev/shm"}
WHERE_IT_RUNS = """
import json, socket, sys, tensorflow as tf, horovod.tensorflow as hvd
hvd.init()
total = int(hvd.allreduce(tf.constant(hvd.rank() + 1), op=hvd.Sum))
libraries = sorted({line.split()[-1] for line in open("/proc/self/maps") if sys.argv[1] in line})
json.dump([total, sys.prefix, libraries], open(socket.gethostname() + ".json", "w"))
"""


@pytest.fixture
def small_build(publish, prefix, cluster):
    """Its one program says where it runs from."""
    manifest = publish()
    write_program(manifest.folder / "env/bin/where", 'echo "$(hostname) $0"; sleep "${1:-0}"; exit 3')
    return manifest


def submit(cluster, prefix, folder, *command, env=LOCAL_DISK, wait=True, loaded=None):
    words = ["job", "--stage", "--no-label", "--nodes=2", "--prefix", prefix, "--site", cluster.site, "--", *command]
    script = cluster.hvdkit(*words, env=loaded).stdout
    options = ["--parsable", "--output=job.out", *(["--wait"] if wait else [])]
    return cluster.run("sbatch", *options, input=script, cwd=folder, env=env, check=False)


def left_on_the_nodes(cluster):
    return cluster.run("srun", "--nodes=2", "find", "/dev/shm", "-maxdepth", "1", "-name", "hvdkit-*").stdout


def test_each_node_runs_its_own_copy_and_keeps_none(small_build, prefix, cluster, tmp_path):
    done = submit(cluster, prefix.path, tmp_path, "where", "1")
    places = dict(line.split() for line in (tmp_path / "job.out").read_text().splitlines() if line.startswith("node"))
    assert places.keys() == {"node1", "node2"}
    assert all(place.startswith("/dev/shm/hvdkit-") for place in places.values())
    assert done.returncode != 0, "the clean-up must not hide that the program failed"
    assert left_on_the_nodes(cluster) == ""


def test_a_cancelled_job_keeps_no_copy_either(small_build, prefix, cluster, tmp_path):
    job = submit(cluster, prefix.path, tmp_path, "where", "300", wait=False).stdout.strip()
    deadline, output = time.monotonic() + 120, tmp_path / "job.out"
    while not output.exists() or output.read_text().count("/dev/shm/hvdkit-") < 2:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    cluster.run("scancel", job)
    assert left_on_the_nodes(cluster) == ""


def test_with_no_room_it_says_so_and_runs_from_the_prefix(small_build, prefix, cluster, tmp_path):
    archive = archive_of(prefix, small_build, tmp_path)
    os.truncate(archive, 1 << 40)  # sparse, and larger than any node's disk
    submit(cluster, prefix.path, tmp_path, "where", "1")
    output = (tmp_path / "job.out").read_text()
    assert "could not be copied there" in output
    assert output.count(f" {small_build.folder}/env/bin/where") == 2
    assert left_on_the_nodes(cluster) == ""


def test_without_a_scheduler_the_modules_paths_lead_to_the_copy(publish, prefix, tmp_path):
    manifest = publish()
    (manifest.folder / "mpi/lib").mkdir(parents=True)
    run_env = [assign("HVDKIT_BUILD", manifest.folder, ""), prepend("LIBRARIES", manifest.folder / "mpi/lib", "")]
    changed = manifest.model_copy(update={"plan": manifest.plan.model_copy(update={"run_env": run_env})})
    (manifest.folder / "manifest.json").write_text(changed.model_dump_json())
    (manifest.folder / "activate.sh").write_text(f"export LIBRARIES={manifest.folder}/mpi/lib:/usr/lib")
    (prefix.path / "site.toml").write_text('scheduler.kind = "local"\npartition.p.launcher = "env -u {ranks}"')
    script = hvdkit("job", "--stage", "--prefix", prefix.path, "--", "sh", "-c", 'ls -d "${LIBRARIES%:*}"').stdout
    (tmp_path / "a disk & more").mkdir()
    listed = run("bash", input=script, env={"TMPDIR": tmp_path / "a disk & more"}).stdout
    assert listed.startswith(f"{tmp_path}/a disk & more/hvdkit-")
    assert not list((tmp_path / "a disk & more").iterdir())
    hvdkit("remove", manifest.module, "--yes", "--force", "--prefix", prefix.path)
    assert not list(prefix.path.glob("archives/*.tar"))


def test_an_environments_own_program_wins_over_the_builds(publish, tmp_path):
    manifest, environment = publish(), tmp_path / "mine"
    for folder in (manifest.folder / "env", environment):
        write_program(folder / "bin/tensorboard", "true")
    assert staged_program(manifest, "tensorboard", environment) is None


@pytest.mark.parametrize("command", [["tool"], ["env", "A=1", "tool"], ["sh", "-c", "tool"]])
def test_the_builds_programs_run_the_staged_python(publish, prefix, tmp_path, command):
    manifest = publish()
    programs = write_program(manifest.folder / "env/bin/python", 'echo "$0"').parent
    write_program(programs / "tool", "").write_text(f"#!{programs}/python\n")
    run_env = [assign("HVDKIT_BUILD", manifest.folder, ""), prepend("PATH", programs, "")]
    changed = manifest.model_copy(update={"plan": manifest.plan.model_copy(update={"run_env": run_env})})
    (manifest.folder / "manifest.json").write_text(changed.model_dump_json())
    (manifest.folder / "activate.sh").write_text(f"export PATH={programs}:$PATH")
    (prefix.path / "site.toml").write_text('scheduler.kind = "local"\npartition.p.launcher = "env -u {ranks}"')
    script = hvdkit("job", "--stage", "--prefix", prefix.path, "--", *command).stdout
    assert run("bash", input=script, env={"TMPDIR": tmp_path}).stdout.startswith(f"{tmp_path}/hvdkit-")


def test_an_environments_mpi4py_takes_the_staged_mpi(publish, tmp_path):
    """The prefix's would be a second MPI beside Horovod's, in the same process."""
    manifest = publish()
    write_program(manifest.folder / "env/bin/python", 'echo "$MPI4PY_LIBMPI"')
    (tmp_path / "copy").symlink_to(manifest.folder)
    mpi = manifest.plan.mpi.model_copy(update={"library": manifest.folder / "mpi/lib/libmpi.so"})
    manifest = manifest.model_copy(update={"plan": manifest.plan.model_copy(update={"mpi": mpi})})
    line = staged_program(manifest, "python", tmp_path / "mine")
    assert run("bash", "-c", line, env={"build": tmp_path / "copy"}).stdout == f"{tmp_path}/copy/mpi/lib/libmpi.so\n"


def test_a_staged_array_fills_in_the_index_in_its_program(publish, prefix):
    (publish().folder / "env").mkdir()
    flags = ["--stage", "--array=1-2", "--scheduler=pbs", "--prefix", prefix.path]
    assert hvdkit("job", *flags, "--", "./run{index}").stdout.endswith(' ./run"$PBS_ARRAY_INDEX"\n')


def test_a_user_who_cant_write_to_the_prefix_gets_an_archive_of_their_own(publish, prefix, tmp_path, monkeypatch):
    manifest = publish()
    (manifest.folder / "env").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root, who runs CI, may write anywhere
    assert archive_of(prefix, manifest, tmp_path / "cache").is_relative_to(tmp_path / "cache")


def test_a_users_own_environment_is_not_staged(publish, prefix, plan):
    publish(environment=plan.environment.model_copy(update={"users_own": True}))
    assert "was built with --python" in refusal("job", "--stage", "--prefix", prefix.path, "--", "true")


def test_real_ranks_load_no_library_from_the_prefix(mvapich_install, cluster, scratch):
    (scratch / "prefix/builds").mkdir(parents=True)
    (scratch / "prefix/builds" / mvapich_install.folder.name).symlink_to(mvapich_install.folder)
    loaded = {"HVDKIT_BUILD": scratch / "prefix/builds" / mvapich_install.folder.name}
    submit(cluster, scratch / "prefix", scratch, "python", "-c", WHERE_IT_RUNS, mvapich_install.prefix, loaded=loaded)
    seen = [json.loads(path.read_text()) for path in scratch.glob("node*.json")]
    assert [(total, libraries) for total, _, libraries in seen] == [(3, [])] * 2, (scratch / "job.out").read_text()
    assert all(python.startswith("/dev/shm/hvdkit-") for _, python, _ in seen)
