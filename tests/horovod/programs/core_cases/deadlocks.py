"""Three ranks of PyTorch that wait for each other in vain, and ranks that only seem to."""

import os
import queue
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import horovod.torch as hvd
import torch
from common import DEVICE, raises
from horovod.common.exceptions import HorovodInternalError

(LAST_TWO,) = SUBSETS = [hvd.ProcessSet([1, 2])]
os.environ["HOROVOD_DYNAMIC_PROCESS_SETS"] = "1"
LONG = float(os.environ.get("HVDKIT_TEST_BUSY_SECONDS", 5))  # more than a deadlock takes to show


def deadlocked(pattern):
    return raises(HorovodInternalError, f"ranks are deadlocked: {pattern}.*unequal numbers of batches")


def count(name, **options):
    return hvd.allreduce(torch.ones(1, device=DEVICE), name=name, op=hvd.Sum, **options).item()


def case_one_batch_more_beside_idle_threads(rank):
    workers = {"num_workers": 1, "multiprocessing_context": "fork", "pin_memory": DEVICE != "cpu"}
    batches = iter(torch.utils.data.DataLoader(range(9), **workers))
    threading.Thread(target=queue.Queue().get, daemon=True).start()
    for module, function in ("tqdm._monitor", "run"), ("horovod.spark.task", "_parent_process_monitor"):
        stand_in = {"__name__": module, "event": threading.Event()}  # for a thread that polls
        exec(f"def {function}():\n    while not event.wait(0.1): pass", stand_in)
        threading.Thread(target=stand_in[function], daemon=True).start()
    with (
        ThreadPoolExecutor() as pool,
        deadlocked("rank 0 waits in allreduce 'step'; ranks 1-2 wait in allreduce 'loss'"),
    ):
        pool.submit(next, batches).result()
        for _ in range(3 if rank == 0 else 2):
            count("step")
        count("loss")


def case_join_barrier_and_a_process_set_in_other_threads(rank):
    waits = [hvd.join, hvd.barrier, lambda: count("x", process_set=LAST_TWO)]
    pattern = "rank 0 waits in join; rank 1 waits in barrier; rank 2 waits in allreduce 'x' of process set 1"
    with ThreadPoolExecutor() as pool, deadlocked(pattern):
        pool.submit(waits[rank]).result()


def case_in_a_backward_pass(rank):
    leaf = torch.ones(1, device=DEVICE, requires_grad=True)
    leaf.register_hook(lambda gradient: hvd.allreduce(gradient, name=f"hook {rank}"))
    with raises(RuntimeError, "deadlocked: rank 0 waits in allreduce 'hook 0'; rank 1 "):
        (2 * leaf).backward()


def case_a_process_set_that_one_rank_adds(rank):
    if rank == 0:
        with raises(ValueError, "shut"):
            hvd.add_process_set([0, 1])
    else:
        with deadlocked("rank 0 waits in add_process_set; ranks 1-2 wait in barrier"):
            hvd.barrier()


def case_an_elastic_job_does_not_retry(rank):
    """Under horovodrun --gloo, a thread of each rank listens for changes of the hosts."""
    state = hvd.elastic.TorchState(step=0)
    with deadlocked("rank 0 waits in allreduce 'only 0'"):
        hvd.elastic.run(lambda state: count(f"only {rank}"))(state)


def case_a_set_gets_the_id_of_a_removed_one(rank):
    """With NCCL, rank 0 used to wait in the old communicator."""
    for ranks in ([0, 1], [0, 2]):
        subset = hvd.add_process_set(ranks)
        assert not subset.included() or count("members", process_set=subset) == 2
        hvd.remove_process_set(subset)


def case_a_collective_in_a_loaders_worker(rank):
    workers = {"num_workers": 1, "multiprocessing_context": "fork"}
    loader = torch.utils.data.DataLoader([0], collate_fn=lambda _: hvd.allreduce(torch.ones(1)), **workers)
    with raises(RuntimeError, "forked process"):
        next(iter(loader))
    hvd.barrier()


def crossed(rank, delay):
    """Rank 0 waits for what the others will only start after its other thread, `delay`, has enqueued theirs."""
    if rank > 0:
        assert (count("first"), count("second")) == (3, 3)
        return
    with ThreadPoolExecutor() as pool:
        first = pool.submit(lambda: (delay(), count("first"))[1])
        assert (count("second"), first.result()) == (3, 3)


def case_no_alarm_for_a_thread_that_waits_with_a_timeout(rank):
    crossed(rank, lambda: threading.Event().wait(LONG))


def case_no_alarm_for_a_thread_that_a_timers_signal_will_wake(rank):
    rang = threading.Event()
    if rank == 0:
        signal.signal(signal.SIGALRM, lambda *_: rang.set())
        signal.setitimer(signal.ITIMER_REAL, LONG)
    crossed(rank, rang.wait)


def case_no_alarm_for_threads_that_hand_work_to_each_other(rank):
    def with_a_partner():
        end = time.monotonic() + LONG
        with ThreadPoolExecutor(1) as partner:
            while time.monotonic() < end:
                partner.submit(int).result()

    crossed(rank, with_a_partner)


def case_no_alarm_for_a_rank_that_reads_with_an_operation_pending(rank):
    if rank > 0:
        assert (count("first"), count("second")) == (3, 3)
        return
    second = hvd.allreduce_async(torch.ones(1, device=DEVICE), name="second", op=hvd.Sum)
    with os.popen(f"sleep {LONG}") as slow:
        slow.read()
    assert (count("first"), hvd.synchronize(second).item()) == (3, 3)
