"""Plain collectives in a model, and with everyday arguments. random_collectives/ tries them in combination."""

import copy

import numpy as np
import torch

from oracle import case

ROWS = torch.arange(18, dtype=torch.float64).reshape(6, 3).sin()
# What a rank's loss sees of its own rows, and what the two ranks see, worked out from both ranks' rows.
SEEN = {
    "allgather": (lambda hvd, x: hvd.allgather(x), lambda a, b: [torch.cat([a, b])] * 2),
    "grouped_allgather": (lambda hvd, x: hvd.grouped_allgather([x, x.int()])[0], lambda a, b: [torch.cat([a, b])] * 2),
    "broadcast": (lambda hvd, x: hvd.broadcast(x, 1), lambda a, b: [b, b]),
    "reducescatter": (lambda hvd, x: hvd.reducescatter(x), lambda a, b: ((a + b) / 2).split(2)),
    "max": (lambda hvd, x: hvd.allreduce(x, op=hvd.Max), lambda a, b: [a.maximum(b)] * 2),
    "product": (lambda hvd, x: hvd.allreduce(x, op=hvd.Product), lambda a, b: [a * b] * 2),
    "sum_in_place": (lambda hvd, x: hvd.allreduce_(x, op=hvd.Sum), lambda a, b: [a + b] * 2),
    "alltoall_of_some": (lambda hvd, x: hvd.alltoall(x, [1, 1])[0], lambda a, b: torch.stack([a, b], 1)[:2]),
}


def step(world, model, loss):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    if not world.plain:
        optimizer = world.hvd.DistributedOptimizer(optimizer, model.named_parameters())
    loss().backward()
    optimizer.step()
    return model.state_dict()


def layers(*between):
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(3, 3), *between, torch.nn.Linear(3, 2)).double()


def seen_by_ranks(world, name, function):
    on_a_rank, in_one_process = SEEN[name]
    parts = [function(ROWS[rank::2]) for rank in world.ranks]
    return in_one_process(*parts) if world.plain else [on_a_rank(world.hvd, *parts)]


@case(each=SEEN)
def layers_below_and_above(world, name):
    below, above = model = layers()
    losses = [(above(rows) @ above(rows).t()).square().sum() for rows in seen_by_ranks(world, name, below)]
    return step(world, model, lambda: sum(losses) / len(losses))


@case(each=SEEN)
def second_derivative_through(world, name):
    """A rank's penalty is on the gradient for its own offset."""
    offsets = [torch.zeros(3, 3, dtype=torch.float64, requires_grad=True) for _ in world.ranks]
    remaining = iter(offsets)
    loss = sum(rows.sin().sum() for rows in seen_by_ranks(world, name, lambda rows: rows + next(remaining)))
    firsts = torch.autograd.grad(loss, offsets, create_graph=True, materialize_grads=True)
    penalty = sum(each.square().sum() for each in firsts)
    gradients = torch.stack(torch.autograd.grad(penalty, offsets, materialize_grads=True))
    return gradients if world.plain else world.hvd.allgather(gradients)


@case
def backward_of_a_plain_sum(world):
    x = torch.ones(3, requires_grad=True)
    (torch.cat([x, x]) if world.plain else world.hvd.allgather(x)).sum().backward()
    return x.grad


@case
def each_result_of_a_group_has_its_own_backward_pass(world):
    inputs = [torch.ones(1, requires_grad=True) for _ in range(2)]
    for result in inputs if world.plain else world.hvd.grouped_allreduce(inputs):
        result.backward()
    return [each.grad for each in inputs]


@case
def sparse_gradient_of_a_gathered_table(world):
    rows = torch.ones(2, 2, requires_grad=True)
    table = torch.cat([rows, rows]) if world.plain else world.hvd.allgather(rows)
    indices = torch.tensor([[0, 3], [1, 2]])[world.ranks]
    torch.nn.functional.embedding(indices, table, sparse=not world.plain).sum().backward()
    return rows.grad / len(world.ranks)


@case
def later_tensors_of_a_group_are_not_contiguous(world):
    if world.plain:
        return ROWS, ROWS.t()
    return world.hvd.grouped_allreduce([ROWS, ROWS.t()])


@case
def splits_are_not_contiguous(world):
    if world.plain:
        return [1, 1, 2, 2]
    splits = torch.tensor([[1, 0], [2, 0]], dtype=torch.int32)[:, 0]
    return world.hvd.allgather(world.hvd.alltoall(ROWS[:3], splits)[1])


@case
def python_and_numpy_numbers(world):
    if world.plain:
        return 1.5, 0.1, 2**53 + 1, 1, [1, 2], [0.5, 1.5], 1 + 2j, [False, True], [[0, 2], [1, 3]]
    hvd, rank = world.hvd, world.rank
    assert hvd.allreduce(0.1).item() == 0.1
    return (
        hvd.allreduce(1 + rank),
        hvd.allreduce(0.1),
        hvd.allreduce(2**52 + rank, op=hvd.Sum),
        hvd.allreduce(rank == 1, op=hvd.Sum),
        hvd.synchronize(hvd.allgather_async(1 + rank)),
        hvd.allreduce([rank, rank + 1]),
        hvd.broadcast(rank + 2j, 1),
        hvd.allgather(rank == 1),
        hvd.broadcast(np.arange(4).reshape(2, 2).T, 0),
    )


@case(each=["Min", "Max"])
def nan_wins_in(world, op):
    if world.plain:
        return [[True, True, False]] * 2
    values = torch.ones(3).index_fill(0, torch.tensor(world.rank), torch.nan)
    return [world.hvd.allreduce(values, op=getattr(world.hvd, op), prescale_factor=each).isnan() for each in (1, -1)]


@case
def empty_groups(world):
    hvd = world.hvd
    return (
        [0] * 3
        if world.plain
        else [len(hvd.grouped_allreduce([])), len(hvd.grouped_allgather([])), len(hvd.grouped_allreduce_([]))]
    )


@case
def parameters_are_overwritten_in_place(world):
    parameter = torch.nn.Parameter(ROWS.t() * (1 if world.plain else world.rank))
    if not world.plain:
        world.hvd.broadcast_(parameter, 1)
        world.hvd.allreduce_(parameter[0])
    return parameter, parameter.is_leaf


@case
def objects_are_gathered_without_a_rank_that_has_joined(world):
    if world.plain:
        return ["only"]
    gathered = world.hvd.allgather_object("only") if world.rank == 1 else ["only"]
    world.hvd.join()
    return gathered


@case(each=["grouped_allreduce", "grouped_allgather", "grouped_reducescatter"], stops="Mismatched")
def first_tensors_of_a_group_differ(world, name):
    getattr(world.hvd, name)([torch.ones(2, 1 + world.rank), torch.ones(2)])


REFUSED = {
    "complex_max": lambda hvd: hvd.allreduce(torch.tensor(1j), op=hvd.Max),
    "complex_product": lambda hvd: hvd.allreduce(torch.tensor(1j), op=hvd.Product),
    "boolean_sum": lambda hvd: hvd.allreduce(torch.tensor(True), op=hvd.Sum),
    "adasum_gradient": lambda hvd: hvd.allreduce(torch.ones(1, requires_grad=True), op=hvd.Adasum).backward(),
    "sparse_max": lambda hvd: hvd.sparse_allreduce_async(ROWS.to_sparse(), "sparse", hvd.Max)(),
    "scalar_alltoall": lambda hvd: hvd.alltoall(torch.tensor(1j)),
    "number_in_place": lambda hvd: hvd.allreduce_(1.0),
    "text": lambda hvd: hvd.allgather("text"),
}


@case(each=REFUSED, stops="Complex tensors|Boolean tensors|no gradient|sparse|scalar in|in-place|_object")
def what_has_no_meaning(world, name):
    REFUSED[name](world.hvd)


NORMALIZATIONS = {
    "default": ({}, 3),
    "uneven": ({}, 1),
    "one_rank_empty": ({}, 0),
    "cumulative": ({"momentum": None}, 3),
    "bare": ({"affine": False, "track_running_stats": False}, 2),
}


@case(each=NORMALIZATIONS, tolerance=1e-9)
def sync_batch_norm(world, name):
    options, first_ranks_rows = NORMALIZATIONS[name]
    model = layers(torch.nn.BatchNorm1d(3, **options), torch.nn.Tanh())
    rows = ROWS if world.plain else ROWS.tensor_split([first_ranks_rows])[world.rank]
    if not world.plain:
        model = copy.deepcopy(world.hvd.SyncBatchNorm.convert_sync_batchnorm(model))
    model(rows + 1)
    trained = step(world, model, lambda: model(rows).square().sum() / len(world.ranks))
    can_script = name == "default" and hasattr(torch.jit, "script")  # PyTorch 2.16 has no TorchScript
    return trained, (torch.jit.script(model.eval()) if can_script else model.eval())(ROWS)


@case(each=["float32", "bfloat16"], tolerance=2e-2)
def sync_batch_norm_of_images_far_from_zero(world, dtype):
    offset = 1000 if dtype == "float32" else 0
    images = (torch.arange(96.0).reshape(4, 3, 2, 4).sin() + offset).to(
        getattr(torch, dtype), memory_format=torch.channels_last
    )
    layer = torch.nn.BatchNorm2d(3) if world.plain else world.hvd.SyncBatchNorm(3)
    mine = images.requires_grad_() if world.plain else images.chunk(2)[world.rank].requires_grad_()
    output = layer(mine)
    output.float().sin().sum().backward()
    results = [output, mine.grad] if world.plain else world.hvd.grouped_allgather([output, mine.grad])
    return results, str(output.dtype), layer.running_var


@case(stops="more than 1 value")
def sync_batch_norm_of_one_value(world):
    world.hvd.SyncBatchNorm(3)(torch.ones(world.rank, 3))


@case
def converter_keeps_parameters_modes_and_shared_layers(world):
    shared = torch.nn.BatchNorm1d(3).eval()
    model = torch.nn.Sequential(shared, torch.nn.Sequential(torch.nn.BatchNorm1d(3)), shared).double()
    before = list(model.parameters())
    if not world.plain:
        model = world.hvd.SyncBatchNorm.convert_sync_batchnorm(model)
        assert {type(layer) for layer in (model[0], model[1][0], model[2])} == {world.hvd.SyncBatchNorm}
    same = [ours is theirs for ours, theirs in zip(model.parameters(), before, strict=True)]
    return same, [layer.training for layer in model.modules() if not isinstance(layer, torch.nn.Sequential)][:2]


@case
def an_average_of_large_integers_does_not_wrap(world):
    large = torch.full((2,), 2**31 - 1, dtype=torch.int32)
    if world.plain:
        return True, True, True
    results = world.hvd.allreduce(large), world.hvd.allreduce_(large.clone()), world.hvd.reducescatter(large)
    return tuple(result.dtype is torch.int32 and bool((result == large[0]).all()) for result in results)
