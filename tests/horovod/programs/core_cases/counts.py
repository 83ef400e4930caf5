"""Counts and shapes on two ranks, most too large for an int. Memory that is never written costs nothing."""

import horovod.torch as hvd
import torch
from common import DEVICE, raises
from horovod.common.exceptions import HorovodInternalError


def refused(collective, *shape, **options):
    with raises(HorovodInternalError, r"'.*large'.*the limit is 2\*\*31 - 1"):
        collective(torch.empty(shape, dtype=torch.float16, device=DEVICE), name="large", **options)
    assert hvd.allreduce(torch.ones(1), op=hvd.Sum).item() == 2


def case_allgather_is_refused_for_its_result(rank):
    refused(hvd.allgather, 2**30 + rank)


def case_reducescatter_is_refused(rank):
    refused(hvd.reducescatter, 2, 2**30, op=hvd.Sum)


def case_alltoall_is_refused_for_one_ranks_input(rank):
    refused(hvd.alltoall, 2 if rank else 2**31)


def case_alltoall_is_refused_for_one_ranks_result(rank):
    refused(hvd.alltoall, 1, 2**30, splits=[0, 1])


def case_an_average_of_integers_is_exact(rank):
    assert hvd.allreduce(torch.tensor([2**60 + 1 + 2 * rank], device=DEVICE)).item() == 2**60 + 2


def case_results_get_their_shape_in_inference_mode(rank):
    """The background thread, which resizes them, isn't in that mode."""
    with torch.inference_mode():
        rows = torch.full((2,), rank + 1.0, device=DEVICE)
        assert hvd.allgather(rows).tolist() == [1, 1, 2, 2]
        assert hvd.allgather_object(rank) == [0, 1]
        assert hvd.reducescatter(rows).tolist() == [1.5]
        assert [each.tolist() for each in hvd.alltoall(rows, [1, 1])] == [[1, 2], [1, 1]]
        assert hvd.broadcast(rows, 1).tolist() == [2, 2]
        assert hvd.allreduce(rows.sum()).tolist() == 3
