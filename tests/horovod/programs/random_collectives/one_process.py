"""What a round means: plain operations on all ranks' tensors in float64, for the framework to differentiate."""

from programs import COMPLEX, FLOATS, share, splits_of


def run(plain, round, tensors):
    """`tensors` has a list for each rank that hasn't joined, and so has the result."""
    tensors = {rank: list(of_rank) for rank, of_rank in tensors.items()}
    for step in round.steps:
        for at, dtype in enumerate(round.dtypes):
            given = {rank: tensors[rank][at] for rank in step.members if rank in tensors}
            for rank in given:
                tensors[rank][at] = _result(plain, step, given, rank, dtype)
    return tensors


def _result(plain, step, given, rank, dtype):
    position, size = step.members.index(rank), len(step.members)
    if step.kind == "broadcast":
        return given[step.root]
    if step.kind == "allgather":
        return plain.concatenate([each if len(each.shape) else each[None] for each in given.values()])
    if step.kind == "alltoall":
        splits = {other: splits_of(step, other, len(each)) for other, each in given.items()}
        return plain.concatenate([given[other][sum(of[:position]) :][: of[position]] for other, of in splits.items()])
    stacked = plain.concatenate([each[None] for each in given.values()]) * step.prescale
    result = plain.REDUCTIONS[step.op](stacked, 0) * step.postscale
    if step.op == "Average":
        result = result / size if dtype in FLOATS + COMPLEX else plain.truncate(result / size)
    if step.kind == "allreduce":
        return result
    rows = share(len(result), position, size).tolist()
    return result[rows[0] : rows[-1] + 1] if rows else result[:0]
