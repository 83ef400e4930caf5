"""The interface of framework.py, implemented for PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import horovod.torch as hvd
import torch
from torch import nn

from .torch_models import MODELS


class Framework:
    hvd = hvd
    version: str = torch.__version__
    device = "cpu"

    def use_gpu(self, index: int | None) -> None:
        if index is not None:
            if index >= torch.cuda.device_count():
                raise RuntimeError(f"PyTorch sees {torch.cuda.device_count()} GPUs, and this rank needs number {index}")
            torch.cuda.set_device(index)
            self.device = f"cuda:{index}"

    def on_gpu(self, tensor: Any) -> bool:
        return bool(tensor.is_cuda)

    def tensor(self, values: list[Any]) -> Any:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def cast(self, tensor: Any, datatype: str) -> Any:
        return tensor.to(getattr(torch, datatype))

    def stacked(self, matrix: Any, copies: int) -> Any:
        return matrix.repeat(copies, 1)

    def values(self, tensor: Any) -> Any:
        return tensor.tolist()

    def ramp(self, length: int) -> Any:
        return (torch.arange(length, dtype=torch.int32, device=self.device) % 7).float()

    def equal(self, left: Any, right: Any) -> bool:
        return bool(torch.equal(left, right))

    def fit(self, seed: int) -> tuple[list[float], list[float]]:
        torch.manual_seed(seed)
        inputs = torch.randn(64, 4, device=self.device)
        model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(self.device)
        optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), 0.05), model.named_parameters())
        hvd.broadcast_parameters(model.state_dict(), root_rank=0)

        def step(batch: Any) -> float:
            return _optimizer_step(optimizer, nn.functional.mse_loss(model(batch), batch.sum(1, keepdim=True)))

        losses = [sum(map(step, inputs.split(16))) / 4 for _ in range(5)]
        return losses, nn.utils.parameters_to_vector(model.parameters()).tolist()

    def trainer(self, model: str, batch: int) -> Trainer:
        return Trainer(model, batch, self.device)


class Trainer:
    def __init__(self, model: str, batch: int, device: str) -> None:
        self.model = MODELS[model]().to(device)
        self.parameters = sum(weight.numel() for weight in self.model.parameters())
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.001)
        self.images = torch.rand(batch, 3, 224, 224, device=device)
        self.labels = torch.randint(1000, (batch,), device=device)

    def alone(self) -> Callable[[], object]:
        return self._step

    def together(self) -> Callable[[], object]:
        """Call this after `alone`: the distributed optimizer adds hooks to the model that can't be removed."""
        hvd.broadcast_parameters(self.model.state_dict(), root_rank=0)  # or the replica guard rightly objects
        self.optimizer = hvd.DistributedOptimizer(self.optimizer, self.model.named_parameters())
        return self._step

    def _step(self) -> float:
        return _optimizer_step(self.optimizer, nn.functional.cross_entropy(self.model(self.images), self.labels))


def _optimizer_step(optimizer: Any, loss: Any) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return float(loss.detach())
