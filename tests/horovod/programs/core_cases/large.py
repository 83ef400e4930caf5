"""Tensors of more than 2**31 elements or bytes, with values in three places. Each of two ranks needs up to 7 GiB."""

import horovod.torch as hvd
import torch
from common import DEVICE


def marked(length, value, dtype=torch.uint8):
    tensor = torch.empty(length, dtype=dtype, device=DEVICE)
    tensor[[0, length // 2, -1]] = value
    return tensor


def marks(tensor):
    return tensor[[0, len(tensor) // 2, -1]].tolist()


def case_broadcast(rank):
    assert marks(hvd.broadcast_(marked(2**31 + 17, rank + 1), 1)) == [2] * 3


def case_allreduce(rank):
    assert marks(hvd.allreduce_(marked(2**31 + 17, rank + 1, torch.float16), op=hvd.Sum)) == [3] * 3


def case_allgather_that_starts_beyond_2_gib(rank):
    gathered = hvd.allgather(marked(3 if rank else 2**29 + 1, rank + 1, torch.float32))
    assert (marks(gathered[:-3]), gathered[-3:].tolist()) == ([1] * 3, [2] * 3)


def case_alltoall_of_more_than_an_equal_share(rank):
    rows = marked(3 if rank else 2**30 + 1, rank + 1)
    received, splits = hvd.alltoall(rows, splits=[0, len(rows)])
    assert splits.tolist() == ([2**30 + 1, 3] if rank else [0, 0])
    assert rank == 0 or (marks(received[:-3]), received[-3:].tolist()) == ([1] * 3, [2] * 3)


def case_reducescatter_of_2_gib(rank):
    share = hvd.reducescatter(marked(2**29 + 2, rank + 1, torch.float32), op=hvd.Sum)
    assert share[[0, -1]].tolist() == [3, 3 * rank]
