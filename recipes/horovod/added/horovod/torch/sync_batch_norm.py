"""Batch normalization with the statistics of all ranks' batches together."""

from typing import Any

import torch
from horovod.torch.mpi_ops import ProcessSet, Sum, allreduce, global_process_set
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm


class SyncBatchNorm(_BatchNorm):
    """Like torch.nn.BatchNorm1d, 2d and 3d, on CPUs and GPUs. The ranks' batches may differ in size, or be empty.

    Statistics are shared within `process_set`, which is all ranks by default.
    """

    process_set = None  # for a model that was pickled without one

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_set: ProcessSet | None = None,
        **device_and_dtype: Any,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, **device_and_dtype)
        self.process_set = process_set

    @classmethod
    def convert_sync_batchnorm(cls, module: torch.nn.Module, process_set: ProcessSet | None = None) -> torch.nn.Module:
        """Replaces every batch normalization in a model by one of these, which has the same parameters and buffers."""
        converted = module
        if isinstance(module, _BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            converted = cls(module.num_features, *options, process_set).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(converted, name, getattr(module, name))
        for name, child in module._modules.items():  # named_children() would skip a layer's second use
            converted.add_module(name, child if child is None else cls.convert_sync_batchnorm(child, process_set))
        return converted

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2D input (got {input.dim()}D input)")
        if self.training or self.running_mean is None:
            return self._normalize_batch(input)
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)

    def _check_input_dim(self, input: torch.Tensor) -> None:
        """forward() has done that."""

    @torch.jit.unused
    def _normalize_batch(self, input: torch.Tensor) -> torch.Tensor:
        process_set = self.process_set or global_process_set
        if process_set.size() == 1:
            return super().forward(input)
        count, mean, variance = _pooled_moments(input, process_set)
        if input.numel() <= input.shape[1] and count.item() == 1:
            raise ValueError("Expected more than 1 value per channel when training, in all ranks' batches together.")
        if self.training and self.track_running_stats:
            self._track(count, mean, variance)

        # PyTorch's kernel differentiates only the input, weight and bias, so the moments reach it through those too.
        inverse_deviation = (variance + self.eps).rsqrt()
        scale = inverse_deviation if self.weight is None else inverse_deviation * self.weight
        bias = (mean.detach() - mean) * scale + (0 if self.bias is None else self.bias)
        arguments = mean.detach(), variance.detach(), scale / inverse_deviation.detach(), bias
        return functional.batch_norm(input, *(each.to(_wide(input)) for each in arguments), eps=self.eps)

    @torch.no_grad()
    def _track(self, count: torch.Tensor, mean: torch.Tensor, variance: torch.Tensor) -> None:
        self.num_batches_tracked.add_(1)
        momentum = 1 / self.num_batches_tracked.double() if self.momentum is None else self.momentum
        unbiased = variance * count / (count - 1)
        for running, now in (self.running_mean, mean), (self.running_var, unbiased):
            running.copy_(torch.where(count > 0, running + momentum * (now - running), running))


def _wide(input: torch.Tensor) -> torch.dtype:
    return torch.promote_types(input.dtype, torch.float32)


def _pooled_moments(input: torch.Tensor, process_set: ProcessSet) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The count, and each channel's mean and variance. In float32, E[x^2] - E[x]^2 would lose the variance."""
    mean, variance = (moment.double() for moment in _Moments.apply(input))
    sums = torch.stack([torch.ones_like(mean), mean, variance + mean.square()]) * (input.numel() // input.shape[1])
    counts, first, second = allreduce(sums, name=f"sync_batch_norm.{len(mean)}", op=Sum, process_set=process_set)
    count = counts[0].detach()
    mean = first / count.clamp(min=1)
    return count, mean, (second / count.clamp(min=1) - mean.square()).clamp(min=0)


class _Moments(torch.autograd.Function):
    """Each channel's mean and variance. torch.var_mean would keep a float32 copy of a 16-bit input for its gradient."""

    @staticmethod
    def forward(ctx: Any, input: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = input.to(_wide(input)) if input.numel() else input.new_zeros(1, input.shape[1], dtype=_wide(input))
        variance, mean = torch.var_mean(values, [0, *range(2, values.dim())], correction=0)
        ctx.save_for_backward(input, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, of_mean: torch.Tensor, of_variance: torch.Tensor) -> torch.Tensor:
        input, mean = ctx.saved_tensors
        count = max(input.numel() // input.shape[1], 1)
        channels = -1, *[1] * (input.dim() - 2)
        slope = (2 / count * of_variance).view(channels)
        return torch.addcmul((of_mean / count).view(channels), input - mean.view(channels), slope).to(input.dtype)
