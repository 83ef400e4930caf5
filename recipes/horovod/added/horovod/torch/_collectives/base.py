"""What all collectives share: the asynchronous, in-place and differentiable ways to run one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any

import torch
from horovod.common.process_sets import ProcessSet
from torch.autograd.forward_ad import unpack_dual

from . import wire
from .library import mpi_lib, submit, synchronize, then

Tensors = Sequence[torch.Tensor]


class Collective:
    """One call, on one tensor or on a group. Each method takes and gives a sequence in both cases."""

    kind: str
    ready_types: Set[torch.dtype] = wire.MOVABLE  # a contiguous tensor of these needs no `pack`
    adjoint_needs_inputs = False

    def __init__(self, name: bytes, process_set: ProcessSet, grouped: bool = False) -> None:
        self.name = name
        self.process_set = process_set
        self.grouped = grouped

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        """For the extension's function."""
        raise NotImplementedError

    def adjoint(self, gradients: Tensors, shapes: Sequence[torch.Size], inputs: Tensors) -> Tensors:
        """The gradient of the sum of all ranks' losses. It is made of collectives, and so is differentiable too."""
        raise NotImplementedError

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        return wire.pack(tensor, wire.MOVABLE)

    def unpack(self, output: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return wire.unpack(output, dtype)

    def new_output(self, packed: torch.Tensor) -> torch.Tensor:
        return wire.blank(packed)  # the extension gives it its shape

    def start(self, tensors: Tensors) -> int:
        """The handle gives a tuple for a group, and otherwise a tensor."""
        packed = self._pack_all(tensors)
        outputs = list(map(self.new_output, packed))
        if self.grouped:
            dtypes = [tensor.dtype for tensor in tensors]
            return self._submit(packed, outputs, lambda: tuple(map(self.unpack, outputs, dtypes)))
        return self._submit(packed, outputs, lambda: self.unpack(outputs[0], tensors[0].dtype))

    def start_in_place(self, tensors: Tensors) -> int:
        for tensor in tensors:
            if not isinstance(tensor, torch.Tensor):
                raise TypeError(f"An in-place {self.kind} needs a tensor to write to, not a {type(tensor).__name__}.")
            if tensor.requires_grad and _is_intermediate(tensor):
                return self._start_in_graph(tensors)
        packed = self._pack_all(tensors)
        if self.grouped:
            return self._submit(packed, packed, lambda: tuple(map(self._write_back, tensors, packed)))
        return self._submit(packed, packed, lambda: self._write_back(tensors[0], packed[0]))

    def run(self, tensors: Tensors) -> tuple[torch.Tensor, ...]:
        """Waits for the results, and lets gradients flow back through them."""
        results = synchronize(self.start(tensors)) if tensors else ()
        for tensor in tensors:
            if tensor.requires_grad or unpack_dual(tensor).tangent is not None:  # autograd then refuses the tangent
                return self._attach(results, tensors)
        return results if self.grouped else (results,)

    def _pack_all(self, tensors: Tensors) -> list[torch.Tensor]:
        ready = self.ready_types
        return [
            each
            if each.dtype in ready and each.is_contiguous() and each.ndim and not (each.requires_grad or each.is_neg())
            else self.pack(each)
            for each in tensors
        ]

    def _attach(self, results: Any, inputs: Tensors) -> tuple[torch.Tensor, ...]:
        return tuple(_Differentiable.apply(self, results if self.grouped else (results,), *inputs))

    def _submit(self, packed: Tensors, outputs: Tensors, result: Callable[[], Any]) -> int:
        if not packed:
            raise ValueError(f"An asynchronous grouped {self.kind} needs at least one tensor.")
        function = _FUNCTIONS.get((self.kind, self.grouped, packed[0].type())) or self._find(packed[0])
        arguments = self.arguments(packed, outputs) if self.grouped else self.arguments(packed[0], outputs[0])
        return submit(function, arguments, result)

    def _write_back(self, tensor: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
        if packed is not tensor and packed.data_ptr() != tensor.data_ptr():
            tensor.data.copy_(self.unpack(packed, tensor.dtype))
        return tensor

    def _find(self, tensor: torch.Tensor) -> Callable[..., int]:
        name = f"horovod_torch_{'grouped_' * self.grouped}{self.kind}_async_{tensor.type().replace('.', '_')}"
        if not hasattr(mpi_lib, name):
            raise ValueError(f"Tensor type {tensor.type()} is not supported.")
        return _FUNCTIONS.setdefault((self.kind, self.grouped, tensor.type()), getattr(mpi_lib, name))

    def _start_in_graph(self, tensors: Tensors) -> int:
        """Autograd must see the change, or gradients would pass as if there had been no collective."""
        before = [tensor.clone() for tensor in tensors]

        def assign(results: Any) -> Any:
            with torch.enable_grad():
                for tensor, result in zip(tensors, self._attach(results, before), strict=True):
                    (tensor if _is_intermediate(tensor) else tensor.data).copy_(result)
            return tuple(tensors) if self.grouped else tensors[0]

        return then(self.start(before), assign)


_FUNCTIONS: dict[tuple[str, bool, str], Callable[..., int]] = {}


def _is_intermediate(tensor: torch.Tensor) -> bool:
    """Whether autograd is recording this tensor as a result. A parameter, or a view of one, is only overwritten."""
    return torch.is_grad_enabled() and (tensor if tensor._base is None else tensor._base).grad_fn is not None


def _at(values: Sequence[Any], positions: Iterable[int]) -> list[Any]:
    return [values[position] for position in positions]


class _Differentiable(torch.autograd.Function):
    """Makes a finished collective's results depend on its inputs."""

    @staticmethod
    def forward(ctx: Any, collective: Collective, results: Tensors, *inputs: torch.Tensor) -> Tensors:
        ctx.collective = collective
        ctx.shapes = [tensor.shape for tensor in inputs]
        if collective.adjoint_needs_inputs:
            ctx.save_for_backward(*inputs)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        # Chosen by type, which is the same on every rank, as requires_grad need not be.
        chosen = [at for at, each in enumerate(gradients) if each.is_floating_point() or each.is_complex()]
        dense = [gradient.to_dense() for gradient in _at(gradients, chosen)]
        inputs = _at(ctx.saved_tensors, chosen) if ctx.collective.adjoint_needs_inputs else []
        results = ctx.collective.adjoint(dense, _at(ctx.shapes, chosen), inputs)
        return None, None, *map(dict(zip(chosen, results, strict=True)).get, range(len(gradients)))
