"""Logs of jobs that the scheduler ended, and Horovod's stall warning."""

import pytest

from hvdkit.diagnose.explain import explain_text

STALL = (
    "[2025-03-01 10:00:00.1: W horovod/common/stall_inspector.cc:107] One or more tensors were submitted to be reduced,"
    " gathered or broadcasted by subset of ranks and are waiting for remainder of ranks for more than 60 seconds."
)
CAUGHT_EARLIER = 'Traceback (most recent call last):\n  File "train.py", line 9\nOSError: retrying the download\n'
DYING_RANKS = """\
1: Traceback (most recent call last):
1:   File "train.py", line 7, in <module>
1: horovod.common.exceptions.HorovodInternalError: Horovod has been shut down.
0: RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.
srun: error: n2: task 1: Exited with exit code 1
srun: error: n1: task 0: Killed
"""
# Ignores the request to end, so that Slurm has to kill it, as it does with a rank that is stuck.
STUBBORN_JOB = "srun --label bash -c 'trap \"\" TERM; echo started; sleep 200'"


def ended(reason):
    return (
        "srun: Job step aborted: Waiting up to 32 seconds for job step to finish.\n"
        f"0: slurmstepd: error: *** STEP 47.0 ON n1 CANCELLED AT 2025-03-01T10:00:00 {reason}***\n"
        f"slurmstepd: error: *** JOB 47 ON n1 CANCELLED AT 2025-03-01T10:00:00 {reason}***\n"
    )


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        (ended(""), "was cancelled from outside"),
        (ended("DUE to SIGNAL Terminated "), "was cancelled from outside"),
        (ended("DUE TO TIME LIMIT "), "reached its time limit"),
        ("=>> PBS: job killed: walltime 61 exceeded limit 60\n", "reached its time limit"),
    ],
    ids=["scancel", "scancel-in-new-slurm", "time-limit", "walltime"],
)
def test_neither_a_rank_nor_memory_is_blamed_for_what_the_scheduler_did(end, cause):
    (finding,) = explain_text(CAUGHT_EARLIER + end + DYING_RANKS)
    assert cause in finding.cause


def test_a_kill_that_came_first_is_still_a_lack_of_memory():
    log = "srun: error: n1: task 0: Killed\nslurmstepd: error: *** STEP 47.0 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***"
    assert "lack of memory" in explain_text(log)[0].cause


def test_a_requeue_does_not_hide_the_next_attempts_error():
    first, note = explain_text(ended("DUE TO JOB REQUEUE ") + CAUGHT_EARLIER + "srun: error: n1: task 0: Exited with")
    assert (first.evidence.splitlines()[-1], note.severity) == ("OSError: retrying the download", "note")


def test_a_job_that_real_slurm_cancels(cluster, scratch):
    log = scratch / "job.out"
    script = f"""
        job=$(sbatch --parsable -N 2 -o {log} --wrap "$0")
        until [ "$(grep -sc started {log})" = 2 ]; do sleep 0.2; done
        scancel $job
        until grep -q 'JOB.*CANCELLED' {log}; do sleep 0.2; done
        scancel --signal=KILL $job
        while [ -n "$(squeue -h -j $job -t R,CG)" ]; do sleep 0.2; done
    """
    cluster.run("bash", "-c", script, STUBBORN_JOB, timeout=180)
    (finding,) = explain_text(log.read_text())
    assert "was cancelled from outside" in finding.cause


@pytest.mark.parametrize("label", ["", " 0: ", "[1,0]<stderr>:", "[0] ", "2025-03-01T10:00:00Z "])
def test_a_stall_names_the_missing_ranks_and_tensors(label):
    lines = [STALL, "Missing ranks:", "1!: [allreduce.loss, broadcast.w]", "2: [allreduce.loss]", "Epoch 2"]
    stall, end = explain_text("".join(f"{label}{line}\n" for line in lines) + ended("DUE TO TIME LIMIT "))
    assert stall.cause.startswith("Ranks 1-2 have not joined 'allreduce.loss', 'broadcast.w',")
    assert [line.removeprefix(label) for line in stall.evidence.splitlines()] == [STALL, *lines[2:4]]
    assert end.follows


def test_the_last_stall_warning_counts_and_other_ranks_lines_do_not():
    warning = f"0: {STALL}\n0: Missing ranks:\n"
    (stall,) = explain_text(f"{warning}0: 5: [early]\n" + "1: step\n" * 99 + f"{warning}2: 7: [1, 2]\n0: 3: [late]\n")
    assert stall.cause.startswith("Rank 3 has not joined 'late',")


def test_a_stall_of_thousands_of_ranks_is_summed_up():
    listed = "".join(f"{rank}: [allreduce.val_loss]\n" for rank in range(1, 4096))
    (stall,) = explain_text(f"{STALL}\nMissing ranks:\n{listed}")
    assert stall.cause.startswith("Ranks 1-4095 have not joined 'allreduce.val_loss',")
    assert stall.evidence.endswith("6: [allreduce.val_loss]\n... and 4089 more lines")


def test_an_old_horovods_stall_warning():
    (stall,) = explain_text(f"{STALL}\nStalled ops:\nHorovodAllreduce_a [missing ranks: 1, 3]\nb [missing ranks: 4]\n")
    assert stall.cause.startswith("Ranks 1,3-4 have not joined 'HorovodAllreduce_a', 'b',")
