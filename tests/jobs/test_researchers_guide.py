"""The researcher's guide, as written, by an unprivileged user who can't write to the prefix and has no hvdkit."""

import re

from hvdkit.publish.module_folder import ModuleFolder
from support.guides import follow
from support.manual import section
from support.users import User

GUIDE = "docs/run.md#your-first-job"


def without_numbers(log):
    return sorted(
        re.sub(r"step \d+", "step N", line) for line in log.splitlines() if re.search("at step|^hvdkit:", line)
    )


def test_a_two_node_job_with_an_added_package_resumes_after_a_requeue(horovod, cluster, scratch):
    user = User("nobody", scratch / "home", "/usr/bin:/bin")
    but_the_records = ["find", horovod.prefix, "-path", horovod.prefix / "usage", "-prune", "-o"]
    assert user.run(*but_the_records, "-writable", "!", "-type", "l", "-print").stdout == ""
    (scratch / "modules/horovod").mkdir(parents=True)  # the prefix's default may be another test's build
    ModuleFolder(scratch / "modules").link("horovod/0.28.1-full-openmpi", horovod.folder)

    def spare_the_wait(block):
        if "scancel" in block:
            cluster.start_once_requeued(cluster.run("squeue", "-h", "--name=train", "-o", "%i").stdout.strip())

    said = follow(GUIDE, "bash", user, cluster, scratch / "modules", spare_the_wait, folder=".")

    log = (user.home / "train/train.log").read_text()
    shown = re.search(r"(?s)```text\n(.*?)```", section(GUIDE))[1]
    assert without_numbers(log) == without_numbers(shown)
    (stopped,) = set(re.findall(r"stopped at step (\d+)", log))
    assert re.findall(r"starting at step (\d+)", log) == ["0", "0", stopped, stopped]
    assert "No fault found" in said
