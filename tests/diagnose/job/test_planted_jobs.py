"""Real Horovod jobs on two nodes, each explained from its id alone."""

import pytest

matrix = pytest.mark.matrix
PLAIN_SLURM, PBS = (pytest.param(name, marks=matrix) for name in ("plain_slurm", "pbs"))
on_every_scheduler = pytest.mark.parametrize("site", ["cluster", PLAIN_SLURM, PBS], indirect=True)


def kinds(answer, severity="error"):
    return [found["kind"] for found in answer["findings"] if found["severity"] == severity and not found["follows"]]


def cause(answer):
    return answer["findings"][0]["cause"]


@on_every_scheduler
def test_a_job_that_is_healthy_then_hangs_and_is_cancelled(train, request):
    job = train()
    job.await_file("training")
    healthy = job.explain()
    assert (healthy["findings"], healthy["job"]["makes_progress"], healthy["exit_code"]) == ([], True, 0)

    job.plant("asleep")
    job.await_file("fell-asleep")
    hung = job.explain("--watch", "2")
    assert (kinds(hung), hung["findings"][0]["ranks"], hung["exit_code"]) == (["stall"], "1", 1)
    assert cause(hung).startswith(
        f"Rank 1 on node2 is at {job.place('sleeps')}; "
        f"rank 0 on node1 waits in allreduce 'val_loss' at {job.place('reduces')}."
    )
    assert "from Horovod" in hung["findings"][0]["evidence"]  # so it has needed no ptrace
    assert job.is_queued()

    job.cancel()
    cancelled = job.explain()
    assert kinds(cancelled) == ["cancelled"]
    assert ("by its owner, root" in cause(cancelled)) == ("plain_slurm" not in request.node.name)


@on_every_scheduler
def test_an_exception_on_one_rank(train):
    job = train("exception")
    job.await_end()
    answer = job.explain()
    assert kinds(answer) == ["rank-died"]
    assert "KeyError: 'label'" in answer["findings"][0]["evidence"]
    assert 'train.py", line' in answer["findings"][0]["evidence"]


@on_every_scheduler
def test_a_killed_rank(train):
    job = train("killed")
    job.await_end()
    answer = job.explain()
    assert kinds(answer) == ["rank-died"]
    assert cause(answer).startswith("Rank 1 on node2 was killed with SIGKILL")


@matrix  # Slurm checks time limits only twice a minute
@on_every_scheduler
def test_the_time_limit(train, site):
    job = train()
    job.await_file("training")
    site.run(
        *(
            ["qalter", "-lwalltime=1", job.id]
            if job.on_pbs
            else ["scontrol", "update", f"job={job.id}", "endtime=now+1"]
        )
    )
    job.await_end()
    assert kinds(job.explain()) == ["time-limit"]


@matrix
@pytest.mark.parametrize("mode", ["truncate", "append"])
@pytest.mark.parametrize("site", ["cluster", "plain_slurm"], indirect=True)
def test_a_node_goes_down_and_the_job_is_requeued(train, site, mode):
    job = train(options=[f"--open-mode={mode}"])
    job.await_file("training")
    site.run("scontrol", "update", "nodename=node2", "state=down", "reason=fan broken")
    try:
        job.await_state("PENDING")
        waiting = job.explain()
    finally:
        site.run("scontrol", "update", "nodename=node2", "state=resume", check=False)
    assert (waiting["job"]["state"], kinds(waiting), kinds(waiting, "warning")) == ("pending", [], ["node-failure"])
    # The test cluster takes the node back at once, and then only accounting remembers the reason.
    assert ("Node node2 (fan broken) failed" if waiting["job"]["earlier"] else "Node node2 ") in cause(waiting)

    job.plant("finish")
    job.restart_early()
    job.await_end()
    done = job.explain()
    assert (done["job"]["state"], done["job"]["restarts"], done["exit_code"]) == ("completed", 1, 0)
    is_on_record = bool(done["job"]["earlier"]) or mode == "append"
    assert kinds(done, "warning") == ["node-failure" if is_on_record else "requeued"]


@on_every_scheduler
def test_one_slow_rank(train):
    job = train("slow", profile=True)
    job.await_profile(3)
    job.plant("finish")
    job.await_end()
    answer = job.explain()
    assert (answer["job"]["state"], kinds(answer), answer["findings"][0]["ranks"]) == ("completed", ["straggler"], "1")
    assert cause(answer).startswith("Rank 1 on node2 holds up the job")
    assert job.place("lags") in cause(answer)


@matrix
def test_a_tensorflow_graph_that_is_slow_and_then_hangs(train):
    job = train("tensorflow", "slow", profile=True)
    job.await_profile(3)
    slow = job.explain()
    assert (slow["job"]["makes_progress"], kinds(slow), slow["findings"][0]["ranks"]) == (True, ["straggler"], "1")
    job.plant("asleep")
    job.await_file("fell-asleep")
    hung = cause(job.explain("--watch", "2"))
    assert hung.startswith(f"Rank 1 on node2 is at {job.place('sleeps')}; rank 0 on node1 waits in allreduce '")
    assert f"val_loss' at {job.place('steps')}." in hung


@matrix
def test_a_healthy_profile_raises_nothing(train):
    job = train(profile=True)
    job.await_profile(3)
    [found] = job.explain()["findings"]
    assert (found["kind"], found["severity"]) == ("outside-horovod", "note")
    assert f"% at {job.place('computes')}" in found["cause"]


@matrix
def test_slow_data(train):
    job = train("slow-data", profile=True)
    job.await_profile(5)
    answer = job.explain()
    assert (kinds(answer), kinds(answer, "warning")) == ([], ["outside-horovod"])
    assert "loading data" in cause(answer)


@matrix
def test_a_slow_network(train, site):
    with site.throttled("node2", "20mbit"):
        job = train(profile=True)
        job.await_profile(3)
        answer = job.explain()
    assert kinds(answer) == ["network"]


@matrix
@pytest.mark.parametrize(("fault", "before"), [("asleep", ["HOROVOD_STATUS=0"]), ("holds-the-gil", [])])
def test_py_spy_reads_the_ranks_that_dont_answer(train, fault, before):
    """With HOROVOD_STATUS=0, the ranks are as silent as those of any other Horovod."""
    job = train(before=["env", "HOROVOD_STALL_CHECK_TIME_SECONDS=3", *before])
    job.await_file("training")
    assert job.explain()["job"]["makes_progress"]
    job.plant(fault)
    job.await_file("fell-asleep")
    job.await_output("[allreduce.val_loss]")
    answer = job.explain("--watch", "2")
    assert cause(answer).startswith(
        f"Rank 1 on node2 is at {job.place('sleeps' if fault == 'asleep' else 'holds')}; "
        f"rank 0 on node1 waits in allreduce 'val_loss' at {job.place('reduces')}."
    )
    assert "rank 1 on node2, from py-spy" in answer["findings"][0]["evidence"]
    warning = answer["findings"][1]
    assert (warning["kind"], warning["follows"]) == ("stall", True)
    assert "1: [allreduce.val_loss]" in warning["evidence"]


@pytest.mark.parametrize("backend", ["gloo", pytest.param("horovod", marks=matrix)])
def test_the_slow_and_the_hung_rank_of_a_ddp_job(train, backend):
    job = train(backend, program="train_ddp.py", profile=True)
    job.await_profile(5)
    slow = job.explain()
    assert (kinds(slow), slow["findings"][0]["ranks"], slow["job"]["makes_progress"]) == (["straggler"], "1", True)
    assert job.place("lags", "train_ddp.py") in cause(slow)

    job.plant("asleep")
    job.await_file("fell-asleep")
    hung = next(each for each in job.explain("--watch", "2")["findings"] if each["kind"] == "stall")
    assert (hung["severity"], hung["ranks"]) == ("error", "1")
    assert hung["cause"].startswith(
        f"Rank 1 on node2 is at {job.place('sleeps', 'train_ddp.py')}; rank 0 on node1 waits in"
    )
    assert job.place("reduces", "train_ddp.py") in hung["cause"]


@matrix
def test_ranks_that_trained_alone_are_named(train):
    job = train("none", program="train_ddp.py")
    job.await_end()
    answer = job.explain()
    assert (kinds(answer), answer["findings"][0]["ranks"]) == (["launcher-mismatch"], "0-1")
