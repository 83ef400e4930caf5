"""Timings that are too noisy to judge, on real Slurm."""

from xml.etree import ElementTree

from support.cluster import SITE
from support.verifying import FAULTY_PYTHON

SCALING = "synthetic-scaling:pytorch"
SMALL = ("--nodes", "1,2", "--only", "synthetic,pytorch", "-S", "repeats=4", "-S", "min_efficiency=0.55")


def test_a_longer_measurement_decides(verify_on_slurm, horovod):
    outcome = verify_on_slurm(horovod, *SMALL, faults="noisy_single_steps")
    assert SCALING in outcome.passed
    assert outcome.json["verdict"] == "pass"
    assert (outcome.logs / "batch-longer").is_dir()


def test_what_stays_undecided_is_not_called_passed(verify_words, horovod, cluster, tmp_path):
    more = ["-S", "model=paced", "-S", f"python={FAULTY_PYTHON}", "--junit", tmp_path / "junit.xml"]
    done = cluster.hvdkit(*verify_words(horovod, *SMALL, *more, site=SITE), env={"FAULTS": "noisy"}, check=False)
    assert done.returncode == 1 and "PASSED" not in done.stdout
    assert "UNDECIDED: 1 passed, 0 failed, 1 undecided" in done.stdout
    error = ElementTree.parse(tmp_path / "junit.xml").find(f".//testcase[@name='{SCALING}']/error")
    assert error.get("message").startswith("undecided: too noisy")


def test_require_fails_it(verify_on_slurm, horovod):
    outcome = verify_on_slurm(horovod, *SMALL, "--require", "synthetic", faults="noisy")
    assert outcome.failed[SCALING].startswith("required, but undecided: too noisy")
    assert outcome.json["undecided"] == [SCALING]
