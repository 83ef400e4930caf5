"""Small models and training loops. They are in float64, so that no optimizer magnifies rounding into a difference."""

import torch
from torch import nn

DOUBLE = torch.float64


def device():
    """The GPU kit runs these cases with another default device."""
    return torch.get_default_device().type


def mlp(seed=0, dtype=DOUBLE):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2)).to(dtype)


class Heads(nn.Module):
    """A trunk with three heads of one shape, which a mix-up of gradients would therefore not trip over."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.trunk = nn.Linear(4, 4, dtype=DOUBLE)
        self.heads = nn.ModuleList(nn.Linear(4, 2, dtype=DOUBLE) for _ in range(3))

    def forward(self, rows, head=0):
        return self.heads[head](self.trunk(rows).tanh())


def batch(step, shape=(4,), dtype=DOUBLE):
    rows = torch.randn(8, *shape, dtype=dtype, device="cpu", generator=torch.Generator().manual_seed(step))
    return rows.to(device())


def error(outputs):
    return (outputs - 1).abs().square().mean()


def loss_of(world, model, step):
    return error(model(world.share(batch(step, dtype=next(model.parameters()).dtype))))


def backward_by_rank(world, step, loss_for):
    """Each rank has a loss of its own, `loss_for(rank, rows)`, or None; one process takes their mean."""
    world.lag()
    losses = [loss_for(rank, batch(step)[rank::2]) for rank in world.ranks]
    if losses := [loss for loss in losses if loss is not None]:
        (sum(losses) / len(world.ranks)).backward()


def distribute(world, optimizer, model=None, **options):
    if world.plain:
        return optimizer
    return world.hvd.DistributedOptimizer(optimizer, model and model.named_parameters(), **options)


def adamw(world, model, **options):
    return distribute(world, torch.optim.AdamW(model.parameters(), lr=0.05, weight_decay=0.1), model, **options)


def sgd(world, model, **options):
    """Unlike Adam, it notices a gradient that is wrong by a factor."""
    plain = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=0.1)
    return distribute(world, plain, model, **options)


def train(world, model, optimizer, steps=range(3)):
    for step in steps:
        optimizer.zero_grad()
        loss_of(world, model, step).backward()
        optimizer.step()
    return outcome(model, optimizer)


def described(value):
    """A value in a form that JSON holds, with each tensor's type."""
    if isinstance(value, torch.Tensor):
        if value.is_nested:
            return described(value.unbind())
        dense = value.dequantize() if value.is_quantized else value.detach().to_dense()
        return {"type": f"{value.dtype} {value.layout}", "values": dense.resolve_conj().resolve_neg().tolist()}
    if isinstance(value, dict):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [described(item) for item in value]
    return str(value) if isinstance(value, torch.dtype) else value


def outcome(*holders):
    """The state of models, optimizers, schedulers and scalers."""
    return [described(holder.state_dict()) for holder in holders]
