import horovod.torch as hvd
import numpy as np
import torch

REDUCTIONS = {"Sum": torch.sum, "Average": torch.sum, "Min": torch.amin, "Max": torch.amax, "Product": torch.prod}
concatenate, truncate = torch.cat, torch.trunc


def device():
    on_gpu = torch.cuda.is_available()
    return torch.device("cuda", hvd.local_rank() % torch.cuda.device_count()) if on_gpu else torch.device("cpu")


def describe(tensor):
    """Its type's name and its values."""
    wide = tensor.detach().to("cpu", torch.promote_types(tensor.dtype, torch.float64))
    return str(tensor.dtype).removeprefix("torch."), wide.numpy(force=True)


def evaluate(function, arrays, weights, dtypes=None, tracing=None):
    """The results, and the gradients of their weighted sum if there are `weights`."""
    inputs = [torch.tensor(array) for array in arrays]
    if dtypes:
        inputs = [each.to(device(), getattr(torch, dtype)) for each, dtype in zip(inputs, dtypes, strict=True)]
    results = function([each.requires_grad_(bool(weights)) for each in inputs])
    assert all((each.detach().cpu() == torch.tensor(array)).all() for each, array in zip(inputs, arrays, strict=True))
    if not weights:
        return results, []
    return results, torch.autograd.grad(sum(map(_weighted, results, weights)), inputs, materialize_grads=True)


def _weighted(tensor, weights):
    """A plain sum's gradient is an expanded tensor."""
    if weights is not None:
        tensor = tensor * torch.tensor(np.resize(weights, tensor.shape)).to(tensor)
    return tensor.sum().real.double()


def _laid_out(tensor, layout):
    """An equal tensor in other memory."""
    if layout == "transposed":
        backwards = list(reversed(range(tensor.dim())))
        return tensor.permute(backwards).clone(memory_format=torch.contiguous_format).permute(backwards)
    if layout == "strided":
        return torch.stack([torch.zeros_like(tensor), tensor], -1)[..., 1]
    if layout == "lazy" and tensor.is_complex():
        return tensor.conj().resolve_conj().conj()
    if layout == "lazy" and tensor.dtype in (torch.float32, torch.float64):
        return torch.complex(tensor, -tensor).conj().imag
    return tensor.clone()


def collective(step, tensors, options):
    tensors = [_laid_out(*each) for each in zip(tensors, step.layouts[hvd.rank()], strict=True)]
    asynchronous = step.asynchronous and (step.in_place or not tensors[0].requires_grad)
    function = getattr(hvd, "grouped_" * step.grouped + step.kind + "_async" * asynchronous + "_" * step.in_place)
    if options.get("splits") and step.layouts[hvd.rank()][0] != "contiguous":
        options["splits"] = _laid_out(torch.tensor(options["splits"], device=device()), step.layouts[hvd.rank()][0])
    results = function(tensors if step.grouped else tensors[0], name=step.name, **options)
    results = hvd.synchronize(results) if asynchronous else results
    if step.in_place:
        return tensors
    return list(results) if step.grouped else [results[0] if isinstance(results, tuple) else results]
