"""Scripts that can't give one process's result. Every rank must stop, with the cause."""

import torch

from oracle import case

from .common import Heads, distribute, loss_of, mlp, sgd, train


@case(stops="out of step: some have called optimizer.step", each=["second", "later"])
def one_rank_skips_a_step(world, which):
    model = mlp()
    optimizer = sgd(world, model)
    for step in range(5):
        optimizer.zero_grad()
        loss_of(world, model, step).backward()
        if (world.rank, step) != (1, 1 if which == "second" else 3):
            optimizer.step()


@case(stops="out of step: some have called optimizer.step")
def one_rank_runs_an_extra_backward_pass(world):
    model = mlp()
    optimizer = sgd(world, model)
    for step in range(3):
        optimizer.zero_grad()
        for _ in range(1 + world.rank):
            loss_of(world, model, step).backward()
        optimizer.step()


@case(
    stops="changed before Horovod had reduced them",
    each=["before the step", "between passes", "on one rank", "through .data"],
)
def clipping_in_a_short_accumulation(world, when):
    model = mlp()
    optimizer = sgd(world, model, backward_passes_per_step=2)
    loss_of(world, model, 0).backward()
    if when == "through .data":
        model[2].bias.grad.data.clamp_(-0.01, 0.01)
    elif when != "on one rank" or world.rank:
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    if when == "between passes":
        loss_of(world, model, 1).backward()
    optimizer.step()


@case(stops="wrapped different optimizers")
def ranks_have_different_models(world):
    model = Heads() if world.rank else mlp()
    train(world, model, sgd(world, model))


@case(stops="wrapped different optimizers")
def group_added_on_one_rank(world):
    model = mlp()
    optimizer = distribute(world, torch.optim.SGD(model[0].parameters(), 0.1), model)
    train(world, model, optimizer)
    if world.rank == 1:
        optimizer.add_param_group({"params": model[2].parameters()})
    train(world, model, optimizer)


@case(stops="wrapped different optimizers")
def ranks_have_different_shapes(world):
    model = torch.nn.Linear(4, 2 + world.rank, bias=False)
    train(world, model, sgd(world, model))


@case(stops=r"create_graph=True")
def backward_that_creates_a_graph(world):
    model = mlp()
    optimizer = sgd(world, model)
    loss_of(world, model, 0).backward(create_graph=True)
    optimizer.step()


@case(stops="must be wrapped alike")
def shared_parameter_with_two_ops(world):
    model = mlp()
    averaging, _summing = sgd(world, model), sgd(world, model, op=world.hvd.Sum)
    loss_of(world, model, 0).backward()
    averaging.step()


@case(stops=r"can't broadcast '(bias|weight)'.* rank 1", each=["names", "shapes", "dtypes"])
def broadcast_of_different(world, what):
    changed = {"names": {"bias": False}, "shapes": {"in_features": 3}, "dtypes": {"dtype": torch.float64}}[what]
    model = torch.nn.Linear(**{"in_features": 2, "out_features": 2, **(changed if world.rank else {})})
    world.hvd.broadcast_parameters(model.state_dict(), 0)


@case(stops="rank 1 has other parameter groups")
def broadcast_of_different_optimizers(world):
    world.hvd.broadcast_optimizer_state(torch.optim.SGD((Heads() if world.rank else mlp()).parameters(), 0.1), 0)
