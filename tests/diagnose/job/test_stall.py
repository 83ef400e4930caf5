"""The verdict on a running job, from generated ranks."""

import getpass

import pytest

from hvdkit.cli.findings import as_text
from hvdkit.diagnose.job import explain_job
from hvdkit.diagnose.job.rank import Operation, Rank
from hvdkit.diagnose.job.stall import judge
from hvdkit.diagnose.job.watch import Observation
from hvdkit.site.schedulers.job_record import Attempt, JobRecord

MPI_OPS = "/env/lib/python3.12/site-packages/horovod/torch/mpi_ops.py"
IN_ALLREDUCE = [(MPI_OPS, 1290, "synchronize"), (MPI_OPS, 260, "allreduce"), ("/home/a/train.py", 7, "<module>")]
WATCHED_SECONDS = 15


def rank(number, size, **seen):
    known = {"horovod_rank": number, "size": size, "source": "Horovod", "finished_some": False}
    return Rank(node=f"node{number // 8 + 1}", launcher_rank=number, seconds=WATCHED_SECONDS, **known | seen)


def at(line, number, size, **seen):
    return rank(number, size, stack=[("/home/a/train.py", line, "<module>")], **seen)


def waiting(number, size, name="allreduce.val_loss", seconds=90, started=False):
    operation = Operation(kind=name.partition(".")[0], name=name, started=started, seconds=seconds)
    return rank(number, size, stack=IN_ALLREDUCE, unfinished=[operation])


def finding_for(ranks, **more):
    [found] = judge(Observation(ranks, **more)).findings
    return found


def test_one_of_4096_ranks_keeps_the_others_waiting():
    found = finding_for([at(6, n, 4096) if n == 2049 else waiting(n, 4096) for n in reversed(range(4096))])
    assert (found.kind, found.severity, found.ranks) == ("stall", "error", "2049")
    assert found.cause == (
        "Rank 2049 on node257 is at train.py:6; the other 4095 wait in allreduce 'val_loss' at train.py:7. "
        "The wait has lasted 90 s."
    )


def test_4096_ranks_at_many_places_still_fit_on_a_screen():
    found = finding_for([at(100 + n % 700, n, 4096) if n % 2 else waiting(n, 4096) for n in range(4096)])
    assert "2028 more are at 346 other places; the other 2048 wait in allreduce 'val_loss'" in found.cause
    assert len(as_text(found).splitlines()) < 30
    assert len(as_text(found)) < 2500


def test_ranks_at_one_line_are_a_group_whatever_library_frames_lie_inside_it():
    def reading(number):
        stack = [("/env/lib/python3.12/site-packages/h5py/files.py", number, "read"), ("train.py", 3, "load")]
        return rank(number, 4096, stack=stack, state="D")

    found = finding_for([reading(n) if 8 <= n < 24 else waiting(n, 4096) for n in range(4096)])
    assert found.cause.startswith("Ranks 8-23 on node[2-3] are blocked on a disk or a device at train.py:3;")


def test_4096_ranks_that_finish_collectives_are_healthy():
    verdict = judge(Observation([at(n % 9, n, 4096, finished_some=True) for n in range(4096)]))
    assert (verdict.findings, verdict.makes_progress) == ([], True)


def test_ranks_in_different_collectives():
    found = finding_for([waiting(0, 3, "broadcast.epoch"), waiting(1, 3), waiting(2, 3)])
    assert found.cause.startswith("Rank 0 on node1 waits in broadcast 'epoch' at train.py:7; the other 2 wait in allr")
    assert "different collectives" in found.fix


def test_a_collective_that_all_have_begun_points_at_the_network():
    found = finding_for([waiting(n, 4, started=True) for n in range(4)])
    assert found.cause.startswith("All 4 ranks wait in allreduce 'val_loss'")
    assert (found.severity, "MPI, NCCL or the network" in found.fix) == ("error", True)


def test_a_rank_that_has_gone_is_named():
    found = finding_for([waiting(n, 4) for n in (0, 1, 3)])
    assert (found.cause.partition(";")[0], found.ranks) == ("There is no process for rank 2", "2")


def test_a_node_that_gives_no_answer_is_named():
    verdict = judge(Observation([waiting(n, 16) for n in range(8)], silent_nodes=["node2"]))
    assert verdict.findings[0].cause.startswith("node2 gave no answer; ranks 0-7 on node1 wait in allreduce")


@pytest.mark.parametrize(("seconds", "severity"), [(20, "warning"), (600, "error")])
def test_a_rank_that_works_may_only_be_saving_a_checkpoint(seconds, severity):
    assert finding_for([at(9, 0, 2, moved=True), waiting(1, 2, seconds=seconds)]).severity == severity


def test_a_rank_that_has_joined_is_no_stall():
    assert judge(Observation([at(6, 0, 2, finished_some=True), waiting(1, 2, "join.noname")])).makes_progress


def test_a_step_that_is_longer_than_the_watch_is_no_stall():
    found = finding_for([at(6, n, 2, main_thread_busy=1) for n in range(2)])
    assert (found.kind, found.severity) == ("busy", "note")


def test_ranks_that_each_run_alone():
    found = finding_for([at(6, n, 1, finished_some=True) for n in range(4)])
    assert (found.kind, found.evidence) == ("launcher-mismatch", "hvd.size() is 1 in ranks 0-3 on node1")


def test_without_stacks_there_is_no_verdict():
    silent = {"size": -1, "finished_some": None, "source": None, "problem": "py-spy: Permission denied"}
    verdict = judge(Observation([rank(n, **silent) for n in range(2)]))
    assert ([found.kind for found in verdict.findings], verdict.makes_progress) == (["not-inspected"], None)
    assert "Permission denied" in verdict.findings[0].evidence


def test_an_error_that_the_ranks_have_outlived_is_only_a_warning(tmp_path, monkeypatch):
    (tmp_path / "7.out").write_text("[n1:714] PMIX ERROR: ERROR in file gds_ds12_lock_pthread.c at line 168\n")
    healthy = Observation([at(6, n, 2, finished_some=True) for n in range(2)])
    monkeypatch.setattr(explain_job, "watch_job", lambda job, seconds: healthy)
    attempt = Attempt("running", "RUNNING", nodes="n1")
    job = JobRecord("slurm", "7", "7", "fit", getpass.getuser(), attempt, output_files=[tmp_path / "7.out"])
    assert [found.severity for found in explain_job.explain_job(job, WATCHED_SECONDS).findings] == ["warning"]
