"""DistributedOptimizer's arguments, join(), Adasum and elastic state."""

import copy

import torch

from oracle import case

from . import PROCESS_SETS
from .common import DOUBLE, Heads, adamw, backward_by_rank, device, distribute, error, loss_of, mlp, outcome, sgd, train


@case(each=["fp16", "bf16"], tolerance=0.02)
def compression(world, kind):
    model = mlp(dtype=torch.float32)
    return train(world, model, sgd(world, model, compression=world.hvd and getattr(world.hvd.Compression, kind)))


@case(each=[None, 2])
def gradient_predivide_factor(world, groups):
    model = mlp()
    return train(world, model, sgd(world, model, gradient_predivide_factor=4.0, groups=groups))


@case
def num_groups(world):
    model = mlp()
    return train(world, model, sgd(world, model, num_groups=2))


@case
def groups_as_lists(world):
    model = Heads()
    groups = [[model.trunk.weight, model.heads[0].bias], [model.trunk.bias, model.heads[1].bias], []]
    return train(world, model, sgd(world, model, groups=groups))


@case(each=[None, 2])
def parameters_listed_in_different_orders(world, groups):
    model = mlp()
    pairs = list(model.named_parameters())
    pairs = pairs[world.rank :] + pairs[: world.rank]
    optimizer = torch.optim.SGD([parameter for _, parameter in pairs], 0.1)
    if not world.plain:
        optimizer = world.hvd.DistributedOptimizer(optimizer, pairs, groups=groups)
    return train(world, model, optimizer)[0]


@case
def process_set_of_one_rank(world):
    """Both ranks, in the set or not, train alone. Its unnamed collective must not shift the names of later ones."""
    model = mlp()
    alone = None if world.plain else PROCESS_SETS[0]
    optimizer = sgd(world, model, process_set=alone, groups=2)
    if world.rank == 1:
        world.hvd.allreduce(torch.ones(1), process_set=alone)
        world.hvd.broadcast_parameters(model, 1, process_set=alone)
        world.hvd.broadcast_optimizer_state(optimizer, 1, process_set=alone)
    for _ in range(3):
        optimizer.zero_grad()
        error(model(torch.eye(4, dtype=DOUBLE))).backward()
        optimizer.step()
    if not world.plain:
        world.hvd.allreduce(torch.ones(1))
    return outcome(model, optimizer)


@case(each=["dense", "grouped", "sparse", "from the start"])
def join(world, variant):
    """A rank that has joined adds zeros. The ranks take turns to run out of data, and rank 1 passes step 100 alone."""
    torch.manual_seed(0)
    table = torch.nn.Embedding(4, 4, sparse=variant == "sparse", dtype=DOUBLE)
    groups = 1 if variant == "grouped" else None
    optimizer = distribute(world, torch.optim.SGD(table.parameters(), 0.1), table, groups=groups)
    epochs = {"dense": [(2, 102), (3, 1)], "from the start": [(0, 3), (2, 2)]}.get(variant, [(2, 4), (3, 1)])
    for steps in epochs:
        for step in range(max(steps[rank] for rank in world.ranks)):
            optimizer.zero_grad()
            for rank in (rank for rank in world.ranks if step < steps[rank]):
                (error(table(torch.tensor([(step + rank) % 4]))) / len(world.ranks)).backward()
            optimizer.step()
        if not world.plain:
            world.hvd.join()
            world.hvd.allreduce(torch.ones(1))  # unnamed, although one rank has done more collectives
    return outcome(table)


def _adasum(a, b):
    dot = (a * b).sum()
    return (1 - dot / (2 * a.square().sum())) * a + (1 - dot / (2 * b.square().sum())) * b


@case(each=["plain", "clipped", "GradScaler", "closure"], tolerance=1e-4)
def adasum(world, how):
    """The plain process keeps a model and an optimizer for each rank, and combines their steps by the formula."""
    if not world.plain and not world.hvd.mpi_enabled():
        return adasum(type(world)(None, 0, False, world.folder), how)  # Horovod has Adasum only with MPI
    models = {rank: mlp() for rank in world.ranks}
    optimizers = {
        rank: distribute(world, torch.optim.SGD(model.parameters(), 0.1, 0.9), op=world.hvd and world.hvd.Adasum)
        for rank, model in models.items()
    }
    scaler = torch.amp.GradScaler(device(), enabled=how == "GradScaler" and not world.plain)
    for step in range(4):
        overflows = how == "GradScaler" and step == 1
        if overflows and world.plain:
            continue
        start = copy.deepcopy(models[world.ranks[0]])
        for rank, model in models.items():

            def closure(model=model, rank=rank, step=step, overflows=overflows):
                model.zero_grad()
                loss = error(model(torch.eye(4, dtype=DOUBLE) * (1 + step - 3 * rank)))
                scaler.scale(loss * (float("inf") if overflows and rank else 1)).backward()
                if how == "clipped":
                    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)

            if how == "closure":
                optimizers[rank].step(closure)
            else:
                closure()
                scaler.step(optimizers[rank])
                scaler.update()
        if world.plain:
            for before, a, b in zip(start.parameters(), *(each.parameters() for each in models.values()), strict=True):
                a.data = before + _adasum(a - before, b - before)
                b.data = a.data.clone()
    return outcome(models[world.ranks[0]])


@case
def elastic_state(world):
    """Rank 1 starts as a new worker would, and the job goes back to one commit twice, in the middle of a step."""
    model = mlp(seed=world.rank)
    optimizer = adamw(world, model)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5 / (1 + world.rank))

    def run(steps):
        for step in steps:
            loss_of(world, model, step).backward()
            optimizer.step()
            optimizer.zero_grad()
            (schedule if world.plain else state.schedule).step()

    if not world.plain:
        state = world.hvd.elastic.TorchState(model, optimizer, schedule=schedule)
        state.sync()
    run(range(2))
    if not world.plain:
        state.save()
        for _ in range(2):
            run(range(7, 9))
            backward_by_rank(world, 0, lambda rank, rows: error(model(rows)))
            state.restore()
    run(range(2, 4))
    return outcome(model, optimizer, schedule)
