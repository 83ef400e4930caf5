"""Gradients on their way. Each `start` function returns another, which waits for the results."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from horovod.torch import mpi_ops
from horovod.torch._collectives.kinds import IS_ROCM, LINEAR, has_overflowed
from horovod.torch._collectives.library import mpi_lib, submit, synchronize, then
from horovod.torch.compression import Compression

from .internals import sparse_indices
from .settings import Settings

Bucket = tuple[int, ...]  # positions among an optimizer's parameters
Wait = Callable[[], Sequence[torch.Tensor]]

SMALLEST_BUCKET_BYTES = 25 << 20  # as in DDP: enough to fill a network
MOST_BUCKETS = 8  # each costs the host a tenth of a millisecond, and only the last overlaps with nothing
FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
# The core sums these in host memory where they lie.
SCATTERED_TYPES = () if mpi_ops.ccl_built() else (torch.float32, torch.float64)

_ON_HOST = mpi_lib.horovod_torch_allreduce_async_torch_FloatTensor  # these read the type from the tensor
_ON_GPU = mpi_lib.horovod_torch_allreduce_async_torch_cuda_FloatTensor
_has_spare_core = mpi_ops._basics.MPI_LIB_CTYPES.horovod_works_beside_computation
_has_spare_core.restype = ctypes.c_bool


def is_worth_sending_ahead(tensor: torch.Tensor) -> bool:
    """That takes a core and a copy, and shared memory takes no longer than the copy."""
    if not tensor.is_cpu:
        return True
    return _has_spare_core() and (mpi_ops.local_size() < mpi_ops.size() or os.getenv("HOROVOD_SHARED_MEMORY") == "0")


def divide(positions: Sequence[int], parameters: Sequence[torch.Tensor], settings: Settings) -> list[Bucket]:
    """Fills buckets in the order given."""
    listed = settings.groups if isinstance(settings.groups, list) else []
    groups = {id(parameter): number for number, group in enumerate(listed) for parameter in group}
    total = sum(parameters[position].nbytes for position in positions)
    limit = max(total / MOST_BUCKETS, SMALLEST_BUCKET_BYTES)
    if settings.groups and isinstance(settings.groups, int):
        limit = total / settings.groups
    buckets: list[list[int]] = []
    filling: dict[Any, tuple[list[int], int]] = {}
    for position in positions:
        gradient = parameters[position].grad
        kind = gradient.dtype, gradient.device, groups.get(id(parameters[position]))
        bucket, filled = filling.pop(kind, ([], 0))
        if not bucket:
            buckets.append(bucket)
        bucket.append(position)
        if (filled := filled + gradient.nbytes) < limit:
            filling[kind] = bucket, filled
    return list(map(tuple, buckets))


def _start(parts: list[torch.Tensor], name: str, settings: Settings, is_scattered: bool = False) -> Wait:
    """In place. The usual sums go straight to the extension, because the host's time is the step's on a fast GPU."""
    op, process_set, first = settings.op, settings.process_set, parts[0]
    factor = settings.gradient_predivide_factor if op == mpi_ops.Average else 1.0
    arguments = name, op, 1 / factor, factor, process_set.process_set_id
    is_widened = first.dtype is torch.float16 and settings.compression is Compression.none
    if is_scattered:
        handle = submit(mpi_lib.horovod_torch_scattered_allreduce_async, (parts, *arguments), parts.copy)
    elif op in LINEAR and first.dtype in FLOATS and not (is_widened or IS_ROCM):
        handle = submit(_ON_GPU if first.is_cuda else _ON_HOST, (first, first, 1, *arguments), parts.copy)
    else:
        handle = then(mpi_ops.allreduce_async_(first, None, *arguments[:-1], process_set), lambda _: parts)
    return partial(synchronize, handle)


def start_copies(tensors: Sequence[torch.Tensor], name: str, settings: Settings) -> Wait:
    """The tensors are compressed one by one, and travel as one; and again uncompressed if float16 overflows."""
    parts, contexts = zip(*(settings.compression.compress(each.contiguous()) for each in tensors), strict=True)
    wait_for_flat = _start([torch.cat([part.reshape(-1) for part in parts])], name, settings)

    def wait() -> Sequence[torch.Tensor]:
        (flat,) = wait_for_flat()
        if settings.compression is not Compression.none and settings.op in LINEAR and has_overflowed([flat]):
            return start_copies(tensors, f"{name}.uncompressed", replace(settings, compression=Compression.none))()
        results = map(torch.Tensor.view_as, flat.split([part.numel() for part in parts]), parts)
        return [each.contiguous() for each in map(settings.compression.decompress, results, contexts)]

    return wait


def start_bucket(gradients: Any, bucket: Bucket, name: str, settings: Settings, may_overwrite: bool) -> Wait:
    """The results lie one after the other in any number of tensors."""
    if settings.compression is not Compression.none:
        return start_copies(gradients.at(bucket), name, settings)
    if may_overwrite and settings.op in LINEAR:
        (first,) = gradients.at(bucket[:1])
        if first.is_cpu and first.dtype in SCATTERED_TYPES:
            return _start(gradients.overwritable(bucket), name, settings, is_scattered=True)
    return _start([gradients.flatten(bucket)], name, settings)


def empty_sparse(parameter: torch.Tensor, sparse_dim: int) -> torch.Tensor:
    indices = torch.empty((sparse_dim, 0), dtype=torch.int64, device=parameter.device)
    values = torch.empty((0, *parameter.shape[sparse_dim:]), dtype=parameter.dtype, device=parameter.device)
    return torch.sparse_coo_tensor(indices, values, parameter.shape, check_invariants=False)


def start_sparse(gradient: torch.Tensor, name: str, settings: Settings) -> Callable[[], torch.Tensor]:
    """The result has the rows that some rank had, even if they add up to zero: SparseAdam tells the difference."""
    if not settings.sparse_as_dense and settings.op in LINEAR:
        # Coalescing keeps a gradient that is reduced again and again from growing by the number of ranks each time.
        return mpi_ops.sparse_allreduce_async(gradient.coalesce(), name, settings.op, settings.process_set)
    wait_for_values = start_copies([gradient.to_dense()], name, settings)
    present = torch.zeros(gradient.shape[: gradient.sparse_dim()], dtype=torch.int32, device=gradient.device)
    present[tuple(sparse_indices(gradient))] = 1
    handle = mpi_ops.allreduce_async_(present, name=f"{name}.rows", op=mpi_ops.Sum, process_set=settings.process_set)

    def wait() -> torch.Tensor:
        (dense,) = wait_for_values()
        indices = mpi_ops.synchronize(handle).nonzero().t().contiguous()
        return torch.sparse_coo_tensor(indices, dense[tuple(indices)], dense.shape, check_invariants=False)

    return wait
