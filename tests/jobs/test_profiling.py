"""`hvdkit job --profile`. tests/diagnose/job submits such jobs, and reads what they record."""

import json

import pytest

from support.commands import hvdkit, refusal


def words(prefix, kind):
    (prefix.path / "site.toml").write_text(f'[scheduler]\nkind = "{kind}"\n[partition.cpu]\ncores_per_node = 8\n')
    return ["job", "--prefix", prefix.path, "--profile", "--", "true"]


@pytest.mark.parametrize(("kind", "number"), [("slurm", "$SLURM_JOB_ID"), ("pbs", "$PBS_JOBID"), ("local", "$$")])
def test_each_job_gets_a_folder_of_its_own(publish, prefix, kind, number):
    publish()
    script = hvdkit(*words(prefix, kind)).stdout
    assert f'\nexport HOROVOD_PROFILE="$PWD/hvdkit-profile-{number}"\n' in script
    assert ("-x HOROVOD_PROFILE" in script) == (kind == "pbs")  # where Open MPI passes on only what it is told to


def test_a_build_that_would_record_nothing_is_refused(publish, prefix):
    old = publish()
    file = old.folder / "manifest.json"
    stored = json.loads(file.read_text())
    assert stored.pop("abilities") == ["profile"]
    file.write_text(json.dumps({**stored, "patches": ["01-setup.patch", "96-rank-status.patch"]}))  # as 0.2 wrote it
    assert "HOROVOD_PROFILE" in hvdkit(*words(prefix, "slurm")).stdout
    file.write_text(json.dumps({**stored, "patches": ["01-setup.patch"]}))
    assert f"hvdkit install --like {old.build}" in refusal(*words(prefix, "slurm"))
