"""The extension takes contiguous tensors of a few real types. This turns users' arguments into those, and back."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
import torch

from .library import basics

REDUCIBLE = frozenset({torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64})
MOVABLE = REDUCIBLE | {torch.uint8, torch.int8, torch.int16}
INTEGER_OF_BYTES = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
WIDENED = {torch.bool, torch.uint8, torch.int8, torch.int16}  # reduced as int32


def as_tensor(value: Any, op: int | None = None) -> torch.Tensor:
    """Python's numbers keep their 64 bits, and add up as in Python: the average of 1 and 2 is 1.5."""
    if isinstance(value, torch.Tensor):
        return value
    array = np.array(value, order="C")
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"Horovod's collectives take tensors and numbers, not this {type(value).__name__}. "
            "For other objects there are broadcast_object and allgather_object."
        )
    if op == basics.Average and array.dtype.kind in "biu":
        array = array.astype(np.float64)
    elif op == basics.Sum and array.dtype.kind == "b":
        array = array.astype(np.int64)
    return torch.from_numpy(array)


def pack(tensor: torch.Tensor, native: Set[torch.dtype]) -> torch.Tensor:
    """`native` is REDUCIBLE or MOVABLE. The result shares the tensor's memory wherever it can."""
    if tensor.layout is not torch.strided or tensor.is_quantized:
        raise ValueError(f"Tensor type {tensor.type()} is not supported. It must be dense, and not quantized.")
    plain = tensor.detach().resolve_conj().resolve_neg().contiguous()
    if plain.is_complex():
        return torch.view_as_real(plain)
    if plain.dtype in native:
        return plain
    if native is MOVABLE:
        return plain.view(INTEGER_OF_BYTES[plain.element_size()])
    if plain.dtype not in WIDENED:
        raise ValueError(f"Tensor type {plain.dtype} is not supported. Convert it for the reduction.")
    return plain.int()


def unpack(wire: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if wire.dtype is dtype:
        return wire
    if dtype.is_complex:
        # Not a view, to which autograd would refuse in-place changes.
        return torch.view_as_complex(wire).detach().to(dtype)
    return wire.view(dtype) if wire.element_size() == dtype.itemsize else wire.to(dtype)


def blank(like: torch.Tensor, shape: Sequence[int] = (0,)) -> torch.Tensor:
    """For a result. The background thread isn't in inference mode, and so may not change a tensor made in it."""
    if not torch.is_inference_mode_enabled():
        return like.new_empty(shape)
    with torch.inference_mode(False):
        return like.new_empty(shape)


def as_splits(splits: Any) -> torch.Tensor:
    if splits is None:
        return torch.empty(0, dtype=torch.int32, device="cpu")
    given = as_tensor(splits)
    if given.is_floating_point() or given.dim() != 1:
        raise ValueError("alltoall expects splits to be a list of integers, one for each rank.")
    return given.to(torch.int32).contiguous()
