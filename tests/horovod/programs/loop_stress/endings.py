"""Ways for a job to end. Afterwards each rank calls shutdown, which must return."""

import contextlib
import os
import signal
import threading


@contextlib.contextmanager
def with_a_thread_that_may_enqueue():
    """So that waiting in vain is no deadlock."""
    timer = threading.Timer(3600, int)
    timer.start()
    yield
    timer.cancel()


def expect_shutdown(job, operations, cause="shut down"):
    try:
        for operation in operations:
            operation.start().finish()
    except job.framework.Error as error:
        assert cause in str(error), error
    else:
        raise AssertionError("an operation that some rank never joined has succeeded")


def orderly(job):
    job.dawdle()


def deadlock(job):
    expect_shutdown(job, [job.sum(f"only on {job.rank}")], "deadlocked")


def one_rank_leaves(job):
    if job.rank != job.shared.randrange(job.size):
        expect_shutdown(job, [job.sum("abandoned")])
    job.dawdle()


def one_rank_leaves_while_others_enqueue(job):
    if job.rank == job.shared.randrange(job.size):
        job.dawdle()
        return
    started = []
    try:
        for number in range(job.framework.MOST_AT_ONCE):
            started.append(job.sum(f"flood {number}").start())
    except job.framework.Error:
        pass
    for operation in started:
        try:
            operation.finish()
        except job.framework.Error:
            continue
        raise AssertionError("an operation that some rank never joined has succeeded")


@with_a_thread_that_may_enqueue()
def ctrl_c(job):
    """All ranks wait, each for something else, until one is interrupted."""
    operation = job.sum(f"only on {job.rank}")
    if job.rank != job.shared.randrange(job.size):
        expect_shutdown(job, [operation])
        return
    try:
        threading.Timer(job.own.uniform(0.01, 0.3), os.kill, [os.getpid(), signal.SIGINT]).start()
        operation.start().finish()
    except KeyboardInterrupt:
        return
    raise AssertionError("the wait was not interrupted")


@with_a_thread_that_may_enqueue()
def stall_until_shutdown(job):
    """In a subset if there is one, while the ranks outside it wait for nothing that stalls."""
    process_set = next((each for each in job.subsets if len(each.ranks) > 1), job.hvd.global_process_set)
    if job.rank in process_set.ranks:
        expect_shutdown(job, [job.sum(f"only on {job.rank}", process_set)])
    else:
        try:
            job.hvd.join()
        except job.framework.Error:
            return
        raise AssertionError("a join that some rank never called has succeeded")


_OTHERS = [one_rank_leaves, ctrl_c, one_rank_leaves_while_others_enqueue, stall_until_shutdown]
ENDINGS = [deadlock, *_OTHERS, orderly, *_OTHERS]
