"""What the scheduler knows outranks the output. These include the endings that the test cluster can't bring about."""

import os
from datetime import datetime

import pytest

from hvdkit.diagnose.job.explain_job import explain_job, explain_jobs
from hvdkit.diagnose.job.output import read_output
from hvdkit.site.schedulers.job_record import Attempt, JobRecord

TRAINING = "0: epoch 1\n"
STOPPED = (
    "srun: Job step aborted: Waiting up to 32 seconds for job step to finish.\n"
    "slurmstepd-n1: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-01T10:00:00 {why}***\n"
)
DYING_RANKS = (
    "0: horovod.common.exceptions.HorovodInternalError: Horovod has been shut down. This was caused by an exception\n"
    "srun: error: n2: task 1: Killed\n"
)
STALL_WARNING = (
    "0: W horovod/common/stall_inspector.cc:107] One or more tensors were submitted to be reduced, gathered or "
    "broadcasted by subset of ranks and are waiting for remainder of ranks for more than 60 seconds.\n"
    "0: Missing ranks:\n"
    "0: 1: [allreduce.val_loss]\n"
)
NO_MPI = "1: ImportError: libmpi.so.40: cannot open shared object file: No such file or directory\n"


@pytest.fixture
def explain(tmp_path):
    def explain(output, state, attempt=None, file="slurm-7.out", scheduler="slurm", **job):
        (tmp_path / file).write_text(output)
        last = Attempt(state, state.upper(), nodes="n[1-2]", **attempt or {})
        record = JobRecord(scheduler, "7", "7", "fit", "ada", last, output_files=[tmp_path / file], **job)
        return explain_job(record, watch_seconds=1).findings

    return explain


@pytest.mark.parametrize(
    ("state", "why"),
    [("cancelled", ""), ("time-limit", "DUE TO TIME LIMIT "), ("preempted", "DUE TO PREEMPTION ")],
)
def test_what_ranks_print_as_they_are_stopped_is_not_a_cause(explain, state, why):
    assert [found.kind for found in explain(TRAINING + STOPPED.format(why=why) + DYING_RANKS, state)] == [state]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_job_that_hung_until_its_time_limit_shows_horovods_warning(explain, line_end):
    output = STALL_WARNING + STOPPED.format(why="DUE TO TIME LIMIT ") + DYING_RANKS
    limit, stall = explain(output.replace("\n", line_end), "time-limit")
    assert (limit.kind, stall.kind) == ("time-limit", "stall")
    assert "1: [allreduce.val_loss]" in stall.evidence


@pytest.mark.parametrize(("state", "attempt"), [("out-of-memory", {}), ("failed", {"step_limit": "out-of-memory"})])
def test_out_of_memory_has_the_figures(explain, state, attempt):
    [found] = explain(DYING_RANKS, state, {"peak_memory_mib": 7900, **attempt}, memory_limit_mib=16384)
    assert found.kind == "out-of-memory"
    assert "16.0 GiB in all, and the largest task was last measured at up to 7.7 GiB" in found.cause


def test_someone_else_who_cancelled_is_named(explain):
    [found] = explain(TRAINING, "cancelled", {"cancelled_by": "root"})
    assert (found.cause, found.fix) == ("The job was cancelled by root.", "Ask root why.")


def test_attempts_in_one_file_are_read_apart(explain):
    first = TRAINING + STOPPED.format(why="DUE TO PREEMPTION ") + "srun: error: n2: task 1: Terminated\n"
    own, earlier = explain(first + TRAINING + NO_MPI, "failed", restarts=1)
    assert (own.kind, own.severity, own.line) == ("mpi-library-mix", "error", 6)
    assert (earlier.kind, earlier.severity, earlier.cause[:15]) == ("preempted", "warning", "Attempt 1 of 2:")


@pytest.mark.parametrize(
    "start", ["0: slurmstepd: ", "0: [2026-03-01T10:00:00.101] ", " 12: ", "[2026-03-01T10:00:00] "]
)
def test_the_last_attempt_does_not_inherit_the_line_that_stopped_the_step_before(explain, start):
    step = f"{start}error: *** STEP 7.0 ON n1 CANCELLED AT 2026-03-01T10:00:00 DUE TO PREEMPTION ***\n"
    output = STOPPED.format(why="DUE TO PREEMPTION ") + step + "srun: error: n1: task 0: Exited with exit code 3\n"
    own, earlier = explain(output, "failed", {"exit_code": 3}, restarts=1)
    assert earlier.kind == "preempted"
    assert "PREEMPTION" not in own.evidence


def test_a_ranks_own_error_at_the_start_of_an_attempt_is_not_the_schedulers(explain):
    output = STOPPED.format(why="DUE TO PREEMPTION ") + "1: error: libmpi.so.40: cannot open shared object file\n"
    own, _ = explain(output, "failed", restarts=1)
    assert own.line == 3


def test_the_schedulers_line_is_quoted_without_the_progress_bar_before_it(explain):
    bar = "".join(f"\r{percent}%|###|" for percent in range(50))
    [found] = explain(f"{bar}\rsrun: error: n2: task 1: Killed\n", "failed")
    assert found.evidence.split("\n")[-1] == "srun: error: n2: task 1: Killed"


def test_a_progress_bar_does_not_shift_the_next_attempts_line_numbers(explain):
    first = "\r1%\r2%\r" + STOPPED.format(why="DUE TO PREEMPTION ")
    own, _ = explain(first + NO_MPI, "failed", restarts=1)
    assert (own.kind, own.line) == ("mpi-library-mix", 3)


def test_an_earlier_attempts_error_does_not_fail_a_job_that_completed(explain):
    findings = explain(NO_MPI + STOPPED.format(why="DUE TO JOB REQUEUE ") + TRAINING, "completed", restarts=1)
    assert [(found.kind, found.severity) for found in findings] == [
        ("mpi-library-mix", "warning"),
        ("requeued", "note"),
    ]


@pytest.mark.parametrize(
    ("before", "is_the_cause"),
    [
        ("0: An MPI communication peer process has unexpectedly disconnected.  This\n", True),
        ("1: Traceback (most recent call last):\n1: KeyError: 'label'\n", False),
        ("0: MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD\n", False),
    ],
)
def test_a_kill_is_the_cause_unless_a_rank_had_failed(explain, before, is_the_cause):
    first, *_ = explain(before + "srun: error: n2: task 1: Killed\n", "failed")
    assert first.cause.startswith("Rank 1 on n2 was killed with SIGKILL") == is_the_cause


@pytest.mark.parametrize("line_end", ["\n", "\r\r\n", "\r"])
@pytest.mark.parametrize("lines", ["{srun}{stopped}", "{stopped}{srun}"])
def test_srun_names_a_failed_node_that_the_scheduler_has_forgotten(explain, lines, line_end):
    output = lines.format(srun="srun: error: Node failure on n2\n", stopped=STOPPED.format(why="DUE TO NODE FAILURE "))
    [found] = explain(output.replace("\n", line_end), "node-failure")
    assert found.cause.startswith("Node n2 failed")


def test_an_attempt_that_prints_nothing_is_not_given_the_one_before(explain):
    [found] = explain(TRAINING + STOPPED.format(why="DUE TO NODE FAILURE "), "completed", restarts=1)
    assert (found.kind, found.severity) == ("node-failure", "warning")


def test_output_in_another_users_private_folder_is_only_unreadable(tmp_path):
    log, user = tmp_path / "private" / "slurm-7.out", os.geteuid()
    log.parent.mkdir(mode=0)
    job = JobRecord("slurm", "7", "7", "fit", "ada", Attempt("failed", "FAILED"))
    os.seteuid(user or 65534)  # root could read it
    try:
        output = read_output([log], job)
    finally:
        os.seteuid(user)
        log.parent.chmod(0o700)
    assert isinstance(output.unreadable[log], PermissionError)


def test_a_script_that_went_on_after_a_failed_step_is_not_said_to_have_failed(explain):
    [found] = explain(TRAINING, "completed", {"exit_code": 0, "failed_steps": ["step 7.0 (python): FAILED"]})
    assert found.cause.startswith("The job's script exited with code 0, but one of its steps failed.")


STEP_STOPPED = "slurmstepd-n2: error: *** STEP 7.0 ON n2 CANCELLED AT 2026-03-01T{time} ***\n"


@pytest.mark.parametrize("time", ["10:00:00", "09:59:59"])
@pytest.mark.parametrize("output", ["\r 5%|#   |{step}{job}", "{step}{dying}{job}"])
def test_the_ranks_are_being_stopped_from_their_steps_line_on(explain, output, time):
    output = output.format(step=STEP_STOPPED.format(time=time), dying=DYING_RANKS, job=STOPPED.format(why=""))
    assert [found.kind for found in explain(TRAINING + output, "cancelled")] == ["cancelled"]


def test_what_follows_a_step_that_ended_long_before_the_job_is_read(explain):
    output = STEP_STOPPED.format(time="09:00:00") + NO_MPI + STOPPED.format(why="")
    assert [found.kind for found in explain(output, "cancelled")] == ["cancelled", "mpi-library-mix"]


@pytest.mark.parametrize(
    ("state", "limit", "words"),
    [
        ("failed", "walltime 3621 exceeded limit 3600", "reached its time limit"),
        ("failed", "mem 5gb exceeded limit 4gb", "more memory than the job has"),
        ("cancelled", "ncpus 15.8 exceeded limit 4 (sum)", "for the reason that this line gives"),
    ],
)
def test_pbs_may_name_the_limit_only_in_the_output(explain, state, limit, words):
    [found] = explain(f"{TRAINING}=>> PBS: job killed: {limit}\n{DYING_RANKS}", state, {"signal": 15}, scheduler="pbs")
    assert words in found.cause


LONG_AGO = {"end": "2020-03-01T10:00:00"}


def test_a_file_that_a_later_job_has_written_is_not_read(explain):
    failed, unread = explain(NO_MPI, "failed", LONG_AGO, file="train.out")
    assert (failed.kind, unread.kind) == ("job-failed", "not-inspected")
    assert unread.fix.endswith("/train.out")


@pytest.mark.parametrize(("file", "has_just_ended"), [("train.out", True), ("train-007.out", False)])
def test_a_file_is_the_jobs_own_by_its_time_or_its_name(explain, file, has_just_ended):
    attempt = {"end": datetime.now().isoformat()} if has_just_ended else LONG_AGO
    assert [found.kind for found in explain(NO_MPI, "failed", attempt, file=file)] == ["mpi-library-mix"]


def test_a_file_that_the_user_names_is_read_whatever_its_time(tmp_path):
    (tmp_path / "copy.out").write_text(NO_MPI)
    job = JobRecord("slurm", "7", "7", "fit", "ada", Attempt("failed", "FAILED", nodes="n1", **LONG_AGO))
    assert [found.kind for found in explain_jobs([job], [tmp_path / "copy.out"], 1).findings] == ["mpi-library-mix"]


def test_an_earlier_job_that_appended_to_the_same_file_is_not_read(explain):
    earlier = NO_MPI + STOPPED.format(why="DUE TO TIME LIMIT ").replace("JOB 7", "JOB 17")
    assert explain(earlier + TRAINING, "completed", file="train.out") == []


def test_slurms_reason_for_waiting_is_no_reason_for_cancelling(explain):
    [found] = explain("", "cancelled", reason="Priority")
    assert found.cause == "The job was cancelled."


def test_a_job_that_was_cancelled_for_its_dependency(explain):
    [found] = explain("", "cancelled", reason="DependencyNeverSatisfied afterok:6(failed)")
    assert "It depended on another job (afterok:6(failed))" in found.cause
