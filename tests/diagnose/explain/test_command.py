"""`hvdkit explain` as it is typed, and the failures of `install`."""

import gzip
import json

import pytest

from hvdkit.cli.findings import describe_error
from hvdkit.errors import StepError
from hvdkit.journal import Journal
from support.commands import hvdkit, refusal

SLOTS = "There are not enough slots available in the system to satisfy the 2 slots\n"


def test_a_finding_has_its_place_evidence_and_fix(tmp_path):
    (tmp_path / "job.out").write_text("srun: error: n1: task 0: Exited with exit code 1\n")
    done = hvdkit("explain", "job.out", "-", input=f"\n{SLOTS}", cwd=tmp_path, check=False)
    assert done.returncode == 1
    cause, consequence = done.stdout.split("\n\n")
    assert cause.startswith("error [not-enough-slots]: ") and f"  at line 2\n  | {SLOTS}  Fix: " in cause
    assert consequence.startswith("consequence [rank-died]: ") and "at job.out:1" in consequence


def test_a_note_is_no_fault():
    result = json.loads(hvdkit("explain", "--json", "-", input="[n1:7] Read -1, expected 8, errno = 1").stdout)
    (note,) = result["findings"]
    assert note.keys() >= {"kind", "severity", "evidence", "cause", "fix"} and note["severity"] == "note"
    assert result["first_error"] is None


def test_an_unknown_failure_shows_its_first_error():
    shown = hvdkit("explain", "-", input="step 1\nKeyError: 'label'\nValueError: later\n").stdout
    assert shown.startswith("The first error") and shown.endswith("at line 2\n  | KeyError: 'label'\n")


def test_logs_that_cannot_be_read_are_refused(tmp_path):
    (tmp_path / "job.gz").write_bytes(gzip.compress(SLOTS.encode()))
    assert "zcat" in refusal("explain", tmp_path / "job.gz")
    no_scheduler = {"PATH": tmp_path}
    assert "job.gz: this file is compressed" in refusal("explain", "--job", "7", tmp_path / "job.gz", env=no_scheduler)
    assert "absent.out: No such file" in refusal("explain", tmp_path / "absent.out")


@pytest.mark.parametrize(
    ("site_file", "asked"), [('scheduler.kind = "pbs"', "pbs"), ('scheduler.kind = "local"', "slurm"), ("", "slurm")]
)
def test_a_job_is_looked_up_in_the_site_files_scheduler_or_else_in_this_machines(tmp_path, site_file, asked):
    (tmp_path / "site.toml").write_text(site_file)
    stand_ins = {
        "sbatch": "echo slurm 22.05.8",
        "qstat": f"echo pbs >> {tmp_path}/asked; exit 1",
        **dict.fromkeys(["squeue", "scontrol", "sacct"], f"echo slurm >> {tmp_path}/asked; exit 1"),
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    refusal("explain", "--job", "7", env={"PATH": tmp_path, "HVDKIT_PREFIX": tmp_path})
    assert (tmp_path / "asked").read_text().split()[-1] == asked


def failed_step(tmp_path, title, output):
    journal = Journal(tmp_path / "install.log")
    journal.step(title)
    with pytest.raises(StepError) as caught:
        journal.run(["sh", "-c", 'echo "$0"; exit 2', output])
    return describe_error(caught.value)["findings"]


def test_a_failed_step_of_install_is_explained(tmp_path, capsys):
    (found,) = failed_step(tmp_path, "Compiling Horovod", "c++: fatal error: Killed signal terminated program cc1plus")
    assert found["kind"] == "out-of-space" and found["line"] is None
    assert "Fix: Repeat your hvdkit install command with: --jobs 1" in capsys.readouterr().err


def test_a_failed_step_is_not_explained_by_its_own_aftermath(tmp_path):
    assert failed_step(tmp_path, "Auditing", "srun: error: n1: task 0: Exited with exit code 1") == []
