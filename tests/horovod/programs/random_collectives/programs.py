"""Draws a program from a seed. It is a list of rounds, between which ranks may join; a round is a chain of collectives.

Values are small integers and scale factors are powers of two, so that ties are real and tolerances can be tight.
"""

import random
from dataclasses import dataclass, field

import numpy as np

FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
KINDS = ["allreduce", "allreduce", "allgather", "broadcast", "alltoall", "reducescatter"]
NEED_EQUAL_SHAPES = {"allreduce", "broadcast", "reducescatter"}
GROUPABLE = {"allreduce", "allgather", "reducescatter"}
LAYOUTS = ["contiguous", "transposed", "strided", "lazy"]
PROCESS_SETS = {1: [], 2: [(1,)], 3: [(0, 2), (1, 2), (1,)]}


@dataclass
class Step:
    """One collective, on each of the round's tensors. Ranks outside `members` keep theirs."""

    kind: str
    members: tuple
    name: str | None
    grouped: bool
    in_place: bool
    asynchronous: bool
    layouts: dict  # for each rank and tensor
    op: str = "Sum"
    prescale: float = 1.0
    postscale: float = 1.0
    root: int = 0
    splits: dict | None = None  # for each rank; None divides equally


@dataclass
class Round:
    active: tuple  # the ranks that haven't joined
    dtypes: list
    differentiated: bool
    tracing: str  # TensorFlow's: how much of the round is in a tf.function
    inputs: dict = field(repr=False)  # for each rank and tensor
    steps: list = field(default_factory=list)
    refused: bool = False  # its one step has no meaning while a rank has joined


def draw(seed, size):
    chance = random.Random(seed)
    plans = [chance.getrandbits(32) for _ in range(2)]  # few, so that names and shapes recur and Horovod caches them
    active, rounds = list(range(size)), []
    for _ in range(chance.randint(1, 5)):
        if len(active) > 1 and chance.random() < 0.25:
            active.remove(chance.choice(active))
        rounds.append(_draw_round(random.Random(chance.choice(plans)), chance, size, tuple(active)))
        if rounds[-1].refused:
            break
    return rounds


def values(generator, shape, dtype):
    """In float64 or complex128, which hold every type's small integers."""
    low, high = {"bool": (0, 2), "uint8": (0, 4)}.get(dtype, (-3, 4))
    real, imaginary = generator.integers(low, high, (2, *shape)).astype(float)
    return np.asarray(real + 1j * imaginary if dtype in COMPLEX else real)


def share(rows, position, size):
    """A reducescatter's rows for one rank."""
    return np.array_split(np.arange(rows), size)[position]


def _draw_round(plan, chance, size, active):
    """`plan` decides what recurs, `chance` what is new each time."""
    first = plan.choice(KINDS)
    differentiated = plan.random() < 0.6
    pool = plan.choice([FLOATS, FLOATS, FLOATS + COMPLEX] + [[*FLOATS, *INTEGERS, "bool"]] * 3 * (not differentiated))
    dtypes = plan.choices(pool, k=1 if first in ("broadcast", "alltoall") else plan.choice([1, 1, 2, 3]))
    shapes = [_draw_shapes(plan, first, size) for _ in dtypes]
    if first == "allgather" and shapes[0][0] and chance.random() < 0.3:  # only one rank's rows change
        shapes[0][chance.randrange(size)] = (chance.randrange(4), *shapes[0][0][1:])
    generator = np.random.default_rng(chance.getrandbits(32))
    tensors = list(zip(shapes, dtypes, strict=True))
    inputs = {rank: [values(generator, shape[rank], dtype) for shape, dtype in tensors] for rank in active}
    tracing = plan.choices(["none", "forward", "all", "all, any shape", "all, constants"], [12, 1, 1, 1, 1])[0]
    round = Round(active, dtypes, differentiated, tracing, inputs)

    precise = set(dtypes) <= {"float32", "float64", *COMPLEX}
    for _ in range(plan.randint(1, 3) if precise else 1):
        members = plan.choice([tuple(range(size))] * 3 + PROCESS_SETS[size])
        kind = plan.choice(_possible(shapes, members)) if round.steps else first
        step = _draw_step(plan, chance, round, kind, members, shapes)
        if not set(members) <= set(active) and (
            kind == "alltoall" or (kind == "broadcast" and step.root not in active)
        ):
            if not round.steps and len(members) == size and chance.random() < 0.3:
                round.steps, round.refused, round.differentiated = [step], True, False
            break
        round.steps.append(step)
        if not all(of_ranks[0] for of_ranks in shapes) and step.kind == "allgather":
            break  # ranks outside the set would be left with fewer dimensions
        shapes = [_shapes_after(step, of_ranks, active) for of_ranks in shapes]
    return round


def _draw_shapes(plan, kind, size):
    """One tensor's, on each rank."""
    if kind not in ("alltoall", "reducescatter") and plan.random() < 0.15:
        return [()] * size
    trailing = plan.choices([(), (1,), (3,), (2, 3), (0,), (40009,)], [6, 2, 6, 4, 1, 1])[0]
    rows = [plan.randrange(7) for _ in range(size)]
    return [(rows[0 if kind in NEED_EQUAL_SHAPES else rank], *trailing) for rank in range(size)]


def _possible(shapes, members):
    if not all(of_ranks[0] for of_ranks in shapes):
        return ["allreduce", "allgather"]
    equal = all(len({of_ranks[rank] for rank in members}) == 1 for of_ranks in shapes)
    single = len(shapes) == 1
    return [kind for kind in KINDS if (equal or kind not in NEED_EQUAL_SHAPES) and (single or kind in GROUPABLE)]


def _draw_step(plan, chance, round, kind, members, shapes):
    step = Step(
        kind,
        members,
        name=plan.choice([None, f"step{len(round.steps)}"]),
        grouped=kind in GROUPABLE and (len(shapes) > 1 or plan.random() < 0.2),
        in_place=kind in ("allreduce", "broadcast") and plan.random() < 0.4,
        asynchronous=plan.random() < 0.4,
        layouts={rank: chance.choices(LAYOUTS, k=len(shapes)) for rank in members},
        root=plan.choice(members),
    )
    if kind in ("allreduce", "reducescatter"):
        ops = ["Sum", "Average"]
        if kind == "allreduce" and not set(round.dtypes) & set(COMPLEX):
            rounded = any(earlier.op in ("Average", "Product") for earlier in round.steps)
            ops += [] if rounded else ["Min", "Max", "Product"]
        step.op = plan.choice(ops)
        if "bool" in round.dtypes:
            step.kind, step.op = (
                ("allreduce", plan.choice(["Min", "Max"])) if kind == "allreduce" else ("allgather", "Sum")
            )
        elif set(round.dtypes) <= {*FLOATS, *COMPLEX} and plan.random() < 0.5:
            step.prescale, step.postscale = plan.choices([1.0, 0.5, 2.0, -1.0], k=2)
    if kind == "alltoall":
        rows = {rank: shapes[0][rank][0] for rank in members}
        if any(count % len(members) for count in rows.values()) or plan.random() < 0.3:
            step.splits = {rank: _draw_splits(chance, count, len(members)) for rank, count in rows.items()}
    return step


def _draw_splits(chance, rows, size):
    """Now and then they leave some rows unsent."""
    ends = sorted(chance.randint(0, rows) for _ in range(size))
    return np.diff([0, *ends[:-1], rows if chance.random() < 0.8 else ends[-1]]).tolist()


def splits_of(step, rank, rows):
    return step.splits[rank] if step.splits else [rows // len(step.members)] * len(step.members)


def _shapes_after(step, shapes, active):
    after = list(shapes)
    senders = [rank for rank in step.members if rank in active]
    for position, rank in enumerate(step.members):
        if step.kind == "allgather":
            after[rank] = (sum((*shapes[other], 1)[0] for other in senders), *shapes[rank][1:])
        elif step.kind == "reducescatter":
            after[rank] = (len(share(shapes[rank][0], position, len(step.members))), *shapes[rank][1:])
        elif step.kind == "alltoall":
            rows = sum(splits_of(step, other, shapes[other][0])[position] for other in senders)
            after[rank] = (rows, *shapes[rank][1:])
    return after
