"""One rank waits at the end of backward(), while the other has none and waits in a collective of the script's."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from oracle import case

from .common import Heads, backward_by_rank, batch, distribute, error, loss_of, mlp, outcome, sgd, train

COLLECTIVES = {
    "allreduce": lambda hvd: hvd.allreduce(torch.ones(1), name="loss"),
    "barrier": lambda hvd: hvd.barrier(),
    "allgather_object": lambda hvd: hvd.allgather_object("metrics"),
}


def _backward_on(world, ranks, model, step):
    backward_by_rank(world, step, lambda rank, rows: error(model(rows)) if rank in ranks else None)


def _meet(world, collective="allreduce"):
    if not world.plain:
        COLLECTIVES[collective](world.hvd)


@case(each=["allreduce", "barrier", "allgather_object"], deadline=40)
def an_empty_batch_and_then(world, collective):
    model = mlp()
    optimizer = sgd(world, model)
    for step, ranks in enumerate([[0], [0, 1], [1], [0], [0, 1]]):
        optimizer.zero_grad()
        _backward_on(world, ranks, model, step)
        _meet(world, collective)
        _meet(world)
        optimizer.step()
    return outcome(model, optimizer)


@case(deadline=40)
def an_empty_batch_with_clipping_after_synchronize(world):
    model = mlp()
    optimizer = sgd(world, model)
    for step, ranks in enumerate([[0, 1], [1], [0]]):
        optimizer.zero_grad()
        _backward_on(world, ranks, model, step)
        _meet(world)
        if world.plain:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            continue
        optimizer.synchronize()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        with optimizer.skip_synchronize():
            optimizer.step()
    return outcome(model, optimizer)


@case(deadline=40)
def an_empty_batch_for_one_of_two_optimizers(world):
    model = Heads()
    first, second = (distribute(world, torch.optim.SGD(head.parameters(), 0.1), model) for head in model.heads[:2])
    for step in range(3):
        model.zero_grad()
        _backward_on(world, [step % 2], model, step)
        _meet(world)
        first.step()
        error(model(world.share(batch(step)), head=1)).backward()
        second.step()
    return outcome(model)


@case(deadline=40)
def an_empty_batch_in_a_closure(world):
    model = mlp()
    optimizer = sgd(world, model)

    def closure(step):
        optimizer.zero_grad()
        _backward_on(world, [step % 2], model, step)
        _meet(world)

    for step in range(3):
        optimizer.step(partial(closure, step))
    return outcome(model, optimizer)


@case(deadline=40)
def an_empty_batch_in_a_thread_that_did_not_call_init(world):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(an_empty_batch_and_then, world, "allreduce").result()


@case(deadline=40)
def training_in_a_thread_while_the_main_one_waits(world):
    """Rank 0 is only slow, so the other's backward() must wait for it, and leave gradients that can be clipped."""
    model = mlp()
    optimizer = sgd(world, model)

    def train_a_step():
        optimizer.zero_grad()
        started.set()
        time.sleep(0.3 * (world.rank == 0))
        loss_of(world, model, 0).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()

    started = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train_a_step)
        started.wait() if world.rank == 0 else training.result()
        _meet(world)
        training.result()
    return outcome(model, optimizer)


@case(deadline=40)
def a_collective_that_a_helper_thread_starts_late(world):
    model = mlp()
    optimizer = sgd(world, model)
    optimizer.zero_grad()
    helper = threading.Timer(0.3, _meet, [world])
    helper.start() if world.rank == 1 else _meet(world)
    loss_of(world, model, 0).backward()
    optimizer.step()
    if world.rank == 1:
        helper.join()
    return outcome(model, optimizer)


@case(
    stops="changed before Horovod had reduced them", each=["clipped", "clamped through .data", "cleared"], deadline=40
)
def gradients_that_were_not_yet_reduced_are(world, how):
    model = mlp()
    optimizer = sgd(world, model)
    train(world, model, optimizer)
    optimizer.zero_grad()
    _backward_on(world, [0], model, 0)
    _meet(world)
    if how == "clipped":
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    elif how == "cleared":
        model.zero_grad()
    elif world.rank == 0:
        model[2].bias.grad.data.clamp_(-0.01, 0.01)
    optimizer.step()


@case(stops="unequal numbers of batches", each=["backward", "step"], ends_launch=True, deadline=40)
def one_batch_more_and_then_the_epochs_metric(world, call):
    model = mlp()
    optimizer = sgd(world, model)
    train(world, model, optimizer)
    if world.rank == 0:
        optimizer.zero_grad()
        loss_of(world, model, 0).backward()
        (loss_of(world, model, 1).backward if call == "backward" else optimizer.step)()
    _meet(world)
