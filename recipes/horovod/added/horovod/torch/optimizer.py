"""`DistributedOptimizer`. horovod/torch/_optim does the work."""

import warnings
from collections.abc import Iterable
from typing import Any

import torch
from horovod.torch._optim.settings import Settings
from horovod.torch._optim.wrapper import wrap
from horovod.torch.compression import Compression
from horovod.torch.mpi_ops import Average, ProcessSet, global_process_set, rocm_built


def DistributedOptimizer(
    optimizer: torch.optim.Optimizer,
    named_parameters: Iterable[tuple[str, torch.Tensor]] | None = None,
    compression: Any = Compression.none,
    backward_passes_per_step: int = 1,
    op: int = Average,
    gradient_predivide_factor: float = 1.0,
    num_groups: int = 0,
    groups: int | list[list[torch.Tensor]] | None = None,
    sparse_as_dense: bool = False,
    process_set: ProcessSet = global_process_set,
) -> torch.optim.Optimizer:
    """Wraps `optimizer`, so that each step uses the gradients of all ranks.

    They have been combined when a step's last `backward()` returns, so they can then be clipped or unscaled.

    Arguments:
        named_parameters: usually `model.named_parameters()`. The names appear in errors and in the timeline.
        compression: how gradients are made smaller for the exchange, such as `Compression.bf16`.
        backward_passes_per_step: how many passes add up their gradients before these are combined.
        op: `Average`, `Sum` or `Adasum`.
        gradient_predivide_factor: with `Average`, gradients are divided by this before the sum, and by the rest after.
        groups: lists of parameters whose gradients travel together, or the number of such groups to make.
        num_groups: an earlier name for a number of `groups`.
        sparse_as_dense: exchange sparse gradients as dense ones.
        process_set: the ranks whose gradients are combined.
    """
    if gradient_predivide_factor != 1.0 and rocm_built():
        raise ValueError("gradient_predivide_factor not supported yet with ROCm")
    if gradient_predivide_factor != 1.0 and op != Average:
        raise ValueError("gradient_predivide_factor not supported with op != Average")
    if backward_passes_per_step <= 0:
        raise ValueError("backward_passes_per_step must be > 0")
    if num_groups:
        warnings.warn("Parameter `num_groups` has been replaced by `groups`.", DeprecationWarning, stacklevel=2)
        groups = num_groups if groups is None else groups
    settings = Settings(
        compression, backward_passes_per_step, op, gradient_predivide_factor, groups, sparse_as_dense, process_set
    )
    return wrap(optimizer, named_parameters, settings)
