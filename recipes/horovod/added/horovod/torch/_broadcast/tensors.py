"""Broadcasts tensors of any dtype and layout in place."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from horovod.torch._consensus import Consensus
from horovod.torch.mpi_ops import ProcessSet, broadcast_async_, synchronize

INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.int64}


def dense_parts(value: Any) -> list[torch.Tensor]:
    """The ordinary tensors that hold a value's data; none, if it can't be overwritten through any."""
    if not isinstance(value, torch.Tensor) or value.is_quantized or value.is_nested or value.is_mkldnn:
        return []
    tensor = value.detach()
    if tensor.layout == torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    for dimension, stride in enumerate(tensor.stride()):
        if stride == 0 and tensor.shape[dimension] > 1:  # expanded: PyTorch refuses to write to it whole
            tensor = tensor.narrow(dimension, 0, 1)
    return [tensor]


def is_dense(value: Any) -> bool:
    return len(dense_parts(value)) == 1


def broadcast_dense(tensors: Iterable[tuple[str, torch.Tensor]], root_rank: int, process_set: ProcessSet) -> None:
    """Only the bits travel, so Horovod needn't know the dtype."""
    started = []
    for name, tensor in tensors:
        if not tensor.is_meta and tensor.numel() > 0:
            packed = tensor.resolve_conj().resolve_neg().contiguous()
            bits = packed.as_strided((packed.numel(),), (1,)).view(INTEGERS[packed.element_size()])
            started.append((broadcast_async_(bits, root_rank, name, process_set), tensor, packed))
    for handle, tensor, packed in started:
        synchronize(handle)
        if packed is not tensor:
            tensor.copy_(packed)


def raise_on_every_rank(problem: str | None, process_set: ProcessSet) -> None:
    """Raises the first problem that any rank has found."""
    problems, _ = Consensus(process_set).compare("broadcast", problem)
    for first in filter(None, problems):
        raise ValueError(first)
