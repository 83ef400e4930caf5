"""`hvdkit verify --all`."""

import json
import re
import resource
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hvdkit.publish.manifest import read_manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import write_entry_points
from support.cluster import SITE, running_cluster
from support.commands import ROOT, hvdkit, hvdkit_json, refusal
from support.machine import write_program

GUIDE = (ROOT / "docs/verify.md").read_text()
TWO_PARTITIONS = f'{SITE}\n[partition.again]\nqueue = "batch"\ncores_per_node = 1\n'
SMALL = '[verify.variables]\nmodel = "paced"\nrepeats = 3\nsweep_kib = 1024\nmin_efficiency = "55%"\n'


def publish_pytorch_module(horovod, prefix, name):
    """Another module around the shared build's files, with only PyTorch, which starts sooner."""
    original = read_manifest(horovod.folder / "manifest.json")
    frameworks = {"pytorch": original.plan.environment.frameworks["pytorch"]}
    environment = original.plan.environment.model_copy(update={"frameworks": frameworks})
    plan = original.plan.model_copy(update={"module": name, "environment": environment})
    with prefix.locked():
        folder = prefix.new_folder(name)
        write_entry_points(folder, f"horovod/{folder.name}", plan, [])
        prefix.publish(original.model_copy(update={"build": f"horovod/{folder.name}", "folder": folder, "plan": plan}))
    return folder


@pytest.fixture
def nightly_prefix(horovod, scratch):
    prefix = Prefix(scratch / "prefix")
    for name in ("horovod/0.28.1-one", "horovod/0.28.1-two"):
        publish_pytorch_module(horovod, prefix, name)
    return prefix


def from_the_guide(pattern, prefix, home):
    """The guide's lines, for this prefix and an account with this home."""
    write_program(home / "bin" / "hvdkit", f'exec {sys.executable} -m hvdkit "$@"')
    return re.search(pattern, GUIDE)[1].replace("/sw/horovod", str(prefix.path))


def test_each_live_module_gets_the_partitions_that_it_serves(publish, prefix, tmp_path):
    (prefix.path).mkdir()
    (prefix.path / "site.toml").write_text("[partition.a]\n[partition.b]\n[partition.gpu]\ngpus_per_node = 1\n")
    everywhere, _candidate = publish({}), publish({})
    only_b = publish({"partition": "b"}, module="horovod/0.28.1-for-b")

    def served(*more):
        scripts = hvdkit_json("verify", "--all", "--dry-run", "--only=correctness", "--prefix", prefix.path, *more)
        found = [re.search(r"/stage/site/(\w+)/.*", script) for script in scripts["scripts"]]
        return {(re.search(r"0\.28\.1-[\w-]+-\d{8}\.\w+", Path(each.string).read_text())[0], each[1]) for each in found}

    names = everywhere.folder.name, only_b.folder.name
    assert served() == {(names[0], "a"), (names[0], "b"), (names[1], "b")}
    assert served("--partition", "a") == {(names[0], "a")}


@pytest.mark.parametrize("words", [["horovod"], ["--nodelist", "node[1-2]"]])
def test_all_means_all(publish, prefix, words):
    publish()
    assert "--all" in refusal("verify", "--all", *words, "--prefix", prefix.path)


def test_a_live_build_that_cant_be_read_fails_the_night(publish, prefix, tmp_path):
    build = publish()
    (build.folder / "manifest.json").write_text("{")
    done = hvdkit("verify", "--all", "--junit", tmp_path / "junit.xml", "--prefix", prefix.path, check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[1] == f"  {build.module}: could not be checked"
    assert "manifest.json is damaged" in done.stdout
    assert ElementTree.parse(tmp_path / "junit.xml").find(f"testsuite[@name='{build.module}']").get("failures") == "1"


def test_the_guides_cron_line(nightly_prefix, cluster, scratch):
    (nightly_prefix.path / "site.toml").write_text(SITE + SMALL)
    line = from_the_guide(r"(?m)^0 2 \* \* \* (.*)\n```\n\nUnder Slurm", nightly_prefix, scratch)
    as_cron_does = ["env", "-i", f"HOME={scratch}", "PATH=/usr/bin:/bin", "HVDKIT_BENCHMARKS=none"]
    as_cron_does += [f"SLURM_CONF={cluster.env['HVDKIT_CLUSTER']}/slurm.conf", "sh", "-c"]
    first = cluster.run(*as_cron_does, line, cwd=scratch).stdout
    assert first.startswith("Changes since the last run")
    assert first.count("first run") == 2 and "PASSED" in first.splitlines()[-2]
    suites = ElementTree.parse(scratch / "horovod.xml").getroot()
    assert [suite.get("name") for suite in suites] == ["horovod/0.28.1-one on batch", "horovod/0.28.1-two on batch"]
    assert "horovod/0.28.1-two" in (scratch / "horovod.html").read_text()


def test_the_summary_leads_with_what_changed(nightly_prefix):
    def changes(exit_code):
        done = hvdkit("verify", "--all", "--only=correctness", "--prefix", nightly_prefix.path, check=False)
        assert done.returncode == exit_code
        return [line.strip() for line in done.stdout.partition("\n\n")[0].splitlines()[1:]]

    (nightly_prefix.path / "site.toml").write_text(SMALL)
    file = next(nightly_prefix.builds.glob("*-two-*")) / "activate.csh"
    original = file.read_text()
    assert len(changes(0)) == 2
    file.write_text("")
    assert changes(1) == ["horovod/0.28.1-two on local: files now fails"]
    file.write_text(original)
    assert changes(0) == ["horovod/0.28.1-two on local: files no longer fails"]


def test_the_jobs_of_all_modules_wait_in_the_queue_together(nightly_prefix, cluster, scratch):
    """Each job's ranks wait until all four jobs have been seen in the queue at once."""
    (nightly_prefix.path / "site.toml").write_text(TWO_PARTITIONS + SMALL)
    wait = f'until [ -e {scratch}/seen ] || [ "$(squeue --noheader | wc -l)" = 4 ]; do sleep 1; done'
    python = write_program(scratch / "python", f'{wait}; touch {scratch}/seen; exec python3 "$@"')
    more = ["--only=correctness", f"--set=python={python}", "--set=time_limit=3m", "--prefix", nightly_prefix.path]
    found = cluster.hvdkit_json("verify", "--all", *more)
    assert found["verdict"] == "pass"
    assert [{check["partition"] for check in each["checks"]} for each in found["modules"]] == [{"batch", "again"}] * 2


def test_the_guides_scrontab_entry_as_a_batch_job(nightly_prefix, scratch):
    """Debian's Slurm has no `scrontab`, which would make such a job of the entry."""
    (nightly_prefix.path / "site.toml").write_text(SITE + SMALL)
    entry = from_the_guide(r"(?s)(#SCRON.*?)```", nightly_prefix, scratch)
    script = "#!/bin/sh\n" + entry.replace("#SCRON", "#SBATCH").replace("0 2 * * * ", "")
    with running_cluster(scratch, 3) as cluster:
        cluster.run("sbatch", "--wait", input=script, cwd=scratch, env={"HOME": scratch})
    assert "PASSED: 2 of 2 modules" in (scratch / "horovod.txt").read_text()
    suites = ElementTree.parse(scratch / "horovod.xml").getroot()
    assert [suite.get("failures") for suite in suites] == ["0", "0"]


def test_ten_healthy_nights_raise_no_alarm(nightly_prefix, cluster):
    (nightly_prefix.path / "site.toml").write_text(SITE + SMALL)
    for night in range(10):
        done = cluster.hvdkit("verify", "--all", "--nodes=1,2", "--json", "--prefix", nightly_prefix.path)
        found = json.loads(done.stdout)
        assert (found["verdict"], found["suspects"]) == ("pass", [])
        assert night == 0 or found["changes"] == []


@pytest.mark.parametrize("nodes", ["node[1-1000000000]", "n[3,5-1000000000/2]", "r[1-5000]n[1-5000]", "n[1-9000]"])
def test_more_nodes_than_can_be_tested_are_refused(nodes):
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))}
    assert "8192" in refusal("verify", "--nodelist", nodes, **limited)
