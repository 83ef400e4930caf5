"""Ranks that run out of data. No script here broadcasts after join()."""

import torch

from oracle import case

from .common import adamw, backward_by_rank, device, distribute, error, mlp, outcome, sgd, train


def _backward_on(world, ranks, model, step, factor=1):
    backward_by_rank(world, step, lambda rank, rows: factor * error(model(rows)) if rank in ranks else None)


def _epoch(world, model, optimizer, lengths, scaler=None):
    for step in range(max(lengths[rank] for rank in world.ranks)):
        optimizer.zero_grad()
        active = [rank for rank in world.ranks if step < lengths[rank]]
        _backward_on(world, active, model, step, scaler.scale(torch.ones(())) if scaler else 1)
        if scaler:
            scaler.step(optimizer)
            scaler.update()
        else:
            optimizer.step()
    _join(world)


def _join(world):
    if not world.plain:
        world.hvd.join()


@case(each=[f"{op} {declared} {other}" for op in ("Average", "Sum") for declared in (1, 3) for other in (0, 1)])
def accumulation_while_a_rank_has_joined(world, variant):
    """Rank 0 runs four passes. Rank 1 runs the last number of them, and joins without a step."""
    op, declared, other = variant.split()
    model = mlp()
    options = {} if world.plain else {"op": getattr(world.hvd, op), "backward_passes_per_step": int(declared)}
    optimizer = sgd(world, model, **options)
    for part in range(4):
        _backward_on(world, [0, 1] if part < int(other) else [0], model, part, len(world.ranks) if op == "Sum" else 1)
    if world.rank == 0:
        optimizer.step()
    _join(world)
    return outcome(model, optimizer)


@case
def ranks_leave_join_with_the_state_of_those_that_went_on(world):
    model = mlp()
    optimizer = adamw(world, model)
    for lengths in [(2, 4), (3, 1), (2, 2), (0, 2)]:
        _epoch(world, model, optimizer, lengths)
    return train(world, model, optimizer)


@case
def grad_scaler_catches_up(world):
    model = mlp()
    optimizer, scaler = sgd(world, model), torch.amp.GradScaler(device(), growth_interval=2)
    for lengths in [(1, 4), (2, 2)]:
        _epoch(world, model, optimizer, lengths, scaler)
    return outcome(model, optimizer, scaler)


@case
def step_after_join(world):
    model = mlp()
    optimizer = sgd(world, model)
    for part in range(3):
        _backward_on(world, [1] if part else [0, 1], model, part)
    _join(world)
    optimizer.step()
    return outcome(model, optimizer)


@case(each=["dropped", "kept on one rank"])
def rank_that_is_joined_for_a_whole_fold(world, old):
    results, kept = [], []
    for fold, lengths in enumerate([(3, 0), (2, 2), (0, 1), (1, 2)]):
        model = mlp(fold)
        optimizer = sgd(world, model)
        _epoch(world, model, optimizer, lengths)
        results.append(outcome(model, optimizer))
        kept += [optimizer] * (old != "dropped" and world.rank == 0)
    return results


@case
def adasum_while_a_rank_has_joined(world):
    """Adasum of a step and zeros is that step."""
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9)
    has_adasum = not world.plain and world.hvd.mpi_enabled()
    optimizer = distribute(world, optimizer, model, op=world.hvd.Adasum) if has_adasum else optimizer
    for step in range(0 if has_adasum and world.rank == 0 else 3):
        optimizer.zero_grad()
        error(model(torch.eye(4).double() + step)).backward()
        optimizer.step()
    _join(world)
    return outcome(model, optimizer)
