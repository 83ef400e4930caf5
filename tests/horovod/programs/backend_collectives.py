"""Every call of torch.distributed on the back end `horovod`, against values worked out locally.

Each rank prints its transport and the cases that went wrong.
"""

import functools
import itertools
import warnings
from datetime import timedelta

import horovod.torch as hvd
import torch
import torch.distributed as dist
from backend_cases import case, run_cases
from horovod import torch_backend
from torch.distributed import ReduceOp

warnings.simplefilter("ignore", FutureWarning)  # the names that every supported PyTorch has
torch.set_num_threads(1)
dist.init_process_group("horovod", timeout=timedelta(seconds=120))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
# Empty, fewer than the ranks, the tree's, the ring's, and several pieces of any wires.
LENGTHS = [0, 1, 1000, 20_011, 1_200_007]
FOLDS = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


@functools.cache
def _numbers():
    return torch.randint(0, 3, (max(LENGTHS) + 10_000,), generator=torch.Generator().manual_seed(0), dtype=torch.int8)


def data(seed, length, dtype=torch.float32):
    """Small whole numbers, so that every order of reducing gives the same."""
    return _numbers()[seed : seed + length].to(dtype, copy=True)


def same(found, expected):
    pairs = zip(found, expected, strict=True) if isinstance(found, list) else [(found, expected)]
    assert all(torch.equal(*pair) for pair in pairs), (found, expected)


def error_of(call):
    try:
        call()
    except (RuntimeError, ValueError) as error:
        return str(error)
    raise AssertionError("no error")


def new_group(seconds=120):
    return dist.new_group(timeout=timedelta(seconds=seconds))


@case
def every_op_and_type():
    for (op, fold), dtype, length in itertools.product(FOLDS.items(), INTEGERS + FLOATS, [5, 70_001]):
        if dtype in INTEGERS or "bitwise" not in fold.__name__:
            mine = data(RANK, length, dtype)
            dist.all_reduce(mine, op)
            same(mine, functools.reduce(fold, (data(each, length, dtype) for each in RANKS)))


@case
def reductions_of_every_length():
    for length, dtype, op in itertools.product(LENGTHS, [torch.float32, torch.int32], [ReduceOp.SUM, ReduceOp.AVG]):
        factor = SIZE if op == ReduceOp.AVG else 1
        total = sum(data(each, length, dtype) for each in RANKS)
        mine = data(RANK, length, dtype) * factor
        dist.all_reduce(mine, op)
        assert torch.allclose(mine, total)
        for root in {0, LAST // 2}:
            mine = data(RANK, length, dtype) * factor
            dist.reduce(mine, root, op)
            assert torch.allclose(mine, total if root == RANK else data(RANK, length, dtype) * factor)
        terms = torch.cat([data(RANK + 50 * to, length, dtype) * factor for to in RANKS])
        before = terms.clone()
        dist.reduce_scatter_tensor(mine, terms, op)
        assert torch.allclose(mine, sum(data(each + 50 * RANK, length, dtype) for each in RANKS))
        assert torch.equal(terms, before)


@case
def float16_averages_neither_overflow_nor_underflow():
    for length in (2, 20_002):
        values = torch.tensor([65504, 2**-24], dtype=torch.float16).repeat(length // 2)
        dist.all_reduce(mine := values.clone(), ReduceOp.AVG)
        same(mine, values)
        dist.reduce(mine, LAST, ReduceOp.AVG)
        same(mine, values)
        dist.reduce_scatter(mine.zero_(), [values] * SIZE, ReduceOp.AVG)
        same(mine, values)
        dist.reduce_scatter_tensor(mine.zero_(), values.repeat(SIZE), ReduceOp.AVG)
        same(mine, values)


@case
def all_ranks_get_the_same_bits():
    for length, dtype in itertools.product([100, 100_000], FLOATS):
        mine = torch.randn(length, generator=torch.Generator().manual_seed(RANK)).to(dtype)
        dist.all_reduce(mine, ReduceOp.AVG)
        first = mine.clone()
        dist.broadcast(first, 0)
        assert torch.equal(mine, first)


@case
def nan_wins_and_complex_numbers_add():
    for op in (ReduceOp.MIN, ReduceOp.MAX):
        mine = torch.where(torch.arange(SIZE) == RANK, torch.nan, 1.0)
        dist.all_reduce(mine, op)
        assert mine.isnan().all()
    mine = torch.tensor([1 + RANK * 1j])
    dist.all_reduce(mine)
    assert mine.item() == SIZE + sum(RANKS) * 1j


@case
def moves_of_every_length():
    for length in LENGTHS:
        everyone = [data(each, length) for each in RANKS]
        blank = lambda: [torch.full((length,), -1.0) for _ in RANKS]  # noqa: B023, E731
        for root in {0, LAST // 2}:
            mine = data(RANK, length)
            dist.broadcast(mine, root)
            assert torch.equal(mine, everyone[root])
            dist.scatter(mine, everyone if root == RANK else None, root)
            assert torch.equal(mine, everyone[RANK])
            found = blank() if root == RANK else None
            dist.gather(mine, found, root)
            assert root != RANK or all(map(torch.equal, found, everyone))
        dist.all_gather(found := blank(), mine)
        assert all(map(torch.equal, found, everyone))
        dist.all_gather_into_tensor(joined := torch.cat(blank()), mine)
        assert torch.equal(joined, torch.cat(everyone))
        dist.all_to_all_single(joined, torch.cat([data(RANK + 50 * to, length) for to in RANKS]))
        assert torch.equal(joined, torch.cat([data(each + 50 * RANK, length) for each in RANKS]))


@case
def uneven_sizes():
    for unit in (1, 150_000 // SIZE):
        found = [torch.empty(each * unit) for each in RANKS]
        dist.all_gather(found, data(RANK, RANK * unit))
        same(found, [data(each, each * unit) for each in RANKS])
        mine = torch.empty(RANK * unit)
        dist.reduce_scatter(mine, [data(RANK + to, to * unit) for to in RANKS])
        same(mine, sum(data(each + RANK, RANK * unit) for each in RANKS))
        sent = [data(RANK + to, (RANK + 2 * to) * unit) for to in RANKS]
        expected = [data(each + RANK, (each + 2 * RANK) * unit) for each in RANKS]
        dist.all_to_all(found := [torch.empty_like(each) for each in expected], sent)
        same(found, expected)
        joined = torch.empty_like(torch.cat(expected))
        dist.all_to_all_single(joined, torch.cat(sent), list(map(len, expected)), list(map(len, sent)))
        same(joined, torch.cat(expected))


@case
def strides_parameters_and_inference_tensors():
    whole = torch.full((4, 6), float(RANK))
    dist.all_reduce(whole[:, ::2])
    same(whole, torch.tensor([float(sum(RANKS)), RANK] * 12).view(4, 6))
    square = data(RANK, 12).view(3, 4)
    square = square.t().contiguous().t() if RANK else square  # the same matrix, in another order
    parameter = torch.nn.Parameter(square)
    dist.broadcast(parameter, LAST)
    same(parameter.detach(), data(LAST, 12).view(3, 4))
    with torch.inference_mode():
        column = torch.ones(3, 2)[:, 0]
        dist.all_reduce(column, async_op=True).wait()
    assert column.tolist() == [SIZE] * 3


@case
def inputs_that_overlap_outputs():
    length = 300_000
    joined = torch.cat([data(RANK + 50 * to, length) for to in RANKS])
    dist.all_to_all_single(joined, joined)
    same(joined, torch.cat([data(each + 50 * RANK, length) for each in RANKS]))
    for place in (RANK, 0):
        part = joined[place * length :][:length].copy_(data(RANK, length))
        dist.all_gather_into_tensor(joined, part)
        same(joined, torch.cat([data(each, length) for each in RANKS]))
        dist.reduce_scatter_tensor(part, joined)
        same(part, data(RANK, length) * SIZE)
    for _ in range(10):  # the fault needs a rank that sends more slowly than it receives
        mine = data(RANK, LENGTHS[-1])
        dist.reduce_scatter(mine, [mine] * SIZE)
        same(mine, sum(data(each, LENGTHS[-1]) for each in RANKS))


@case
def sparse_coalesced_and_objects():
    indices = torch.tensor([[0] * RANK + [RANK] * RANK], dtype=torch.int64)
    mine = torch.sparse_coo_tensor(indices, torch.ones(2 * RANK, 2), (SIZE + 1, 2), check_invariants=True)
    dist.all_reduce(mine)
    assert mine.to_dense()[:, 0].tolist() == [sum(RANKS), *RANKS[1:], 0]
    several = [torch.ones(3), torch.ones(40_000)]
    dist.all_reduce_coalesced(several)
    same(several, [torch.full((3,), float(SIZE)), torch.full((40_000,), float(SIZE))])
    dist.all_gather_object(found := [None] * SIZE, "x" * RANK)
    assert found == ["x" * each for each in RANKS]
    dist.scatter_object_list(found, [{each} for each in RANKS], LAST)
    assert found[0] == {RANK}


@case
def async_work_and_futures():
    tensors = [torch.full((5000 * index,), float(index)) for index in range(20)]
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    doubled = works[3].get_future().then(lambda future: future.value()[0] * 2)
    dist.barrier()
    assert all(work.is_completed() and work.wait() for work in works)
    assert all(each.eq(index * SIZE).all() for index, each in enumerate(tensors))
    assert doubled.wait().eq(6 * SIZE).all()


@case
def callbacks_that_start_collectives_keep_one_order():
    def again(future):
        return dist.all_reduce(future.value()[0] * 2, async_op=True).get_future().wait()[0]

    results = []
    for index in range(8):
        work = dist.all_reduce(torch.tensor([float(index)]), async_op=True)
        if (index + RANK) % 2:
            work.wait()  # so the callback runs on this thread
        results.append(work.get_future().then(again))
    assert [each.wait().item() for each in results] == [2 * index * SIZE**2 for index in range(8)]


@case
def messages():
    before, after = (RANK - 1) % SIZE, (RANK + 1) % SIZE
    for length in LENGTHS:
        sends = [dist.isend(data(RANK + tag, length), after, tag=tag) for tag in (1, 2, 3)]
        for tag in (3, 1, 2):
            dist.recv(found := torch.empty(length), before, tag=tag)
            assert torch.equal(found, data(before + tag, length))
        assert all(each.wait() for each in sends)
    found = torch.zeros(4, 2)
    batch = [dist.P2POp(dist.irecv, found[:, 0], before), dist.P2POp(dist.isend, data(RANK, 4), after)]
    assert all(each.wait() for each in dist.batch_isend_irecv(batch))
    same(found[:, 0], data(before, 4))
    if RANK:
        dist.send(torch.tensor([RANK]), 0, tag=9)
    else:
        found = torch.tensor([0])
        assert sorted((dist.recv(found, tag=9), found.item()) for _ in RANKS[1:]) == [
            (each, each) for each in RANKS[1:]
        ]


@case
def a_receive_holds_up_no_collective():
    found = torch.zeros(1)
    work = dist.irecv(found, (RANK - 1) % SIZE)
    dist.barrier()
    dist.send(torch.ones(1), (RANK + 1) % SIZE)
    assert work.wait() and found.item() == 1


@case
def a_receives_callback_may_wait_for_a_message():
    first, second = torch.zeros(1), torch.zeros(1)
    if RANK == 0:
        both = dist.irecv(first, 1).get_future().then(lambda _: dist.send(first, 1) or dist.recv(second, 1))
    dist.barrier()
    if RANK == 1:
        dist.send(torch.ones(1), 0)
        dist.recv(first, 0)
        dist.send(first + 1, 0)
    assert RANK != 0 or (both.wait(), second.item()) == (1, 2)


@case
def subgroups_run_side_by_side():
    members = [[0, LAST], list(RANKS[1:]), [0]]
    groups = [(dist.new_group(each), each) for each in members]
    mine = [(group, ranks, torch.full((50_000,), 1.0 + RANK)) for group, ranks in groups if RANK in ranks]
    works = [dist.all_reduce(each, group=group, async_op=True) for group, _, each in (mine[::-1] if RANK else mine)]
    assert all(work.wait() for work in works)
    for group, ranks, each in mine:
        assert each.eq(sum(ranks) + len(ranks)).all()
        dist.broadcast(each.fill_(RANK), ranks[-1], group)
        assert each.eq(ranks[-1]).all()
        dist.destroy_process_group(group)


@case
def a_group_can_be_split():
    """As a device mesh does on GPUs."""
    if hasattr(dist.group.WORLD, "split_group"):
        ranks = list(RANKS[RANK % 2 :: 2])
        half = dist.group.WORLD.split_group(ranks, group_name=f"half {RANK % 2}")
        half.allreduce(mine := torch.tensor([RANK])).wait()
        assert (half.rank(), mine.item()) == (RANK // 2, sum(ranks))


@case
def mismatches_stop_every_rank():
    odd, ones = RANK == LAST, torch.ones
    rows = [1] * LAST + [1 + (RANK == 0)]
    for call, words in [
        (lambda group: dist.all_reduce(ones(4 + odd), group=group), ["4 Float", "5 Float", f"rank {LAST}"]),
        (lambda group: dist.all_reduce(ones(4).int() if odd else ones(4), group=group), ["4 Int", "4 Float"]),
        (lambda group: dist.all_reduce(ones(4), [ReduceOp.SUM, ReduceOp.MAX][odd], group), ["MAX", "SUM"]),
        (
            lambda group: dist.barrier(group) if odd else dist.all_reduce(ones(4), group=group),
            ["barrier", "all_reduce"],
        ),
        (lambda group: dist.broadcast(ones(4), int(odd), group), ["root rank 0", "root rank 1"]),
        (lambda group: dist.all_gather([ones(1), *[ones(1 + odd)] * LAST], ones(1 + odd), group), ["sizes"]),
        (lambda group: dist.all_to_all_single(ones(SIZE), ones(sum(rows)), None, rows, group), ["sizes"]),
        (lambda group: dist.gather(ones(1 + odd), [ones(1)] * SIZE if RANK == 0 else None, 0, group), ["sizes"]),
    ]:
        group = new_group()
        error = error_of(functools.partial(call, group))
        assert all(each in error for each in ["mismatched", *words]), error
        assert error_of(functools.partial(dist.barrier, group)) == error
    group = new_group()
    if RANK == 0:
        dist.send(ones(3), 1, group)
    elif RANK == 1:
        assert "sent 3 Float" in error_of(lambda: dist.recv(ones(4), 0, group))


@case
def bad_arguments_leave_the_group_usable():
    assert "ReduceOp" in error_of(lambda: dist.all_reduce(torch.ones(1), ReduceOp.BAND))
    assert f"{2 * SIZE} Float" in error_of(lambda: dist.all_gather_into_tensor(torch.ones(1), torch.ones(2)))
    assert "each of" in error_of(lambda: dist.all_gather([torch.ones(1)] * (SIZE + 1), torch.ones(1)))
    assert "split" in error_of(lambda: dist.all_to_all_single(torch.ones(SIZE + 1), torch.ones(SIZE + 1)))
    dist.barrier()


@case
def a_missing_call_times_out():
    group = new_group(seconds=3)
    if RANK == 0:
        receive = dist.irecv(torch.ones(1), LAST, group)
        work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
        assert "timed out" in error_of(lambda: work.wait(timedelta(milliseconds=1)))
        assert "rank 0 waited 3000 ms" in error_of(work.get_future().wait)
        assert f"for rank {LAST} in recv" in error_of(receive.wait)
    dist.barrier()
    if RANK:  # too late
        assert "has left" in error_of(lambda: [dist.all_reduce(torch.ones(1), group=group) for _ in "ab"])


@case
def a_rank_that_leaves_fails_the_others():
    group = new_group()
    if RANK == LAST:
        dist.destroy_process_group(group)
        del group
    else:
        assert "has left" in error_of(lambda: dist.barrier(group))
        assert f"rank {LAST} has left" in error_of(lambda: dist.recv(torch.ones(1), LAST, group))


@case
def beside_horovods_own_collectives():
    assert not hvd.is_initialized()
    work = dist.all_reduce(mine := torch.ones(200_000), async_op=True)
    hvd.init()
    assert (hvd.rank(), hvd.allreduce(torch.ones(1), op=hvd.Sum).item()) == (RANK, SIZE)
    hvd.barrier()
    hvd.shutdown()
    work.wait()
    dist.all_reduce(mine)
    assert mine.eq(SIZE**2).all()


run_cases(transport=torch_backend.transport())
