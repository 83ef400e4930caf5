"""DistributedOptimizer's arguments, checked."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from horovod.torch.mpi_ops import ProcessSet, global_process_set, is_initialized


@dataclass
class Settings:
    compression: Any
    backward_passes_per_step: int
    op: int
    gradient_predivide_factor: float
    groups: int | list[list[torch.Tensor]] | None
    sparse_as_dense: bool
    process_set: ProcessSet

    def __post_init__(self) -> None:
        if isinstance(self.groups, list):
            grouped = [parameter for group in self.groups for parameter in group]
            if not all(isinstance(parameter, torch.Tensor) for parameter in grouped):
                raise ValueError("groups must consist of torch.Tensor.")
            if find_duplicates(map(id, grouped)):
                raise ValueError("A parameter can only appear once in groups.")
        elif self.groups is not None and self.groups < 0:
            raise ValueError("groups should be a non-negative integer or a list of list of torch.Tensor.")

    def has_peers(self) -> bool:
        return bool(is_initialized() and self.process_set.included() and self.process_set.size() > 1)

    def __getstate__(self) -> dict[str, Any]:
        if self.process_set is global_process_set:
            return {**vars(self), "process_set": None}
        process_set = copy.copy(self.process_set)
        process_set.mpi_comm = None  # can't be pickled, and only init() reads it
        return {**vars(self), "process_set": process_set}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, process_set=state["process_set"] or global_process_set)


def find_duplicates(items: Iterable[Hashable]) -> set[Any]:
    return {item for item, count in Counter(items).items() if count > 1}


def parameters_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return list(chain.from_iterable(group["params"] for group in optimizer.param_groups))


def checked_names(optimizer: torch.optim.Optimizer, named_parameters: Iterable[Any] | None) -> dict[torch.Tensor, str]:
    if named_parameters is None:
        return {}
    pairs = list(named_parameters.items() if isinstance(named_parameters, Mapping) else named_parameters)
    if not all(isinstance(pair, tuple) for pair in pairs):
        raise ValueError(
            "named_parameters should be a sequence of tuples (name, parameter), "
            "usually produced by model.named_parameters()."
        )
    if duplicates := find_duplicates(name for name, _ in pairs):
        raise ValueError(
            f"Parameter names in named_parameters must be unique. Found duplicates: {', '.join(sorted(duplicates))}"
        )
    names = {parameter: name for name, parameter in pairs}
    if unnamed := [str(id(parameter)) for parameter in parameters_of(optimizer) if parameter not in names]:
        raise ValueError(
            "named_parameters was specified, but one or more model parameters were not named. "
            f"Python object ids: {', '.join(unnamed)}"
        )
    return names


def name_the_rest(optimizer: torch.optim.Optimizer, names: dict[torch.Tensor, str]) -> None:
    """Gives each parameter that isn't in `names` the name that PyTorch knows it by, or else its position."""
    taken = set(names.values())
    for group_index, group in enumerate(optimizer.param_groups):
        known = dict(enumerate(group.get("param_names", ())))
        for index, parameter in enumerate(group["params"]):
            if parameter not in names:
                name = known.get(index, f"allreduce.noname.{group_index}.{index}")
                while name in taken:
                    name += "+"
                names[parameter] = name
                taken.add(name)
