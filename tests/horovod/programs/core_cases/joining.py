"""join() with every collective, on three ranks of PyTorch. Rank 0, the coordinator, is the first to run out of data."""

import time

import horovod.torch as hvd
import torch
from common import DEVICE, raises
from horovod.common.exceptions import HorovodInternalError

FIRST_TWO, LAST_TWO = SUBSETS = [hvd.ProcessSet([0, 1]), hvd.ProcessSet([1, 2])]
TYPES = [torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]


def tensor(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def uneven_steps(rank):
    """Yields the ranks that take part in each step. The second step finds the first in the cache. Two epochs."""
    for _ in range(2):
        for step in range(2 + 2 * rank):
            yield [other for other in range(3) if step < 2 + 2 * other]
        assert hvd.join() == 2


def case_allgather_gets_no_rows(rank):
    for active in uneven_steps(rank):
        got = hvd.allgather(tensor([[rank, 7]] * (1 + rank)), name="rows")
        assert got.tolist() == [[other, 7] for other in active for _ in range(1 + other)]


def case_several_kinds_in_one_cycle(rank):
    for active in uneven_steps(rank):
        gathered = hvd.grouped_allgather_async([tensor([rank]), tensor([[rank] * 3], torch.int64)], name="group")
        summed = hvd.grouped_allreduce_async([tensor([1]), tensor([2, 3])], name="sums", op=hvd.Sum)
        averaged = hvd.allreduce_async(tensor([3]), name="average")
        assert [each.tolist() for each in hvd.synchronize(gathered)] == [active, [[other] * 3 for other in active]]
        assert torch.cat(hvd.synchronize(summed)).tolist() == [len(active) * each for each in (1, 2, 3)]
        assert hvd.synchronize(averaged).item() == len(active)


def case_reductions_get_their_neutral_element(rank):
    for active in uneven_steps(rank):
        for dtype in TYPES:
            values = torch.tensor([[other + 2, -other - 2] for other in active])
            for op, reduce in {hvd.Min: torch.amin, hvd.Max: torch.amax, hvd.Product: torch.prod}.items():
                got = hvd.allreduce(tensor([rank + 2, -rank - 2], dtype), name=f"{op} {dtype}", op=op)
                assert got.tolist() == reduce(values, 0).tolist(), (op, dtype)


def case_the_neutral_element_is_not_scaled(rank):
    for active in uneven_steps(rank):
        assert hvd.allreduce(tensor([1]), name="p", op=hvd.Product, prescale_factor=2).item() == 2 ** len(active)
        assert hvd.allreduce(tensor([rank]), name="m", op=hvd.Min, prescale_factor=-1).item() == -2


def case_reducescatter_gets_zeros(rank):
    rows = torch.arange(8.0, device=DEVICE).reshape(4, 2)
    for active in uneven_steps(rank):
        for scale in (1, 2):
            got = hvd.reducescatter(rows, name="share", op=hvd.Sum, prescale_factor=scale)
            assert got.tolist() == (scale * len(active) * rows.tensor_split(3)[rank]).tolist()


def case_broadcast_and_barrier(rank):
    for _ in uneven_steps(rank):
        assert hvd.broadcast(tensor([[rank, 5]]), 2, name="from the last").tolist() == [[2, 5]]
        hvd.barrier()


def case_process_sets(rank):
    for active in uneven_steps(rank):
        for subset in filter(hvd.ProcessSet.included, SUBSETS):
            members = [other for other in subset.ranks if other in active]
            assert hvd.allreduce(tensor([1]), name="count", op=hvd.Sum, process_set=subset).item() == len(members)
            assert hvd.allgather(tensor([rank]), name="who", process_set=subset).tolist() == members


def case_host_and_device_tensors_alternate(rank):
    for active in uneven_steps(rank):
        for device in ("cpu", DEVICE):
            assert hvd.allreduce(torch.ones(1, device=device), name=device, op=hvd.Sum).item() == len(active)


def case_what_was_enqueued_before_still_counts(rank):
    for _ in range(2):
        if rank == 0:
            handle = hvd.allreduce_async(tensor([100]), name="early", op=hvd.Sum)
            hvd.join()
            assert hvd.synchronize(handle).item() == 103
        else:
            assert hvd.allreduce(tensor([1]), name="without rank 0", op=hvd.Sum).item() == 2
            time.sleep(0.1 * rank)
            assert hvd.allreduce(tensor([rank]), name="early", op=hvd.Sum).item() == 103
            hvd.join()


def refused(rank, collective, reason):
    hvd.allreduce(tensor([1]))  # tells join() the GPU
    with raises(HorovodInternalError, f"rank 0 has called join.*{reason}"):
        collective() if rank > 0 else hvd.join()
    if rank > 0:
        hvd.join()
    assert hvd.allreduce(tensor([1]), name="afterwards", op=hvd.Sum).item() == 3


def case_alltoall_is_refused_on_every_rank(rank):
    hvd.alltoall(tensor([1, 2, 3]), name="cached")
    refused(rank, lambda: hvd.alltoall(tensor([1, 2, 3]), name="cached"), "would be lost")


def case_a_joined_root_is_refused_on_every_rank(rank):
    refused(rank, lambda: hvd.broadcast(tensor([1]), 0, name="b"), "nothing to broadcast")
