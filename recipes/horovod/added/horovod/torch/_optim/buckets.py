"""Gradients on their way. Each `start` function returns another, which waits for the results."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from horovod.torch import mpi_ops
from horovod.torch.compression import Compression

from .internals import flatten, sparse_indices, unflatten
from .settings import Settings

Bucket = tuple[int, ...]  # positions among an optimizer's parameters
Wait = Callable[[], Sequence[torch.Tensor]]

SMALLEST_BUCKET_BYTES = 25 << 20  # as in DDP: enough to fill a network
MOST_BUCKETS = 8  # each costs the host a tenth of a millisecond, and only the last overlaps with nothing
ALONE_BYTES = 1 << 20  # on CPUs, copying a larger gradient takes longer than an allreduce of its own

_has_spare_core = mpi_ops._basics.MPI_LIB_CTYPES.horovod_works_beside_computation
_has_spare_core.restype = ctypes.c_bool


def can_overlap(tensor: torch.Tensor) -> bool:
    """Whether a transfer could go on during the backward pass without holding that up."""
    return not tensor.is_cpu or bool(_has_spare_core())


def divide(
    gradients: Mapping[int, torch.Tensor], parameters: Sequence[torch.Tensor], settings: Settings
) -> list[Bucket]:
    """Fills buckets in the order given."""
    if not gradients:
        return []
    listed = settings.groups if isinstance(settings.groups, list) else []
    groups = {parameter: number for number, group in enumerate(listed) for parameter in group}
    total = sum(gradient.nbytes for gradient in gradients.values())
    limit = max(total / MOST_BUCKETS, SMALLEST_BUCKET_BYTES)
    if settings.groups and isinstance(settings.groups, int):
        limit = total / settings.groups
    buckets: list[list[int]] = []
    filling: dict[Any, tuple[list[int], int]] = {}
    for index, gradient in gradients.items():
        size = gradient.nbytes
        if size >= ALONE_BYTES and gradient.is_cpu and not settings.groups:
            buckets.append([index])
            continue
        kind = gradient.dtype, gradient.device, groups.get(parameters[index])
        bucket, filled = filling.pop(kind, ([], 0))
        if not bucket:
            buckets.append(bucket)
        bucket.append(index)
        if filled + size < limit:
            filling[kind] = bucket, filled + size
    return list(map(tuple, buckets))


def start_dense(tensors: Sequence[torch.Tensor], name: str, settings: Settings, may_overwrite: bool) -> Wait:
    """The tensors travel as one. The results are contiguous, and new unless one tensor could be reduced where it is."""
    compression, parts = settings.compression, tensors
    if compression is not Compression.none:
        parts, contexts = zip(*(compression.compress(part.contiguous()) for part in parts), strict=True)
    if len(parts) > 1:
        wire = flatten(parts)
    elif may_overwrite and parts[0].is_contiguous():
        wire = parts[0]
    else:
        wire = parts[0].clone(memory_format=torch.contiguous_format)
    factor = settings.gradient_predivide_factor if settings.op == mpi_ops.Average else 1.0
    handle = mpi_ops.allreduce_async_(wire, None, name, settings.op, 1 / factor, factor, settings.process_set)

    def wait() -> Sequence[torch.Tensor]:
        mpi_ops.synchronize(handle)
        results = unflatten(wire, parts) if len(parts) > 1 else [wire]
        if compression is not Compression.none:
            results = list(map(compression.decompress, results, contexts))
        return results

    return wait


def empty_sparse(parameter: torch.Tensor, sparse_dim: int) -> torch.Tensor:
    indices = torch.empty((sparse_dim, 0), dtype=torch.int64, device=parameter.device)
    values = torch.empty((0, *parameter.shape[sparse_dim:]), dtype=parameter.dtype, device=parameter.device)
    return torch.sparse_coo_tensor(indices, values, parameter.shape, check_invariants=False)


def start_sparse(gradient: torch.Tensor, name: str, settings: Settings) -> Callable[[], torch.Tensor]:
    """The result has the rows that some rank had, even if they add up to zero: SparseAdam tells the difference."""
    if not settings.sparse_as_dense and settings.op in (mpi_ops.Average, mpi_ops.Sum):
        # Coalescing keeps a gradient that is reduced again and again from growing by the number of ranks each time.
        return mpi_ops.sparse_allreduce_async(gradient.coalesce(), name, settings.op, settings.process_set)
    wait_for_values = start_dense([gradient.to_dense()], name, settings, may_overwrite=True)
    present = torch.zeros(gradient.shape[: gradient.sparse_dim()], dtype=torch.int32, device=gradient.device)
    present[tuple(sparse_indices(gradient))] = 1
    handle = mpi_ops.allreduce_async_(present, name=f"{name}.rows", op=mpi_ops.Sum, process_set=settings.process_set)

    def wait() -> torch.Tensor:
        (dense,) = wait_for_values()
        indices = mpi_ops.synchronize(handle).nonzero().t().contiguous()
        return torch.sparse_coo_tensor(indices, dense[tuple(indices)], dense.shape, check_invariants=False)

    return wait
