"""Each collective, with its adjoint: the gradient with which the average over the ranks is one process's.

A gradient's collectives are named after the one that they differentiate, so those of two calls can't be mixed up.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from horovod.common.process_sets import ProcessSet, global_process_set
from horovod.common.util import gpu_available, num_rank_is_power_2

from . import wire
from .base import Collective, Tensors
from .library import basics, synchronize

Shapes = Sequence[torch.Size]
LINEAR = (basics.Sum, basics.Average)
# The sum for an average could overflow, and dividing first would lose small values.
AVERAGED_AS = {torch.int32: torch.int64, torch.float16: torch.float32}
AVERAGED = wire.REDUCIBLE - frozenset(AVERAGED_AS)
EXTREMES = {basics.Min: -math.inf, basics.Max: math.inf}
IS_ROCM = basics.rocm_built()


def has_overflowed(sums: Tensors) -> bool:
    """Whether any that are float16 have a value that isn't finite. The host waits for their device."""
    return not all(each.sum(dtype=torch.float32).isfinite() for each in sums if each.dtype is torch.float16)


class Reduction(Collective):
    stays_float16 = False

    def __init__(
        self, name: bytes, process_set: ProcessSet, grouped: bool, op: int, prescale: float = 1, postscale: float = 1
    ) -> None:
        self.name, self.process_set, self.grouped = name, process_set, grouped
        self.op, self.prescale, self.postscale = op, prescale, postscale
        self.ready_types = frozenset() if op in EXTREMES else AVERAGED if op == basics.Average else wire.REDUCIBLE
        self.adjoint_needs_inputs = op not in LINEAR

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_complex() and self.op not in (*LINEAR, basics.Adasum):
            raise ValueError("Complex tensors can be summed or averaged, but have no Min, Max or Product here.")
        if tensor.dtype is torch.bool and self.op in (*LINEAR, basics.Adasum):
            raise ValueError("Boolean tensors have Min (all) and Max (any). To count them, convert them to int.")
        packed = wire.pack(tensor, wire.REDUCIBLE)
        if self.op != basics.Average or (self.stays_float16 and tensor.dtype is torch.float16):
            return packed
        return packed.to(AVERAGED_AS.get(tensor.dtype.to_real(), packed.dtype))

    def run_compressed(self, tensors: Tensors, compression: Any) -> Tensors:
        """If a sum overflows in float16, all ranks reduce the tensors again as they were given."""
        self.stays_float16 = True
        compressed = list(map(compression.compress, tensors))
        results = self.run([tensor for tensor, _ in compressed])
        if self.op in LINEAR and self._overflowed_anywhere(results):
            self.name, self.stays_float16 = _named(self, "uncompressed"), False
            return self.run(tensors)
        return [compression.decompress(each, context) for each, (_, context) in zip(results, compressed, strict=True)]

    def _overflowed_anywhere(self, results: Tensors) -> bool:
        return has_overflowed(results)


class Allreduce(Reduction):
    kind = "allreduce"

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        packed = super().pack(tensor)
        if self.op in EXTREMES and packed.is_floating_point():
            # MPI, Gloo and NCCL may each drop a NaN, so a mark that always wins travels with it.
            mark = EXTREMES[self.op] * math.copysign(1, self.prescale)
            return torch.stack([packed, torch.zeros_like(packed).masked_fill(packed.isnan(), mark)])
        return packed

    def unpack(self, output: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        if self.op in EXTREMES and dtype.is_floating_point:
            return output[0].masked_fill(output[1] != 0, math.nan)
        return wire.unpack(output, dtype)

    def new_output(self, packed: torch.Tensor) -> torch.Tensor:
        return wire.blank(packed, packed.shape)

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        op, divisor = self.op, 1
        if op == basics.Adasum:
            divisor = _adasum_divisor(inputs[0] if self.grouped else inputs, self.process_set)
        elif IS_ROCM and op == basics.Average:
            op, divisor = basics.Sum, self.process_set.size()
        return inputs, outputs, divisor, self.name, op, self.prescale, self.postscale, self.process_set.process_set_id

    def adjoint(self, gradients: Tensors, shapes: Shapes, inputs: Tensors) -> Tensors:
        if self.op == basics.Adasum:
            raise NotImplementedError("An allreduce with Adasum has no gradient. Detach its input.")
        op = self.op if self.op in LINEAR else basics.Sum
        scales = self.prescale, self.postscale
        totals = Allreduce(_named(self, "gradient"), self.process_set, True, op, *scales).run(gradients)
        if self.op in LINEAR:
            return totals
        factors = self._others_products(inputs) if self.op == basics.Product else self._shares_of_extreme(inputs)
        return [total * factor.to(total.dtype) for total, factor in zip(totals, factors, strict=True)]

    def _others_products(self, inputs: Tensors) -> Tensors:
        """Dividing the result by this rank's factor would fail at zero."""
        position, _ = _everyones(self, [])
        rows = [(tensor * self.prescale)[None] for tensor in inputs]
        everyones = Allgather(_named(self, "factors"), self.process_set, True).run(rows)
        return [torch.cat([each[:position], each[position + 1 :]]).prod(0) for each in everyones]

    def _shares_of_extreme(self, inputs: Tensors) -> Tensors:
        """Ranks that tie share equally, as in torch.amax. The scaled result can't be compared with the inputs."""
        values = [tensor.detach() if self.prescale >= 0 else -tensor.detach() for tensor in inputs]
        extremes = Allreduce(_named(self, "extreme"), self.process_set, True, self.op).run(values)
        wins = [(value == extreme).int() for value, extreme in zip(values, extremes, strict=True)]
        ties = Allreduce(_named(self, "ties"), self.process_set, True, basics.Sum).run(wins)
        return [win.double() / tie for win, tie in zip(wins, ties, strict=True)]


class Reducescatter(Reduction):
    kind = "reducescatter"

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        return super().pack(_with_rows(tensor, self.kind))

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        return inputs, outputs, self.name, self.op, self.process_set.process_set_id, self.prescale, self.postscale

    def _overflowed_anywhere(self, results: Tensors) -> bool:
        """Each rank has seen only its own part."""
        has_float16 = any(each.dtype is torch.float16 for each in results)
        return has_float16 and any(_everyones(self, [has_overflowed(results)])[1][0])

    def adjoint(self, gradients: Tensors, shapes: Shapes, inputs: Tensors) -> Tensors:
        scale = self.prescale * self.postscale / (self.process_set.size() if self.op == basics.Average else 1)
        scaled = gradients if scale == 1 else [gradient * scale for gradient in gradients]
        gathered = Allgather(_named(self, "gradient"), self.process_set, True).run(scaled)
        return [self._with_zeros_for_joined(each, shape) for each, shape in zip(gathered, shapes, strict=True)]

    def _with_zeros_for_joined(self, gathered: torch.Tensor, shape: torch.Size) -> torch.Tensor:
        if gathered.shape == shape:
            return gathered
        mine = torch.arange(shape[0], device=gathered.device).tensor_split(self.process_set.size())
        (rows,) = Allgather(_named(self, "rows"), self.process_set).run([mine[self.process_set.rank()]])
        return gathered.new_zeros(shape).index_copy(0, rows, gathered)


class Allgather(Collective):
    kind = "allgather"

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        return wire.pack(tensor if tensor.dim() else tensor[None], wire.MOVABLE)

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        return inputs, outputs, self.name, self.process_set.process_set_id

    def adjoint(self, gradients: Tensors, shapes: Shapes, inputs: Tensors) -> Tensors:
        position, rows = _everyones(self, [shape[0] if shape else 1 for shape in shapes])
        parts = zip(_summed(self, gradients), rows, shapes, strict=True)
        return [total.split(counts)[position].reshape(shape) for total, counts, shape in parts]


class Broadcast(Collective):
    kind = "broadcast"

    def __init__(self, name: bytes, process_set: ProcessSet, root_rank: int) -> None:
        super().__init__(name, process_set)
        self.root_rank = root_rank

    def new_output(self, packed: torch.Tensor) -> torch.Tensor:
        return wire.blank(packed, packed.shape)

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        return inputs, outputs, self.root_rank, self.name, self.process_set.process_set_id

    def adjoint(self, gradients: Tensors, shapes: Shapes, inputs: Tensors) -> Tensors:
        (total,) = _summed(self, gradients)
        # Plain zeros would leave the other ranks out of a second derivative's allreduce.
        return [total if basics.rank() == self.root_rank else total.where(total.new_zeros((), dtype=torch.bool), 0)]


class Alltoall(Collective):
    kind = "alltoall"

    def __init__(self, name: bytes, process_set: ProcessSet, splits: Any) -> None:
        super().__init__(name, process_set)
        self.splits = wire.as_splits(splits)
        self.received_splits = wire.blank(self.splits)

    def pack(self, tensor: torch.Tensor) -> torch.Tensor:
        return wire.pack(_with_rows(tensor, self.kind), wire.MOVABLE)

    def arguments(self, inputs: Any, outputs: Any) -> tuple[Any, ...]:
        return inputs, self.splits, outputs, self.received_splits, self.name, self.process_set.process_set_id

    def adjoint(self, gradients: Tensors, shapes: Shapes, inputs: Tensors) -> Tensors:
        (sent,) = Alltoall(_named(self, "gradient"), self.process_set, self.received_splits).run(gradients)
        unsent = shapes[0][0] - len(sent)  # the rows beyond the sum of the splits
        return [torch.cat([sent, sent.new_zeros(unsent, *sent.shape[1:])]) if unsent else sent]


def _named(collective: Collective, part: str) -> bytes:
    return b".".join([collective.kind.encode(), collective.name, part.encode()])


def _summed(collective: Collective, gradients: Tensors) -> Tensors:
    return Allreduce(_named(collective, "gradient"), collective.process_set, True, basics.Sum).run(gradients)


def _everyones(collective: Collective, numbers: list[int]) -> tuple[int, list[list[int]]]:
    """This rank's position among those that haven't joined, and their values for each of these numbers."""
    mine = torch.tensor([[basics.rank(), *numbers]], device="cpu")
    table = synchronize(Allgather(_named(collective, "rows"), collective.process_set).start([mine]))
    ranks, *values = table.t().tolist()
    return ranks.index(basics.rank()), values


def _with_rows(tensor: torch.Tensor, kind: str) -> torch.Tensor:
    if not tensor.dim():
        raise ValueError(f"{kind.capitalize()} does not support scalar inputs: it divides the first dimension.")
    return tensor


def _adasum_divisor(tensor: torch.Tensor, process_set: ProcessSet) -> int:
    """Also refuses the jobs that Adasum can't run in."""
    if process_set != global_process_set:
        raise NotImplementedError("Adasum does not support non-global process sets yet.")
    if tensor.device.type == "cpu" or not gpu_available("torch"):
        if not num_rank_is_power_2(basics.size()):
            raise NotImplementedError("Running Adasum with non-power of 2 ranks is not supported yet.")
    elif not basics.nccl_built():
        warnings.warn("Adasum copies GPU tensors to the host unless Horovod is built with NCCL.", stacklevel=1)
    elif not basics.is_homogeneous():
        raise NotImplementedError("Running GPU Adasum on heterogeneous cluster is not supported yet.")
    elif not num_rank_is_power_2(basics.size() // basics.local_size()):
        raise NotImplementedError("Running GPU Adasum with non-power of 2 nodes is not supported yet.")
    elif IS_ROCM:
        return int(basics.local_size())
    return 1
