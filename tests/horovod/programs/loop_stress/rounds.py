"""What the ranks do between init and shutdown. Every rank runs the same rounds, each at its own pace."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
from operations import KINDS, Operation, allgather, allreduce, grouped_allreduce

STALL_SECONDS = 3.5  # a warning can take three checks of a second each
LENGTHS = {3: 20, 1000: 8, 600_001: 1}  # the last is not fused, and goes in pieces on up to four ranks


def shuffled_collectives(job):
    operations = []
    for slot in range(job.shared.randint(1, 8)):
        kind = job.shared.choice(KINDS)
        process_set = job.shared.choice([job.hvd.global_process_set, *job.subsets])
        (length,) = job.shared.choices(list(LENGTHS), list(LENGTHS.values()))
        if job.rank in process_set.ranks:
            # Names come again: with the same length they hit the cache, and with another they invalidate it.
            name = f"{kind.__name__} {slot} {job.seed} {process_set.process_set_id}"
            operations.append(kind(job, name, process_set, length))
    job.own.shuffle(operations)
    for operation in operations:
        job.dawdle()
        operation.start()
    job.own.shuffle(operations)
    for operation in operations:
        job.dawdle()
        operation.finish(by_polling=job.own.random() < 0.2)


def back_to_back(job):
    process_set = job.shared.choice([job.hvd.global_process_set, *job.subsets])
    for _ in range(10 if job.rank in process_set.ranks else 0):
        job.sum(f"again {process_set.process_set_id}", process_set).start().finish()


def uneven_steps_and_join(job):
    steps = [job.shared.randrange(5) for _ in range(job.size)]
    for step in range(steps[job.rank]):
        job.dawdle()
        expected = np.full(4, sum(step < count for count in steps))
        options = {"name": f"step {job.seed}", "op": job.hvd.Sum}
        Operation(job, "allreduce", np.ones(4, "float32"), expected, **options).start().finish()
    job.dawdle()
    job.hvd.join()


def any_collective_and_join(job):
    steps = [job.shared.randrange(5) for _ in range(job.size)]
    for step in range(max(steps)):
        kind = job.shared.choice([allreduce, grouped_allreduce, allgather])
        process_set = job.shared.choice([job.hvd.global_process_set, *job.subsets])
        present = [rank for rank in process_set.ranks if step < steps[rank]]
        if job.rank in present:
            name = f"uneven {kind.__name__} {job.seed} {process_set.process_set_id}"
            operation = kind(job, name, SimpleNamespace(ranks=present), 3)
            operation.options["process_set"] = process_set
            job.dawdle()
            operation.start().finish()
    job.hvd.join()


def waits_that_other_threads_end(job):
    """For a while all ranks wait, each for something else. That is no deadlock, as other threads only sleep."""

    def late(number):
        time.sleep(0 if number == job.rank else pause)
        job.sum(f"from thread {number}").start().finish()

    pause = job.own.uniform(0.1, 0.4)
    with ThreadPoolExecutor(job.size) as threads:
        list(threads.map(late, range(job.size)))


def barrier(job):
    job.dawdle()
    job.framework.barrier(job)


def change_process_sets(job):
    if not job.dynamic:
        return
    ranks = list(job.some_ranks())
    existing = [each for each in job.subsets if each.ranks == ranks]
    job.dawdle()
    if existing or len(job.subsets) > 2:
        job.subsets.remove(removed := (existing or job.subsets)[0])
        assert job.hvd.remove_process_set(removed)
    else:
        job.subsets.append(job.hvd.add_process_set(ranks))


def stall(job):
    """Horovod warns, and the job goes on."""
    job.meet()
    if job.rank == job.shared.randrange(job.size):
        time.sleep(STALL_SECONDS)
    job.sum("late").start().finish()


ROUNDS = [shuffled_collectives] * 4 + [back_to_back, uneven_steps_and_join, barrier, change_process_sets]
