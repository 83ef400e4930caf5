"""Each method, argument and hook of torch.optim.Optimizer."""

import copy
import gc
import io
import pickle
import weakref

import torch
from torch.optim import optimizer as optimizer_module

from oracle import case

from .common import Heads, adamw, described, distribute, loss_of, mlp, outcome, sgd, train

TESTED_HERE = {
    *("add_param_group", "load_state_dict", "state_dict", "step", "zero_grad"),
    *("register_step_pre_hook", "register_step_post_hook", "profile_hook_step"),
    *("register_state_dict_pre_hook", "register_state_dict_post_hook"),
    *("register_load_state_dict_pre_hook", "register_load_state_dict_post_hook"),
    *("OptimizerPreHook", "OptimizerPostHook"),
}


@case
def whole_interface_is_tested(world):
    assert {name for name in dir(torch.optim.Optimizer) if not name.startswith("_")} <= TESTED_HERE
    optimizer = adamw(world, mlp())
    return repr(optimizer), isinstance(optimizer, torch.optim.AdamW), optimizer.defaults


@case
def state_loaded_before_wrapping(world):
    model = mlp()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    sum(parameter.sum() for parameter in model.parameters()).backward()
    optimizer.step()
    return train(world, model, distribute(world, optimizer, model))


@case(each=["wrapped", "original"])
def load_state_dict(world, through):
    model = mlp()
    original = torch.optim.AdamW(model.parameters(), lr=0.05)
    optimizer = distribute(world, original, model)
    train(world, model, optimizer)
    saved = copy.deepcopy(optimizer.state_dict())
    train(world, model, optimizer)
    loss_of(world, model, 9).backward()
    (optimizer if through == "wrapped" else original).load_state_dict(state_dict=saved)
    optimizer.step()
    return train(world, model, optimizer)


@case(each=["none", "zeros", "positional", "model", "model zeros", "never"])
def zero_grad(world, how):
    """The unused head shows the difference: AdamW goes on with zeros, and stops at None."""
    model = Heads()
    optimizer = adamw(world, model)
    clear = {
        "none": lambda: optimizer.zero_grad(set_to_none=True),
        "zeros": lambda: optimizer.zero_grad(set_to_none=False),
        "positional": lambda: optimizer.zero_grad(False),
        "model": model.zero_grad,
        "model zeros": lambda: model.zero_grad(set_to_none=False),
        "never": lambda: None,
    }[how]
    for step, head in enumerate([0, 1, 1, 0]):
        clear()
        model(world.share(torch.eye(4).double() + step), head).square().mean().backward()
        optimizer.step()
    return outcome(model, optimizer), described([parameter.grad for parameter in model.parameters()])


@case(each=["positional", "keyword", "as Lightning does"])
def step_with_closure(world, how):
    model = mlp()
    optimizer = sgd(world, model)
    as_lightning = how == "as Lightning does" and not world.plain

    def closure():
        optimizer.zero_grad()
        loss_of(world, model, 0).backward()
        if as_lightning:
            optimizer.synchronize()
        return "the closure's result"

    for _ in range(3):
        if as_lightning:
            with optimizer.skip_synchronize():
                returned = optimizer.step(closure=closure)
        else:
            returned = optimizer.step(closure) if how == "positional" else optimizer.step(closure=closure)
    return returned, outcome(model, optimizer)


@case(each=["named", "not named", "named by PyTorch", "appended"])
def add_param_group(world, how):
    model = mlp()
    pairs = how == "named by PyTorch" and torch.__version__ >= "2.6"
    first, second = (list(model[i].named_parameters(str(i)) if pairs else model[i].parameters()) for i in (0, 2))
    plain = torch.optim.SGD(first, lr=0.05, momentum=0.5)
    optimizer = distribute(world, plain, model if how == "named" else None)
    train(world, model, optimizer)
    if how == "appended":
        optimizer.param_groups.append({**optimizer.defaults, "params": second})
    else:
        optimizer.add_param_group({"params": second, "weight_decay": 0.1})
    return train(world, model, optimizer)


@case(each=["before wrapping", "after wrapping"])
def hooks(world, when):
    model, calls = mlp(), []

    def record(name):
        def hook(optimizer, *arguments):
            calls.append([name, len(arguments), described(model[0].bias.grad)])

        return hook

    def register(optimizer):
        names = [name for name in sorted(TESTED_HERE) if name.startswith("register")]
        return [getattr(optimizer, name)(record(name)) for name in names] + [
            optimizer_module.register_optimizer_step_pre_hook(record("global before")),
            optimizer_module.register_optimizer_step_post_hook(record("global after")),
            optimizer.register_state_dict_pre_hook(record("prepended"), prepend=True),
            optimizer.register_state_dict_post_hook(lambda _, state: {**state, "added": 1}),
        ]

    plain = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    handles = register(plain) if when == "before wrapping" else []
    try:
        optimizer = distribute(world, plain, model)
        handles = handles or register(optimizer)
        optimizer.load_state_dict(optimizer.state_dict())
        hooked = train(world, model, optimizer)
    finally:
        for handle in handles:
            handle.remove()
    return hooked, train(world, model, optimizer), calls


def _saved_and_loaded(value):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


COPIERS = {"deepcopy": copy.deepcopy, "pickle": lambda x: pickle.loads(pickle.dumps(x)), "save": _saved_and_loaded}


@case(each=COPIERS)
def copy_trains_beside_the_original(world, how):
    model = mlp()
    optimizer = sgd(world, model, groups=[list(model[0].parameters())])
    train(world, model, optimizer)
    best_so_far = world.rank == 0 and COPIERS[how]((model, optimizer))
    twin_model, twin = COPIERS[how]((model, optimizer))
    for step in range(3):
        optimizer.zero_grad()
        twin.zero_grad()
        (loss_of(world, model, step) + loss_of(world, twin_model, step + 9)).backward()
        optimizer.step()
        twin.step()
    del best_so_far
    return outcome(model, optimizer, twin_model, twin)


@case
def shallow_copy(world):
    model = mlp()
    return train(world, model, copy.copy(sgd(world, model)))


@case
def wrapped_twice(world):
    model = mlp()
    return train(world, model, distribute(world, sgd(world, model), model))


@case(each=["dropped", "kept"])
def new_optimizer_for_the_same_model(world, old):
    model = mlp()
    optimizers = [adamw(world, model)]
    train(world, model, optimizers[0])
    optimizers.append(sgd(world, model))
    if old == "dropped":
        del optimizers[0]
    return [train(world, model, optimizer) for optimizer in [*reversed(optimizers), *optimizers]]


@case
def unused_optimizer_that_one_rank_frees_late(world):
    """It must not shift that rank's numbering of later optimizers whose parameters have the same names."""
    unused = [sgd(world, mlp()[:1])] * world.rank
    train(world, model := mlp(), sgd(world, model))
    unused.clear()
    return train(world, model := mlp()[:1], sgd(world, model))


@case
def dropped_optimizer_lets_go_of_the_model(world):
    model = mlp()
    train(world, model, sgd(world, model))
    gc.collect()
    if world.rank == 0:
        loss_of(world, model, 0).backward()
    reference = weakref.ref(model[0].weight)
    del model
    gc.collect()
    return [reference() is None]


@case
def optimizer_that_its_parameter_refers_to_is_freed(world):
    model = mlp()
    optimizer = sgd(world, model)
    model[0].weight.optimizer = optimizer
    train(world, model, optimizer)
    reference = weakref.ref(optimizer)
    del model, optimizer
    gc.collect()
    return [reference() is None]
