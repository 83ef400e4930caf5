"""The cases that both frameworks share. Expected values come from numpy, and must be met to the bit."""

import numpy as np

np.seterr(all="ignore")


def rounded(values):
    """To 8 significant bits, ties to even; by arithmetic, where Horovod works on the bits."""
    values = np.asarray(values, np.float64)
    step = 2.0 ** np.maximum(np.frexp(values)[1] - 8, -133)
    return (np.rint(values / step) * step).astype(np.float32)


# Every bfloat16, with subnormals, infinities and NaNs, and three more for the tail of a vectorised loop.
EVERY = (np.arange(65539, dtype=np.uint32) << 16).view(np.float32)
# Each meets a random one, then its near neighbour, with which half of the sums are ties.
PAIRS = np.concatenate([EVERY, EVERY]), np.concatenate([np.random.default_rng(0).permutation(EVERY), np.roll(EVERY, 3)])
ROWS = rounded(np.random.default_rng(1).normal(0, 1e5, (2, 5, 67)))


def check(framework, tensor, expected):
    assert tensor.dtype == framework.BFLOAT16
    np.testing.assert_array_equal(framework.values(tensor), rounded(expected))


def case_sum_product_and_average(framework, hvd, rank):
    mine, (first, second) = framework.tensor(PAIRS[rank]), PAIRS
    check(framework, hvd.allreduce(mine, op=hvd.Sum), first + second)
    check(framework, hvd.allreduce(mine, op=hvd.Product), first * second)
    check(framework, hvd.allreduce(mine, op=hvd.Average), rounded(first + second) / 2)


def case_min_and_max(framework, hvd, rank):
    numbers = np.where(np.isnan(PAIRS), 0, PAIRS)
    check(framework, hvd.allreduce(framework.tensor(numbers[rank]), op=hvd.Min), numbers.min(0))
    check(framework, hvd.allreduce(framework.tensor(numbers[rank]), op=hvd.Max), numbers.max(0))


def case_scale_factors_keep_their_float32_precision(framework, hvd, rank):
    factors = {"op": hvd.Sum, "prescale_factor": 1 / 3, "postscale_factor": 0.7}
    expected = rounded(rounded(ROWS * np.float32(1 / 3)).sum(0)) * np.float32(0.7)
    mine = framework.tensor(ROWS[rank])
    check(framework, hvd.allreduce(mine, **factors), expected)
    check(framework, hvd.reducescatter(mine, **factors), np.split(expected, [3])[rank])
    for result in hvd.grouped_allreduce([mine, mine], **factors):
        check(framework, result, expected)


def case_allgather_broadcast_and_alltoall(framework, hvd, rank):
    mine = framework.tensor(ROWS[rank][: rank + 2])
    for result in [hvd.allgather(mine), *hvd.grouped_allgather([mine, mine])]:
        check(framework, result, np.concatenate([ROWS[0][:2], ROWS[1][:3]]))
    check(framework, hvd.broadcast(framework.tensor(PAIRS[rank]), root_rank=1), PAIRS[1])
    received, _ = hvd.alltoall(framework.tensor(ROWS[rank]), splits=[1, 4])
    check(framework, received, np.concatenate(np.split(ROWS, [1], axis=1)[rank]))


def case_reducescatter(framework, hvd, rank):
    mine, total = framework.tensor(ROWS[rank]), np.split(ROWS.sum(0), [3])[rank]
    check(framework, hvd.reducescatter(mine, op=hvd.Sum), total)
    for result in hvd.grouped_reducescatter([mine, mine], op=hvd.Average):
        check(framework, result, total / 2)


def case_adasum(framework, hvd, rank):
    first, second = ROWS.astype(np.float64)
    expected = sum(row * (1 - np.vdot(first, second) / np.vdot(row, row) / 2) for row in (first, second))
    check(framework, hvd.allreduce(framework.tensor(ROWS[rank]), op=hvd.Adasum), expected.astype(np.float32))


def case_gradients(framework, hvd, rank):
    """Each must be what the same collective gives in float32."""
    collectives = [
        lambda x: hvd.allreduce(x, op=hvd.Sum),
        lambda x: hvd.grouped_allreduce([x], op=hvd.Average)[0],
        hvd.allgather,
        lambda x: hvd.grouped_allgather([x])[0],
        lambda x: hvd.broadcast(x, root_rank=1),
        lambda x: hvd.alltoall(x, splits=[1, 3])[0],
        lambda x: hvd.reducescatter(x, op=hvd.Sum),
        lambda x: hvd.grouped_reducescatter([x], op=hvd.Sum)[0],
    ]
    mine = np.arange(1, 9, dtype=np.float32).reshape(4, 2) * (rank + 1)
    for collective in collectives:
        expected = framework.gradient_of_square(collective, framework.cast(framework.tensor(mine), "float32"))
        check(framework, framework.gradient_of_square(collective, framework.tensor(mine)), framework.values(expected))


def case_bf16_compression(framework, hvd, rank):
    exact = np.float32([[1e5, 1e-20, 1 / 3], [3e30, 1e-20, 1]])
    for dtype in ("float32", "float64"):
        mine = framework.cast(framework.from_numpy(exact[rank]), dtype)
        result = hvd.allreduce(mine, op=hvd.Sum, compression=hvd.Compression.bf16)
        assert result.dtype == mine.dtype
        np.testing.assert_array_equal(framework.values(result), rounded(rounded(exact).sum(0)))
    for kept in (np.float16([1001]), np.int32([1001])):
        result = hvd.allreduce(framework.from_numpy(kept), op=hvd.Sum, compression=hvd.Compression.bf16)
        np.testing.assert_array_equal(framework.values(result), [2002])


def case_fp16_compression_leaves_bfloat16_alone(framework, hvd, rank):
    large = rounded([1e5, 1e-10])
    check(framework, hvd.allreduce(framework.tensor(large), compression=hvd.Compression.fp16), large)


def case_a_compressed_group_may_mix_types(framework, hvd, rank):
    values = [rounded([1e5, 2e5]), np.float32([1, 2]), rounded([3e5, 4e5])]
    group = [framework.tensor(values[0]), framework.from_numpy(values[1]), framework.tensor(values[2])]
    for collective, part in ((hvd.grouped_allreduce, slice(2)), (hvd.grouped_reducescatter, slice(rank, rank + 1))):
        results = collective(group, compression=hvd.Compression.fp16)
        assert [result.dtype for result in results] == [tensor.dtype for tensor in group]
        np.testing.assert_array_equal([framework.values(result) for result in results], np.array(values)[:, part])


def averages(hvd, rank, tensor, **options):
    """Each way to average, with the part of the result that it gives this rank."""
    yield hvd.allreduce(tensor, **options), slice(None)
    yield hvd.grouped_allreduce([tensor, tensor], **options)[1], slice(None)
    yield hvd.reducescatter(tensor, **options), slice(2 * rank, 2 * rank + 2)
    yield hvd.grouped_reducescatter([tensor, tensor], **options)[1], slice(2 * rank, 2 * rank + 2)


def case_float16_averages_neither_overflow_nor_underflow(framework, hvd, rank):
    values = np.float16([[2**-24, np.inf, 65504, -40000], [2**-24, 1, 65504, -50000]])
    mine, expected = framework.from_numpy(values[rank]), values.astype(float).mean(0).astype(np.float16)
    for compression in (hvd.Compression.none, hvd.Compression.fp16, hvd.Compression.bf16):
        for result, part in averages(hvd, rank, mine, compression=compression):
            assert result.dtype == mine.dtype
            np.testing.assert_array_equal(framework.values(result), expected[part])
    gradient = framework.gradient_of_square(hvd.allreduce, framework.from_numpy(np.float16([20000])))
    np.testing.assert_array_equal(framework.values(gradient), [40000])


def case_fp16_compression_gives_way_only_to_an_overflow(framework, hvd, rank):
    """The large value is in one rank's part of a reducescatter."""
    for large in (1, 40000, 1e30):
        values = np.float32([1 / 3, 2**-24, 1, large])
        expected = values.astype(np.float16) if large == 1 else values
        for result, part in averages(hvd, rank, framework.from_numpy(values), compression=hvd.Compression.fp16):
            np.testing.assert_array_equal(framework.values(result), expected[part])


def case_float16_gradients_of_an_optimizer(framework, hvd, rank):
    for dtype, compression in (("float16", hvd.Compression.none), ("float32", hvd.Compression.fp16)):
        steps = np.array([[2**-24, 1], [2**-24, 40000], [3, 1], [2**-24, 60000]], dtype)
        np.testing.assert_array_equal(framework.reduced_gradients(steps, compression), steps)


def case_float16_on_one_rank_is_an_error(framework, hvd, rank):
    mine = framework.cast(framework.tensor(ROWS[rank]), ("float16", "bfloat16")[rank])
    with np.testing.assert_raises_regex(Exception, "Mismatched data types.*bfloat16"):
        hvd.allreduce(mine, name="mismatched", op=hvd.Sum)


def case_join(framework, hvd, rank):
    try:
        if rank == 0:
            check(framework, hvd.allreduce(framework.tensor(ROWS[0]), op=hvd.Sum, name="alone"), ROWS[0])
    finally:
        hvd.join()
