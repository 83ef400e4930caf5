"""Trains with DistributedDataParallel over Horovod's back end, beside a copy that sees every rank's data itself."""

from __future__ import annotations

import copy
import importlib.util
import os
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

_EXAMPLES_A_RANK = 8
_STEPS = 5


def train(like: Any) -> dict[str, Any] | None:
    """On the device of the tensor `like`. None for a Horovod without that back end."""
    if not importlib.util.find_spec("horovod.torch_backend"):
        return None
    for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"):  # of a job around this one
        os.environ.pop(name, None)
    dist.init_process_group("horovod")
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    inputs = torch.randn(size, _EXAMPLES_A_RANK, 4, dtype=torch.float64).to(like.device)
    alone = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(inputs)
    replica = nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    gap = (_trained(replica, inputs[rank]) - _trained(alone, inputs.flatten(0, 1))).abs().max()
    through = importlib.import_module("horovod.torch_backend").transport()
    if like.is_cuda:
        through = "NCCL" if "cuda:nccl" in dist.get_backend_config() else None
    seen = {"size": size, "gap": float(gap), "transport": through}
    dist.destroy_process_group()
    return seen


def _trained(model: Any, inputs: Any) -> Any:
    for _ in range(_STEPS):
        model.zero_grad()
        nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
        for weights in model.parameters():
            weights.data -= 0.05 * weights.grad
    return nn.utils.parameters_to_vector(model.parameters()).detach()
