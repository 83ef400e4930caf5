"""What the readers make of answers that the test cluster can't give. tests/diagnose/job has the real schedulers."""

from pathlib import Path

import pytest

from hvdkit.errors import InputError
from hvdkit.site.schedulers.find import scheduler_named
from hvdkit.site.schedulers.job_record import UnknownJobError
from support.job_answers import pbs_job, sacct, scontrol_job
from support.machine import write_program
from support.schedulers import stand_in_commands


def read_jobs(scheduler, job_id):
    return scheduler_named(scheduler).read_jobs(job_id)


@pytest.fixture
def answers(tmp_path, monkeypatch):
    return lambda texts: monkeypatch.setenv("PATH", stand_in_commands(tmp_path / "bin", {"scontrol": "", **texts}))


@pytest.mark.parametrize(
    ("state", "active"), [("PENDING", True), ("EXPEDITING", True), ("COMPLETING", True), ("TIMEOUT", False)]
)
def test_a_job_is_active_until_it_has_left_its_nodes(answers, state, active):
    answers({"scontrol": scontrol_job(JobState=state)})
    assert read_jobs("slurm", "7")[0].is_active is active


def test_a_scheduler_that_is_down_is_not_taken_to_have_forgotten_the_job(answers, tmp_path):
    answers({})
    write_program(tmp_path / "bin" / "scontrol", "echo 'Unable to contact slurm controller' >&2; exit 1")
    with pytest.raises(InputError, match="Unable to contact") as raised:
        read_jobs("slurm", "7")
    assert not isinstance(raised.value, UnknownJobError)


def test_a_job_name_is_not_read_as_fields(answers):
    answers({"scontrol": scontrol_job(JobName="a JobState=FAILED", StdOut="/w/my %x.%4j"), "sacct": ""})
    [job] = read_jobs("slurm", "7")
    assert (job.name, job.last.state) == ("a JobState=FAILED", "running")
    assert job.output_files == [Path("/w/my a JobState=FAILED.0007")]


def test_the_controller_suffices_while_accounting_is_down(answers, tmp_path):
    answers({"scontrol": scontrol_job(JobState="TIMEOUT")})
    write_program(tmp_path / "bin" / "sacct", "echo 'Problem talking to the database' >&2; exit 1")
    assert read_jobs("slurm", "7")[0].last.state == "time-limit"


def test_an_older_job_with_the_same_id_is_no_earlier_attempt(answers):
    old = {"State": "FAILED", "Submit": "2019-01-01T09:00:00", "End": "2019-01-01T10:00:00"}
    answers(sacct(old, {"State": "PREEMPTED"}, {"State": "COMPLETED"}, {"JobID": "7.0", "MaxRSS": "1.5G"}))
    [job] = read_jobs("slurm", "7")
    assert [attempt.state for attempt in job.earlier] == ["preempted"]
    assert job.last.peak_memory_mib == 1536


@pytest.mark.parametrize(
    ("row", "names"),
    [
        ({"SubmitLine": "sbatch --wrap sort -o x\nls | wc"}, ["slurm-7.out"]),
        ({"SubmitLine": "sbatch train.sh"}, ["my logs/train-7.out", "err"]),
        ({"SubmitLine": "sbatch train.sh --output models -epochs 3"}, ["my logs/train-7.out", "err"]),
        ({"SubmitLine": "sbatch -o%u.%N --error e train.sh"}, ["ada.n1", "e"]),
        ({"SubmitLine": "sbatch gone.sh", "JobID": "5_2"}, ["slurm-5_2.out"]),
        ({"SubmitLine": "sbatch train.sh", "StdOut": "stored-%j"}, ["stored-7"]),
        ({"SubmitLine": "salloc -N2"}, []),
        ({"StdOut": "%b/%2b-%a", "JobID": "5_123"}, ["3/03-123"]),
        ({"StdOut": "%b"}, ["4"]),
        ({"StdOut": "%S.%r", "SLUID": "s8FXJCCS3F9Z00"}, ["s8FXJCCS3F9Z00.0"]),
    ],
)
def test_the_output_files_of_a_job_that_only_accounting_knows(answers, tmp_path, row, names):
    script = '#!/bin/sh\n#SBATCH --output="my logs/%x-%j.out"  # -o no\n\n#SBATCH -e err\ntrue\n#SBATCH -e late\n'
    (tmp_path / "train.sh").write_text(script)
    answers(sacct({**row, "WorkDir": str(tmp_path)}))
    assert read_jobs("slurm", "7")[0].output_files == [tmp_path / name for name in names]


@pytest.mark.parametrize(
    ("status", "state"),
    [(0, "completed"), (1, "failed"), (-1, "not-started"), (-14, "node-failure"), (-27, "out-of-memory")],
)
def test_the_exit_status_of_pbs(answers, status, state):
    answers({"qstat": pbs_job(job_state="F", Exit_status=status)})
    [job] = read_jobs("pbs", "7")
    assert (job.last.state, job.last.nodes, job.folder) == (state, "n[1-2]", Path("/w/a,b"))


@pytest.mark.parametrize("scheduler", ["slurm", "pbs", "lsf"])
@pytest.mark.parametrize("job_id", ["", "--help", "7,8", "7 8", "٧"])  # noqa: RUF001
def test_only_an_id_reaches_the_scheduler(scheduler, job_id):
    with pytest.raises(InputError, match=r"not the id of|has LSF"):
        read_jobs(scheduler, job_id)


@pytest.mark.parametrize(
    ("state", "name", "step_state", "counts"),
    [
        ("COMPLETED", "python", "FAILED", True),
        ("COMPLETED", "python", "CANCELLED by 1000", True),
        ("FAILED", "python", "CANCELLED", True),
        ("COMPLETED", "nvidia-smi", "CANCELLED", False),
        ("COMPLETED", "hvdkit-explain", "FAILED", False),
    ],
)
def test_which_steps_count_as_failed(answers, state, name, step_state, counts):
    answers(sacct({"State": state}, {"JobID": "7.0", "JobName": name, "State": step_state}))
    assert bool(read_jobs("slurm", "7")[0].last.failed_steps) == counts


def test_the_log_of_a_requeued_job_may_be_named_for_its_attempt(answers):
    answers(sacct({"State": "REQUEUED"}, {"StdOut": "try-%2r"}))
    assert read_jobs("slurm", "7")[0].output_files == [Path("/w/try-01")]
