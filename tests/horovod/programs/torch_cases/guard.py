"""The replica guard, as it is with nothing set unless a case says otherwise."""

import os
import warnings
from unittest import mock

import torch

from oracle import case

from .common import adamw, batch, error, loss_of, mlp, outcome, sgd, train


def _guarded(world, model, mode="", make=sgd):
    with mock.patch.dict(os.environ, HOROVOD_CHECK_REPLICAS=mode):
        return make(world, model)


def _quick_steps(world, model, optimizer, steps):
    dtype = model[0].weight.dtype
    for step in steps:
        optimizer.zero_grad()
        (sum(error(model(batch(step, dtype=dtype)[rank::2])) for rank in world.ranks) / len(world.ranks)).backward()
        optimizer.step()


def _warnings_of_all(world, text, function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function()
    return [sum(world.hvd.allgather_object(sum(text in str(warning.message) for warning in caught)))]


@case(stops=r"replicas differ at step 2: the parameter '0\.bias'", each=["every rank", "one rank"])
def guard_stops_a_missing_broadcast(world, set_on):
    model = mlp(seed=world.rank)
    train(world, model, _guarded(world, model, "0" if set_on == "one rank" and world.rank else ""))


@case(stops=r"replicas differ at step 200: the parameter '2\.weight'")
def guard_stops_drift_within_100_steps(world):
    model = mlp(dtype=torch.float32)
    optimizer = _guarded(world, model)
    _quick_steps(world, model, optimizer, range(101))
    model[2].weight.data[1, 3] += world.rank
    _quick_steps(world, model, optimizer, range(99))


@case(stops=r"different learning rates at step 4")
def guard_stops_a_scheduler_that_sees_each_ranks_own_loss(world):
    model = mlp()
    optimizer = _guarded(world, model)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
    for step, losses in enumerate([(9, 9), (8, 8), (7, 9), (6, 6), (5, 5)]):
        train(world, model, optimizer, [step])
        schedule.step(losses[world.rank])


@case(each=["float32", "float64", "bfloat16"], tolerance=0.1)
def guard_mends_rounding(world, dtype):
    """The ranks must end with the same bits."""
    model = mlp(dtype=getattr(torch, dtype))
    optimizer = _guarded(world, model, make=adamw)
    optimizer.param_groups[0]["lr"] = 0.001 * (1 + 1e-15 * world.rank)
    _quick_steps(world, model, optimizer, range(99))
    optimizer.param_groups[0]["lr"] = 0.001
    for tensor in (model[2].weight.data, optimizer.state[model[0].bias]["exp_avg"]):
        tensor.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.element_size()]).add_(world.rank)
    _quick_steps(world, model, optimizer, range(3))
    return outcome(model, optimizer)


@case(each=["warn", "0"])
def guard_warns_once(world, mode):
    if world.plain:
        return [int(mode != "0")]
    model = mlp(seed=world.rank)
    optimizer = _guarded(world, model, mode)
    return _warnings_of_all(world, "replicas differ", lambda: _quick_steps(world, model, optimizer, range(101)))


@case(each=["whole", "shared out"])
def guard_warns_if_each_rank_has_the_data(world, how):
    if world.plain:
        return [int(how == "whole")]
    model = mlp()
    optimizer = _guarded(world, model)

    def run():
        for step in range(4):
            optimizer.zero_grad()
            (error(model(batch(step))) if how == "whole" else loss_of(world, model, step)).backward()
            optimizer.step()

    return _warnings_of_all(world, "same gradients", run)
