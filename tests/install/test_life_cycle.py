"""Two admins work at random on a prefix in which another user has jobs and environments. She never loses a build.

All three are unprivileged accounts on real Slurm, so the admins can read neither her scripts nor her home.
"""

import contextlib
import json
import os
import random
import shutil

import pytest

from support.ageing import let_days_pass
from support.cluster import running_cluster
from support.commands import run
from support.guides import run_on_head_node
from support.machine import MODULE_TOOLS, module_env
from support.users import User
from support.waiting import wait_for

pytestmark = pytest.mark.skipif(os.geteuid(), reason="only root can act as several users")

MODULE = "horovod/0.28.1-tensorflow-openmpi"
MODULE_COMMAND = f'module() {{ eval "$({MODULE_TOOLS["lmod"][1]} bash "$@")"; }}'


class Centre:
    def __init__(self, folder, admin, cluster, seed=0):
        self.folder, self.cluster, self.random = folder, cluster, random.Random(seed)
        self.prefix, self.jobs, self.environments, self.steps = folder / "sw", {}, {}, []
        self.installer, self.colleague = admin, User("bin", folder / "colleague", "/usr/bin:/bin")
        self.user = User("nobody", folder / "user", "/usr/bin:/bin")
        self.prefix.mkdir()
        shutil.chown(self.prefix, "root", "staff")
        self.prefix.chmod(0o775)
        self.edition = 0
        self.install()

    def admin(self, *words, by=None, seconds=None):
        """With `seconds`, it is killed after that long."""
        admin = by or self.random.choice([self.installer, self.colleague])
        program = admin.home / "hvdkit/scripts/hvdkit" if admin is self.installer else self.prefix / "tool/bin/hvdkit"
        slurm = {"SLURM_CONF": f"{self.cluster.env['HVDKIT_CLUSTER']}/slurm.conf", "SQUEUE_USERS": admin.name}
        command = admin.command(
            program, *words, "--json", "--prefix", self.prefix, env=slurm | {"PATH": "/usr/bin:/bin"}, groups="staff"
        )
        command = ["timeout", "--signal=KILL", str(seconds), *command] if seconds else command
        # The cluster has no route out, so what may download runs beside it.
        done = (run if words[0] == "install" else self.cluster.run)(*command, cwd="/", umask=0o077, check=False)
        self.steps.append(f"{admin.name}: {' '.join(map(str, words))} ({seconds=}): {done.returncode} {done.stderr}")
        assert "Traceback" not in done.stderr and "Permission denied" not in done.stderr, self.steps[-1]
        return {} if seconds else json.loads(done.stdout)

    def shell(self, script):
        env = {"PWD": self.user.home, **module_env("lmod", self.prefix / "modules")}
        return run_on_head_node(self.user, self.cluster, "bash", "-ec", f"{MODULE_COMMAND}\n{script}", env=env).stdout

    def builds(self):
        return sorted((path.parent for path in self.prefix.glob("builds/[0-9]*/manifest.json")), key=os.path.getctime)

    def any_build(self):
        return self.random.choice(self.builds())

    # What the admins do.

    def install(self, *options, seconds=None):
        self.edition += 1
        (self.prefix / "site.toml").write_text(f'[env]\nEDITION = "{self.edition}"\n{self.cluster.site.read_text()}')
        done = self.admin("install", "--skip-ranks", *options, by=self.installer, seconds=seconds)
        assert seconds or done["built"], self.steps[-1]

    def upgrade(self):
        self.install(*(["--all"] if self.random.random() < 0.5 and self.is_offered() else []), "--upgrade")

    def is_offered(self):
        return any(each["live"] and not each["retired"] for each in self.admin("list")["builds"])

    def switch(self, seconds=None):
        self.admin("default", self.any_build().name, "--force", seconds=seconds)

    def roll_back(self):
        self.admin("default", MODULE, "--previous")

    def remove(self, seconds=None):
        self.admin(
            "remove", self.random.choice([MODULE, *(build.name for build in self.builds())]), "--yes", seconds=seconds
        )

    def remove_unused(self):
        let_days_pass(self.prefix, 31)
        self.admin("remove", "--unused", "--yes")

    def kill(self):
        step, longest = self.random.choice([(self.install, 12), (self.switch, 1.5), (self.remove, 2)])
        step(seconds=round(self.random.uniform(0.4, longest), 2))

    # What the user does.

    def submit(self, build, script, *options, before=""):
        job = self.shell(f"{before}\nsbatch --parsable {' '.join(options)} <<'END'\n#!/bin/bash\n{script}\nEND").strip()
        self.jobs[job] = build
        self.steps.append(f"job {job} needs {build.name}")
        return job

    def queue_unseen(self, build=None):
        """She has never loaded it."""
        build = build or self.any_build()
        return self.submit(build, f"module load horovod/{build.name}\npython train.py", "--hold")

    def queue_inheriting(self):
        build = self.any_build()
        self.submit(build, "python train.py", "--hold", before=f"module load horovod/{build.name}")

    def run_job(self, build=None):
        build = build or self.any_build()
        if self.shell("squeue --noheader --states=running").count("\n") < 2:
            job = self.submit(build, f". {build}/activate.sh; touch started-$SLURM_JOB_ID; sleep 3000")
            wait_for((self.user.home / f"started-{job}").exists)

    def extend(self):
        build, folder = self.any_build(), self.user.home / f"env{len(self.steps)}"
        self.shell(f"module load horovod/{build.name}; hvdkit extend {folder}")
        self.environments[folder] = build
        self.steps.append(f"{folder.name} needs {build.name}")

    def finish_all(self):
        self.shell(f"scancel --user=nobody; rm -rf env*; {self.prefix}/tool/bin/hvdkit list")
        wait_for(lambda: not self.cluster.run("squeue", "--noheader").stdout)
        self.jobs, self.environments = {}, {}

    def check(self):
        for build in {*self.jobs.values(), *self.environments.values()}:
            assert (build / "env/bin/python").exists(), "\n".join(self.steps)
            assert (self.prefix / "modules/horovod" / f"{build.name}.lua").exists(), "\n".join(self.steps)


@pytest.fixture
def centre_with(admin, main_job, scratch, workspace):
    with contextlib.ExitStack() as stack:

        def start(seed=0, slurm=""):
            cluster = stack.enter_context(running_cluster(workspace, env={"HVDKIT_CLUSTER_SLURM": slurm}))
            return Centre(scratch, admin, cluster, seed)

        yield start


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.matrix) for seed in range(1, 4))])
def test_no_job_and_no_environment_loses_its_build(centre_with, seed):
    centre = centre_with(seed)
    steps = [centre.install, centre.upgrade, centre.extend, centre.queue_inheriting, centre.run_job, centre.finish_all]
    steps += 2 * [centre.queue_unseen, centre.roll_back, centre.kill] + 3 * [centre.switch, centre.remove_unused]
    steps += 6 * [centre.remove]
    centre.random.shuffle(steps)
    for step in [centre.install, *steps]:
        if not centre.builds():
            centre.install()
        step()
        centre.check()
    for build in {*centre.jobs.values(), *centre.environments.values()}:
        assert centre.shell(f"module load horovod/{build.name}; python -c 'import horovod; print(1)'") == "1\n"

    # Both admins can change all of it; and once she has finished, all that is superseded does go.
    centre.install()
    centre.admin("default", "--force", by=centre.colleague)
    skipped = "( -path */usage/* -o -name __pycache__ )"  # tests leave the bytecode to the first import
    closed = f"-type d ! {skipped} ! ( -group staff -perm -g+w )"
    assert run("find", centre.prefix, *closed.split()).stdout == ""
    centre.finish_all()
    let_days_pass(centre.prefix, 31)
    centre.admin("remove", "--unused", "--yes", by=centre.colleague)
    assert len(list((centre.prefix / "builds").iterdir())) == 1, centre.steps[-1]


@pytest.mark.parametrize("slurm", ["", "PrivateData=jobs"])
def test_what_an_admin_is_told_of_another_users_jobs(centre_with, slurm):
    centre = centre_with(slurm=slurm)
    (build,) = centre.builds()
    name = f"horovod/{build.name}"
    job = centre.queue_unseen(build)
    as_operator = centre.cluster.hvdkit("remove", name, "--yes", "--prefix", centre.prefix, check=False)
    assert f"job {job} of nobody (pending) names {name}" in as_operator.stderr
    answer = centre.admin("remove", name, "--yes")
    assert answer["retired"] == [name] and (slurm[:11] or f"{job} of nobody") in answer["reasons"][name][0]
    if slurm:
        return
    centre.run_job(build)
    assert f"of nobody (running) has loaded {name}" in centre.admin("remove", name, "--yes")["error"]

    # Nor does trying another site file reach her.
    trial = centre.folder / "trial.toml"
    trial.write_text((centre.prefix / "site.toml").read_text().replace("[scheduler]", '[scheduler]\naccount = "trial"'))
    centre.admin("default", name)
    assert not centre.admin("install", "--skip-ranks", "--site", trial, by=centre.installer)["built"]
    trial.write_text(trial.read_text().replace("EDITION", "TRIAL"))
    assert centre.admin("install", "--skip-ranks", "--site", trial, by=centre.installer)["built"]
    assert centre.admin("default", "--all", "--force")["switched"] == []
    script = centre.shell("module load horovod; hvdkit job -- true")
    assert "#SBATCH" in script and "--account" not in script
