"""What scripts do between backward() and step(): accumulate, clip and scale, in PyTorch's ways and in Horovod's."""

import contextlib
import os

import torch
from torch.nn.utils import clip_grad_norm_, clip_grad_value_

from oracle import case

from .common import (
    Heads,
    backward_by_rank,
    batch,
    described,
    device,
    distribute,
    error,
    loss_of,
    mlp,
    outcome,
    sgd,
    train,
)


def _synchronized(world, optimizer):
    """Horovod's documented way. Returns the context in which to step."""
    if world.plain:
        return contextlib.nullcontext()
    optimizer.synchronize()
    return optimizer.skip_synchronize()


@case(each=["norm", "value", "documented", "synchronize only"])
def clipping(world, how):
    model = mlp()
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad()
        loss_of(world, model, step).backward()
        context = _synchronized(world, optimizer) if how in ("documented", "synchronize only") else None
        (clip_grad_value_ if how == "value" else clip_grad_norm_)(model.parameters(), 0.1)
        with context if how == "documented" else contextlib.nullcontext():
            optimizer.step()
    return outcome(model, optimizer)


@case(each=[f"{op} {passes}" for op in ("Average", "Sum") for passes in ("1 3", "3 3", "3 2", "2 5")])
def accumulation(world, variant):
    """backward_passes_per_step is the first number, and the script runs the second number of passes."""
    op, declared, run = variant.split()
    model = Heads()
    options = {} if world.plain else {"op": getattr(world.hvd, op), "backward_passes_per_step": int(declared)}
    optimizer = sgd(world, model, **options)
    factor = len(world.ranks) if op == "Sum" else 1
    for step in range(3):
        optimizer.zero_grad()
        for part in range(int(run)):
            backward_by_rank(world, 9 * step + part, lambda r, x, p=part: factor * error(model(x, (r * p + p) % 3)) / 5)
        optimizer.step()
    return outcome(model, optimizer)


@case
def ranks_accumulate_different_amounts(world):
    model = mlp()
    optimizer = sgd(world, model, backward_passes_per_step=3)
    for step, passes in enumerate([(3, 3), (3, 1), (2, 3), (0, 2)]):
        optimizer.zero_grad()
        for part in range(3):
            backward_by_rank(world, step + part, lambda r, x, p=part, n=passes: error(model(x)) if p < n[r] else None)
        optimizer.step()
    return outcome(model, optimizer)


@case(each=[True, False])
def short_accumulation_discarded_by_the_model(world, set_to_none):
    model = mlp()
    optimizer = sgd(world, model, backward_passes_per_step=2)
    loss_of(world, model, 0).backward()
    model.zero_grad(set_to_none)
    for step in (1, 2):
        loss_of(world, model, step).backward()
    clip_grad_norm_(model.parameters(), 0.1)
    optimizer.step()
    return outcome(model, optimizer)


@case(each=["kept", "discarded"])
def short_accumulation_before_a_closure_that_is_empty_on_one_rank(world, how):
    model = mlp()
    optimizer = sgd(world, model, backward_passes_per_step=2)
    loss_of(world, model, 0).backward()
    if how == "discarded":
        model.zero_grad()
    optimizer.step(lambda: backward_by_rank(world, 1, lambda rank, rows: error(model(rows)) if rank else None))
    return train(world, model, optimizer)


@case
def accumulation_sends_each_gradient_once(world):
    sent = []

    class Counting:
        compress = staticmethod(lambda tensor: (sent.append(tensor) or tensor, None))
        decompress = staticmethod(lambda tensor, context: tensor)

    model = mlp()
    optimizer = sgd(world, model, compression=Counting, groups=[list(model[2].parameters())])
    if not world.plain:
        optimizer.set_backward_passes_per_step(3)
    during_backward = []
    model[0].weight.register_hook(lambda _: during_backward.append(len(sent)))
    for step in range(9):
        loss_of(world, model, step).backward()
        if step % 3 == 2:
            optimizer.step()
            optimizer.zero_grad()
    assert world.plain or len(sent) == 3 * 4
    may_gather = os.environ.get("HOROVOD_EVENT_LOOP") != "0"
    assert world.plain or may_gather or during_backward[-1] > 2 * 4, "nothing left during backward()"
    return outcome(model, optimizer)


@case
def gradients_that_the_script_keeps(world):
    """Neither a later step's buckets nor its results may write to them."""
    model, kept = mlp(), []
    optimizer = sgd(world, model)
    for step in range(4):
        train(world, model, optimizer, [step])
        kept.append([parameter.grad.detach_() for parameter in model.parameters()])
    return described(kept)


@case
def gradients_in_the_scripts_own_buffer(world):
    model, buffer = mlp(), torch.zeros(37, dtype=torch.float64)
    for parameter, part in zip(model.parameters(), buffer.split([20, 5, 10, 2]), strict=True):
        parameter.grad = part.view_as(parameter)
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad(set_to_none=False)
        loss_of(world, model, step).backward()
        optimizer.step()
    return described(buffer)


@case(each=["Average", "Sum"])
def large_gradients(world, op):
    """On CPUs they are reduced where they are, in several pieces."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 40001), torch.nn.Linear(40001, 1)).double()
    optimizer = distribute(world, torch.optim.SGD(model.parameters(), 1e-5), op=world.hvd and getattr(world.hvd, op))
    for step in range(3):
        optimizer.zero_grad()
        for part in range(2):
            (loss_of(world, model, step + part) * (len(world.ranks) if op == "Sum" else 1)).backward()
        optimizer.step()
    return described([parameter.grad.flatten()[::997] for parameter in model.parameters()])


@case(each=["Average", "Sum"])
def gradients_replaced_after_backward(world, op):
    model = mlp()
    optimizer = sgd(world, model, op=world.hvd and getattr(world.hvd, op))
    for step in range(3):
        optimizer.zero_grad()
        (loss_of(world, model, step) * (len(world.ranks) if op == "Sum" else 1)).backward()
        for parameter in model.parameters():
            parameter.grad = parameter.grad.clamp(-0.1, 0.1)
        optimizer.step()
    return outcome(model, optimizer)


@case(each=["one optimizer", "two optimizers"])
def one_tensor_as_two_gradients(world, held_by):
    """As torch.autograd.grad gives for a + b."""
    weights = [torch.nn.Parameter(torch.zeros(length, dtype=torch.float64)) for length in (300_001, 300_001, 9)]
    lists = [weights] if held_by == "one optimizer" else [weights[:1], weights[1:]]
    optimizers = [distribute(world, torch.optim.SGD(each, 1), op=world.hvd and world.hvd.Sum) for each in lists]
    gradient = torch.full_like(weights[0], sum(rank + 1 for rank in world.ranks))
    weights[0].grad, weights[1].grad, weights[2].grad = gradient, gradient, gradient[:9].clone()
    for optimizer in optimizers:
        optimizer.step()
    return described([weight.detach()[::9973] for weight in weights])


@case
def gradients_written_through_data(world):
    model = mlp()
    optimizer = sgd(world, model)
    train(world, model, optimizer)
    for step in range(2):
        gradients = torch.autograd.grad(loss_of(world, model, step), list(model.parameters()))
        for parameter, gradient in zip(model.parameters(), gradients, strict=True):
            parameter.grad.data.copy_(gradient)
        optimizer.step()
    return outcome(model, optimizer)


@case(each=["manual", "fused", "unscale and clip", "documented", "short accumulation", "model.zero_grad"])
def grad_scaler(world, how):
    """In step 2, only rank 1 overflows."""
    model = mlp(dtype=torch.float32)
    plain = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, fused=how == "fused")
    optimizer = distribute(world, plain, model, backward_passes_per_step=2 if how == "short accumulation" else 1)
    scaler = torch.amp.GradScaler(device(), growth_interval=2)
    for step in range(6):
        (model if how == "model.zero_grad" else optimizer).zero_grad()
        overflow = 1e38 if step == 2 and 1 in world.ranks else 1
        scaler.scale(overflow * loss_of(world, model, step)).backward()
        context = _synchronized(world, optimizer) if how == "documented" else contextlib.nullcontext()
        if how in ("unscale and clip", "documented", "short accumulation"):
            scaler.unscale_(optimizer)
            clip_grad_norm_(model.parameters(), 0.1)
        with context:
            scaler.step(optimizer)
        scaler.update()
    return outcome(model, optimizer, scaler)


@case(tolerance=0.02)
def autocast(world):
    model = mlp(dtype=torch.float32)
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad()
        with torch.autocast(device(), torch.bfloat16):
            loss = loss_of(world, model, step)
        loss.backward()
        optimizer.step()
    return outcome(model, optimizer)


@case
def backward_on_one_rank_inside_skip_synchronize(world):
    model = mlp()
    optimizer = sgd(world, model)
    train(world, model, optimizer)
    if world.rank == 1:
        with optimizer.skip_synchronize():
            model(batch(0)).sum().backward()
    return train(world, model, optimizer)


def fail_in_backward(world, model):
    """As when memory runs out: the last layer's gradients are on their way, and the first's never come."""

    def fail(_):
        raise MemoryError

    hidden = model[0](world.share(batch(0)))
    hidden.register_hook(fail)
    with contextlib.suppress(MemoryError):
        error(model[2](hidden)).backward()


@case(each=["every rank optimizer", "every rank model", "one rank optimizer", "one rank model"])
def going_on_after_backward_failed_on(world, variant):
    model = mlp()
    optimizer = sgd(world, model, groups=4)
    train(world, model, optimizer)
    optimizer.zero_grad()
    if world.rank == 1 or "every" in variant:
        fail_in_backward(world, model)
    (model if "model" in variant else optimizer).zero_grad()
    loss_of(world, model, 1).backward()
    optimizer.step()
    return train(world, model, optimizer)
