"""Ranks that wait in calls which can't meet, and ranks that only seem to. Each prints its errors, by case."""

import json
import sys
import threading
import time
from datetime import timedelta

import horovod.torch  # noqa: F401
import torch
import torch.distributed as dist
from horovod.common import deadlock as threads
from horovod.torch_backend import deadlock

threads.LOOK_SECONDS, deadlock.PATIENCE, deadlock.LOOKS_PER_REPORT = 0.1, 2, 2
LONGER_THAN_THAT = 2.5
torch.set_num_threads(1)
dist.init_process_group("horovod")
IS_LAST = dist.get_rank() == dist.get_world_size() - 1


def different_groups(one, other):
    dist.barrier(one if IS_LAST else other)


def a_message_and_a_collective(one, _):
    if IS_LAST:
        dist.recv(torch.ones(1), 0, one)
    else:
        dist.all_reduce(torch.ones(1), group=one, async_op=True).wait()


def a_backward_pass(one, other):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1), process_group=one)
    if IS_LAST:
        dist.barrier(other)
    else:
        model(torch.ones(1)).backward()


def a_slow_rank(one, other):
    work = dist.barrier(one, async_op=True) if IS_LAST else None
    time.sleep(LONGER_THAN_THAT * IS_LAST)
    dist.barrier(other)
    (work or dist.barrier(one, async_op=True)).wait()


def a_slow_thread(one, other):
    if IS_LAST:
        threading.Timer(LONGER_THAN_THAT, dist.barrier, [other]).start()
    else:
        dist.barrier(other)
    dist.barrier(one)


errors = {}
for case in [different_groups, a_message_and_a_collective, a_backward_pass, a_slow_rank, a_slow_thread]:
    try:
        case(*(dist.new_group(timeout=timedelta(seconds=20)) for _ in range(2)))
    except RuntimeError as error:
        errors[case.__name__] = str(error)
    dist.barrier()
sys.stdout.write(json.dumps(errors) + "\n")
