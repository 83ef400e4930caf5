"""What DDP handles: the shapes that a model and its backward pass can take."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from oracle import case

from .common import (
    DOUBLE,
    Heads,
    adamw,
    backward_by_rank,
    batch,
    described,
    distribute,
    error,
    loss_of,
    mlp,
    outcome,
    sgd,
    train,
)

GROUPS = {"ungrouped": None, "one group": 1, "two groups": 2, "more groups than parameters": 20}
# The head that each rank uses in each step; None is no backward pass at all.
ROUTES = [(0, 0), (0, 1), (1, 1), (2, 0), (None, 1), (0, 0), (None, None), (2, None)]


@case
def head_that_no_rank_used(world):
    model = Heads()
    return train(world, model, adamw(world, model))


@case(each=GROUPS)
def head_that_one_rank_used(world, groups):
    model = Heads()
    optimizer = adamw(world, model, groups=GROUPS[groups])
    for step, heads in enumerate(ROUTES):
        optimizer.zero_grad()
        backward_by_rank(world, step, lambda r, rows, h=heads: None if h[r] is None else error(model(rows, h[r])))
        optimizer.step()
    return outcome(model, optimizer)


@case
def optimizer_for_each_head(world):
    """The ranks' backward passes reach different optimizers, whose parameters have the same names."""
    model = Heads()
    model.trunk.requires_grad_(False)
    optimizers = [sgd(world, head) for head in model.heads]
    for step, heads in enumerate([(1, 0), (0, 0), (2, 1), (1, 2)]):
        model.zero_grad()
        backward_by_rank(world, step, lambda rank, rows, heads=heads: error(model(rows, heads[rank])))
        if not world.plain:
            world.hvd.allreduce(torch.ones(1), name="a metric")
        for optimizer in optimizers:
            optimizer.step()
    return outcome(model, *optimizers)


@case(each=GROUPS)
def unfrozen_after_wrapping(world, groups):
    model = mlp()
    model[0].requires_grad_(False)
    optimizer = sgd(world, model, groups=GROUPS[groups])
    train(world, model, optimizer)
    model[0].requires_grad_(True)
    train(world, model, optimizer)
    model[2].requires_grad_(False)
    return train(world, model, optimizer)


@case(each=["named", "not named"])
def gan(world, names):
    torch.manual_seed(0)
    generator, critic = (nn.Sequential(nn.Linear(4, 4, dtype=DOUBLE), nn.Tanh()) for _ in range(2))
    generator_optimizer, critic_optimizer = (
        distribute(world, torch.optim.SGD(net.parameters(), 0.1, 0.5), net if names == "named" else None)
        for net in (generator, critic)
    )
    for step in range(3):
        fake = generator(world.share(batch(step + 9)))
        critic_optimizer.zero_grad()
        loss_of(world, critic, step).backward()
        critic(fake.detach()).square().mean().backward()
        critic_optimizer.step()
        generator_optimizer.zero_grad()
        error(critic(fake)).backward()
        generator_optimizer.step()
    return outcome(generator, critic, generator_optimizer, critic_optimizer)


@case
def trunk_in_two_optimizers(world):
    model = Heads()
    optimizers = [sgd(world, nn.ModuleList([model.trunk, head])) for head in model.heads[:2]]
    for step in range(4):
        model.zero_grad()
        backward_by_rank(world, step, lambda rank, rows, head=step % 2: error(model(rows, head)))
        for optimizer in optimizers:
            optimizer.step()
    return outcome(model, *optimizers)


@case(each=["not checkpointed", "reentrant", "not reentrant", "nested", "on one rank"])
def shared_weights(world, how):
    torch.manual_seed(0)
    model = nn.ModuleList(nn.Linear(4, 4, dtype=DOUBLE) for _ in range(3))
    model[2].weight = model[1].weight
    optimizer = sgd(world, model)

    def apply(layer, rows):
        if how == "not checkpointed" or (how == "on one rank" and world.rank == 1):
            return layer(rows).tanh()
        if how == "nested":
            return checkpoint(lambda x: checkpoint(layer, x, use_reentrant=True), rows, use_reentrant=True).tanh()
        return checkpoint(layer, rows, use_reentrant=how != "not reentrant").tanh()

    for step in range(3):
        optimizer.zero_grad()
        rows = world.share(batch(step)).requires_grad_()
        for index in (0, 1, 2, 1):
            rows = apply(model[index], rows)
        error(rows).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return outcome(model, optimizer)


@case(each=["before wrapping", "after wrapping", "on one rank"])
def channels_last(world, when):
    torch.manual_seed(0)
    model = nn.Conv2d(3, 3, 3, dtype=DOUBLE)
    if when == "before wrapping" or (when == "on one rank" and world.rank == 1):
        model.to(memory_format=torch.channels_last)
    optimizer = sgd(world, model)
    if when == "after wrapping":
        model.to(memory_format=torch.channels_last)
    if not world.plain:
        world.hvd.broadcast_parameters(model.state_dict(), 0)
    for step in range(3):
        optimizer.zero_grad()
        error(model(world.share(batch(step, (3, 5, 5))))).backward()
        optimizer.step()
    return outcome(model, optimizer)


@case(each=["float16", "bfloat16", "float32", "complex64", "complex128"], tolerance=0.02)
def parameters_of_dtype(world, dtype):
    torch.manual_seed(0)
    model = nn.Linear(4, 2, dtype=getattr(torch, dtype))
    return train(world, model, sgd(world, model))


@case
def scalar_empty_and_integer_parameters(world):
    model = nn.ParameterList([torch.tensor(0.5), torch.ones(0, 3), nn.Parameter(torch.tensor([2]), False)])
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad()
        (error(world.share(batch(step)) * model[0] * model[2]) + model[1].sum()).backward()
        optimizer.step()
    return outcome(model, optimizer)


@case
def dtype_changed_after_wrapping(world):
    model = mlp(dtype=torch.float32)
    optimizer = sgd(world, model)
    model.double()
    loss_of(world, model, 0).backward()
    return described(model[0].weight.grad), train(world, model, optimizer)


@case
def table_that_is_sparse_on_one_rank(world):
    torch.manual_seed(0)
    table = nn.Embedding(8, 4, sparse=True, dtype=DOUBLE)
    optimizer = distribute(world, torch.optim.SGD(table.parameters(), 0.1), table)
    for step in range(3):
        optimizer.zero_grad()
        backward_by_rank(world, step, lambda r, x: error(x @ table.weight.t() if r else table(torch.tensor([1, 2]))))
        optimizer.step()
    return outcome(table)


@case(each=["backward", "inputs", "grad"])
def gradient_penalty(world, how):
    model = mlp()
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad()
        rows = world.share(batch(step)).requires_grad_()
        (slopes,) = torch.autograd.grad(model(rows).square().sum(), rows, create_graph=True)
        if how == "grad":
            parameters = list(model.parameters())
            for parameter, gradient in zip(parameters, torch.autograd.grad(error(slopes), parameters), strict=True):
                parameter.grad = gradient
        else:
            error(slopes).backward(inputs=[model[0].weight] if how == "inputs" else None)
        optimizer.step()
    return outcome(model, optimizer)


@case
def hooks_on_parameters(world):
    model = mlp()
    optimizer = sgd(world, model)

    def halve_slowly(parameter):
        world.lag()
        parameter.grad.mul_(0.5)

    model[2].weight.register_hook(lambda gradient: 3 * gradient)
    model[2].bias.register_post_accumulate_grad_hook(halve_slowly)
    return train(world, model, optimizer)


@case
def step_inside_backward(world):
    model = mlp()
    optimizers = {each: distribute(world, torch.optim.SGD([each], 0.1, 0.9)) for each in model.parameters()}

    def step_now(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    handles = [parameter.register_post_accumulate_grad_hook(step_now) for parameter in model.parameters()]
    for step in range(3):
        loss_of(world, model, step).backward()
    for handle in handles:
        handle.remove()
    return outcome(model, *optimizers.values())


@case(each=["model", "whole step"], deadline=300)
def compiled(world, part):
    model = mlp()
    optimizer = sgd(world, model)
    forward = torch.compile(model, backend="aot_eager") if part == "model" else model

    def whole_step(rows):
        optimizer.zero_grad()
        error(forward(rows)).backward()
        optimizer.step()

    run = whole_step if part == "model" else torch.compile(whole_step, backend="aot_eager")
    for step in range(4):
        run(world.share(batch(step)))
    return outcome(model, optimizer)


@case(each=["one optimizer", "two optimizers"])
def gradients_that_share_their_memory(world, how):
    """PyTorch hands both parameters views of one gradient. A sum in place would count it twice."""
    parameters = [nn.Parameter(torch.zeros(1 << 18, dtype=DOUBLE)) for _ in range(2)]
    options = {} if world.plain else {"op": world.hvd.Sum}
    groups = [parameters] if how == "one optimizer" else [[each] for each in parameters]
    optimizers = [distribute(world, torch.optim.SGD(each, 1), **options) for each in groups]
    for _ in range(2):
        total = parameters[0].view(-1, 2) + parameters[1].view(-1, 2)
        (total * sum(rank + 1 for rank in world.ranks)).sum().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return [[each.min().item(), each.max().item()] for each in parameters]
