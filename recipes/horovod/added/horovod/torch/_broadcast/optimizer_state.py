"""Gives every rank the root's optimizer state and options, whatever each had before. Nothing takes a step."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle
import torch
from horovod.torch import functions
from horovod.torch._optim.settings import parameters_of
from horovod.torch.mpi_ops import ProcessSet, rank
from torch.optim import Optimizer

from .tensors import broadcast_dense, dense_parts, is_dense, raise_on_every_rank


class _Outliner(cloudpickle.CloudPickler):
    """Pickles everything but the tensors' data. Parameters and GPUs are each rank's own, so they go by position."""

    def __init__(self, file: io.BytesIO, parameters: list[torch.Tensor]) -> None:
        super().__init__(file)
        self.positions = {id(parameter): index for index, parameter in enumerate(parameters)}
        self.devices = {each.device: index for index, each in enumerate(parameters) if each.device.type != "cpu"}
        self.tensors: dict[int, torch.Tensor] = {}

    def persistent_id(self, value: Any) -> Any:
        if id(value) in self.positions:
            return self.positions[id(value)]
        if type(value) is not torch.Tensor or not is_dense(value):
            return None
        self.tensors.setdefault(id(value), value)
        return id(value), tuple(value.shape), value.stride(), value.dtype, self.devices.get(value.device)


class _Filler(pickle.Unpickler):
    """Reads an outline, and makes an empty tensor for each that was left out."""

    def __init__(self, file: io.BytesIO, parameters: list[torch.Tensor]) -> None:
        super().__init__(file)
        self.parameters = parameters
        self.tensors: dict[int, torch.Tensor] = {}

    def persistent_load(self, reference: Any) -> torch.Tensor:
        if isinstance(reference, int):
            return self.parameters[reference]
        identity, shape, strides, dtype, beside = reference
        if identity not in self.tensors:
            device = "cpu" if beside is None else self.parameters[beside].device
            self.tensors[identity] = torch.empty_strided(shape, strides, dtype=dtype, device=device)
        return self.tensors[identity]


def _has_own_format(optimizer: Optimizer) -> bool:
    # Otherwise load_state_dict is avoided: it rounds the state to the parameters' dtype, which the root wouldn't do.
    return type(optimizer).state_dict is not Optimizer.state_dict


def _contents(optimizer: Optimizer) -> Any:
    if _has_own_format(optimizer):
        return optimizer.state_dict()
    options = [{key: value for key, value in group.items() if key != "params"} for group in optimizer.param_groups]
    return list(optimizer.state.items()), options


def _take_over(optimizer: Optimizer, contents: Any) -> None:
    if _has_own_format(optimizer):
        optimizer.load_state_dict(contents)
        return
    state, options_of_groups = contents
    optimizer.state.update(state)
    for group, options in zip(optimizer.param_groups, options_of_groups, strict=True):
        for key, value in options.items():
            own = group.get(key)
            # A compiled step holds on to a learning rate that is a tensor.
            in_place = torch.is_tensor(own) and torch.is_tensor(value) and own.shape == value.shape
            group[key] = own.copy_(value) if in_place else value


@torch.no_grad()
def broadcast_optimizer_state(optimizer: Optimizer, root_rank: int, process_set: ProcessSet) -> None:
    parameters, is_root = parameters_of(optimizer), rank() == root_rank
    shapes = [[tuple(parameter.shape) for parameter in group["params"]] for group in optimizer.param_groups]
    outline = io.BytesIO()
    outliner = _Outliner(outline, parameters)
    if is_root:
        outliner.dump(_contents(optimizer))
    root_shapes, data = functions.broadcast_object(
        (shapes, outline.getvalue()), root_rank, "horovod.optimizer", process_set
    )
    problem = f"Horovod can't broadcast the optimizer's state: rank {rank()} has other parameter groups than the root."
    raise_on_every_rank(problem if shapes != root_shapes else None, process_set)

    filler = _Filler(io.BytesIO(data), parameters)
    if not is_root:
        if not _has_own_format(optimizer):
            optimizer.state.clear()  # first, so that a rank never holds two states
        contents = filler.load()
    tensors = (outliner if is_root else filler).tensors.values()
    parts = [(f"horovod.optimizer.{index}", dense_parts(tensor)[0]) for index, tensor in enumerate(tensors)]
    broadcast_dense(parts, root_rank, process_set)
    if not is_root:
        _take_over(optimizer, contents)
