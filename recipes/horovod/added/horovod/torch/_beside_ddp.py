"""Refuses a parameter that both DDP and a DistributedOptimizer would reduce, whichever came first."""

from __future__ import annotations

import functools
import gc
import weakref

import torch
from horovod.torch import mpi_ops
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

optimizers: weakref.WeakSet[Optimizer] = weakref.WeakSet()


def refuse_what_ddp_reduces(optimizer: Optimizer) -> None:
    """From now on, making a DDP of its parameters is refused too."""
    if torch.distributed.is_available() and torch.distributed.is_initialized() and _shared_with_any_ddp(optimizer):
        gc.collect()  # it may be one that the script has dropped
        _refuse(_shared_with_any_ddp(optimizer))
    _watch_new_ddps()
    optimizers.add(optimizer)


@functools.cache
def _watch_new_ddps() -> None:
    torch.nn.modules.module.register_module_module_registration_hook(_check_child)


def _check_child(parent: Module, _: str, child: Module | None) -> None:
    if isinstance(parent, DistributedDataParallel) and child is not None and _shared(parent, child, list(optimizers)):
        gc.collect()
        _refuse(_shared(parent, child, list(optimizers)))


def _shared_with_any_ddp(optimizer: Optimizer) -> list[str]:
    """A parameter doesn't know that DDP has it."""
    ddps = [each for each in gc.get_objects() if issubclass(type(each), DistributedDataParallel)]
    return [name for ddp in ddps for child in ddp.children() for name in _shared(ddp, child, [optimizer])]


def _shared(ddp: DistributedDataParallel, model: Module, among: list[Optimizer]) -> list[str]:
    if among and torch.distributed.get_world_size() == 1 and mpi_ops.is_initialized() and mpi_ops.size() > 1:
        return []  # Accelerate's group of one rank, which reduces nothing
    ours = {id(each) for optimizer in among for group in optimizer.param_groups for each in group["params"]}
    ignored = getattr(ddp, "parameters_to_ignore", ())
    return [
        name
        for name, each in model.named_parameters()
        if id(each) in ours and each.requires_grad and name not in ignored
    ]


def _refuse(names: list[str]) -> None:
    if names:
        raise ValueError(
            f"Both DistributedDataParallel and Horovod's DistributedOptimizer would reduce '{names[0]}'. "
            "Keep one of them: give DDP's model a plain optimizer, or don't wrap the model."
        )
