import horovod.torch as hvd
import numpy as np
import torch
from cases import rounded

BFLOAT16 = torch.bfloat16
from_numpy = torch.tensor


def tensor(values):
    return torch.tensor((values.view(np.int32) >> 16).astype(np.int16)).view(BFLOAT16)


def cast(tensor, dtype):
    return tensor.to(getattr(torch, dtype))


def values(tensor):
    return tensor.detach().float().numpy()


def gradient_of_square(function, tensor):
    function(tensor.requires_grad_()).square().sum().backward()
    return tensor.grad


def reduced_gradients(steps, compression):
    weight = torch.nn.Parameter(from_numpy(steps[0]))
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD([weight], 0), compression=compression)
    results = []
    for gradient in steps:
        optimizer.zero_grad()
        weight.backward(from_numpy(gradient))
        results.append(values(weight.grad))
        optimizer.step()
    return results


def case_training(framework, _, rank):
    for dtype, compression in ((BFLOAT16, hvd.Compression.none), (torch.float32, hvd.Compression.bf16)):
        model = torch.nn.Linear(1, 1, bias=False, dtype=dtype)
        torch.nn.init.constant_(model.weight, rank)
        hvd.broadcast_parameters(model.state_dict(), root_rank=0)
        plain = torch.optim.SGD(model.parameters(), lr=1)
        optimizer = hvd.DistributedOptimizer(plain, model.named_parameters(), compression)
        model(torch.tensor([(1e5, 3e5)[rank]], dtype=dtype)).sum().backward()
        optimizer.step()
        assert model.weight.item() == -rounded(rounded([1e5, 3e5]).mean())
