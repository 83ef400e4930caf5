"""Horovod's collectives for PyTorch. Every rank of `process_set` makes the same call.

- Calls are matched by `name`, or by their order if they have none.
- A tensor may have any strides and may be complex. Python's and NumPy's numbers, lists and arrays become CPU tensors.
- `op` is Average (the default), Sum, Min, Max, Product or Adasum; a reducescatter has only the first two. The tensors
  are multiplied by `prescale_factor` before the reduction and by `postscale_factor` after it.
- An `_async` form returns a handle for `poll()` and `synchronize()`. A form that ends in `_` works in place.
- A `grouped_` form takes a list of tensors, which travel together.
- The blocking and the in-place forms are differentiable: each input gets the gradient of the sum of all ranks' losses.
"""

# ruff: noqa: F401
from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch
from horovod.common import process_sets
from horovod.common.exceptions import HorovodInternalError
from horovod.common.process_sets import ProcessSet, add_process_set, global_process_set, remove_process_set
from horovod.common.util import get_average_backwards_compatibility_fun
from horovod.torch import _lifecycle
from horovod.torch._collectives import library
from horovod.torch._collectives.kinds import Allgather, Allreduce, Alltoall, Broadcast, Reducescatter, Reduction
from horovod.torch._collectives.library import mpi_lib, poll, synchronize
from horovod.torch._collectives.wire import as_tensor
from horovod.torch._lifecycle import operation_name
from horovod.torch.compression import Compression
from torch import Tensor

_basics = library.basics
process_sets._setup(_basics)

Average, Sum, Adasum = _basics.Average, _basics.Sum, _basics.Adasum
Min, Max, Product = _basics.Min, _basics.Max, _basics.Product
rank, local_rank, cross_rank = _basics.rank, _basics.local_rank, _basics.cross_rank
size, local_size, cross_size = _basics.size, _basics.local_size, _basics.cross_size
is_initialized, is_homogeneous = _basics.is_initialized, _basics.is_homogeneous
start_timeline, stop_timeline = _basics.start_timeline, _basics.stop_timeline
mpi_built, mpi_enabled, mpi_threads_supported = _basics.mpi_built, _basics.mpi_enabled, _basics.mpi_threads_supported
gloo_built, gloo_enabled = _basics.gloo_built, _basics.gloo_enabled
nccl_built, ddl_built, ccl_built = _basics.nccl_built, _basics.ddl_built, _basics.ccl_built
cuda_built, rocm_built = _basics.cuda_built, _basics.rocm_built
handle_average_backwards_compatibility = get_average_backwards_compatibility_fun(_basics)


def init(*args: Any, **kwargs: Any) -> None:
    """Connects the ranks. Takes `comm` and `process_sets`, as `HorovodBasics.init` does."""
    library.unfinished.clear()
    _basics.init(*args, **kwargs)
    process_sets._setup(_basics)  # another framework may have been imported since


def shutdown() -> None:
    _lifecycle.notify(_lifecycle.at_shutdown)
    mpi_lib.horovod_torch_reset()
    _basics.shutdown()


def join(device: int = -1) -> int:
    """Says that this rank has no more data, and serves the others' collectives until all have joined.

    It needs no `device`, but takes a GPU's number. Returns the rank that joined last.
    """
    for listener in _lifecycle.before_join:
        listener()
    last = torch.tensor(-1, dtype=torch.int, device="cpu")
    try:
        last_rank: int = synchronize(library.submit(mpi_lib.horovod_torch_join, (last, device), last.item))
    except HorovodInternalError:
        # After a collective that was refused, the job can go on. If it can't, the first error is the one that says why.
        with contextlib.suppress(HorovodInternalError, ValueError):
            _lifecycle.notify(_lifecycle.after_join)
        raise
    _lifecycle.notify(_lifecycle.after_join)
    return last_rank


def barrier(process_set: ProcessSet = global_process_set) -> None:
    """Waits until every rank has come here."""
    synchronize(library.submit(mpi_lib.horovod_torch_barrier, (process_set.process_set_id,), lambda: None))


def allreduce(
    tensor: Any,
    average: bool | None = None,
    name: str | None = None,
    compression: Any = Compression.none,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    """Reduces the ranks' tensors, which have one shape and type, element by element. `average` is the old `op`."""
    return _reduce(
        _allreduce(False, average, name, op, prescale_factor, postscale_factor, process_set), [tensor], compression
    )[0]


def allreduce_async(
    tensor: Any,
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> int:
    return _start(_allreduce(False, average, name, op, prescale_factor, postscale_factor, process_set), [tensor])


def allreduce_(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    return synchronize(allreduce_async_(tensor, average, name, op, prescale_factor, postscale_factor, process_set))


def allreduce_async_(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> int:
    return _allreduce(False, average, name, op, prescale_factor, postscale_factor, process_set).start_in_place([tensor])


def grouped_allreduce(
    tensors: Iterable[Any],
    average: bool | None = None,
    name: str | None = None,
    compression: Any = Compression.none,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> list[Tensor]:
    return _reduce(
        _allreduce(True, average, name, op, prescale_factor, postscale_factor, process_set), tensors, compression
    )


def grouped_allreduce_async(
    tensors: Iterable[Any],
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> int:
    return _start(_allreduce(True, average, name, op, prescale_factor, postscale_factor, process_set), tensors)


def grouped_allreduce_(
    tensors: Iterable[Tensor],
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Any:
    tensors = tuple(tensors)
    return tensors and synchronize(
        grouped_allreduce_async_(tensors, average, name, op, prescale_factor, postscale_factor, process_set)
    )


def grouped_allreduce_async_(
    tensors: Iterable[Tensor],
    average: bool | None = None,
    name: str | None = None,
    op: int | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> int:
    return _allreduce(True, average, name, op, prescale_factor, postscale_factor, process_set).start_in_place(
        tuple(tensors)
    )


def sparse_allreduce_async(
    tensor: Tensor, name: str | None, op: int, process_set: ProcessSet = global_process_set
) -> Callable[[], Tensor]:
    """Sums or averages sparse COO tensors. Returns a function, which waits for the result."""
    if op not in (Sum, Average):
        raise NotImplementedError("Only Sum and Average are supported with sparse tensors.")
    gathering = grouped_allgather_async([tensor._indices().t(), tensor._values()], name, process_set)

    def result() -> Tensor:
        indices, values = synchronize(gathering)
        values = values / process_set.size() if op == Average else values
        return torch.sparse_coo_tensor(indices.t().contiguous(), values, tensor.shape, check_invariants=False)

    return result


def reducescatter(
    tensor: Any,
    name: str | None = None,
    compression: Any = Compression.none,
    op: int = Average,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> Tensor:
    """Reduces the tensors and divides the result's rows among the ranks. The first ranks get those left over."""
    collective = Reducescatter(
        operation_name(name, process_set), process_set, False, op, prescale_factor, postscale_factor
    )
    return _reduce(collective, [tensor], compression)[0]


def reducescatter_async(
    tensor: Any,
    name: str | None = None,
    op: int = Average,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> int:
    collective = Reducescatter(
        operation_name(name, process_set), process_set, False, op, prescale_factor, postscale_factor
    )
    return _start(collective, [tensor])


def grouped_reducescatter(
    tensors: Iterable[Any],
    name: str | None = None,
    compression: Any = Compression.none,
    op: int = Average,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> list[Tensor]:
    collective = Reducescatter(
        operation_name(name, process_set), process_set, True, op, prescale_factor, postscale_factor
    )
    return _reduce(collective, tensors, compression)


def grouped_reducescatter_async(
    tensors: Iterable[Any],
    name: str | None = None,
    op: int = Average,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> int:
    collective = Reducescatter(
        operation_name(name, process_set), process_set, True, op, prescale_factor, postscale_factor
    )
    return _start(collective, tensors)


def allgather(tensor: Any, name: str | None = None, process_set: ProcessSet = global_process_set) -> Tensor:
    """Concatenates the ranks' rows, of which each may have any number. A tensor with no dimensions is one row."""
    return Allgather(operation_name(name, process_set), process_set).run([as_tensor(tensor)])[0]


def allgather_async(tensor: Any, name: str | None = None, process_set: ProcessSet = global_process_set) -> int:
    return Allgather(operation_name(name, process_set), process_set).start([as_tensor(tensor)])


def grouped_allgather(
    tensors: Iterable[Any], name: str | None = None, process_set: ProcessSet = global_process_set
) -> tuple[Tensor, ...]:
    return Allgather(operation_name(name, process_set), process_set, True).run(list(map(as_tensor, tensors)))


def grouped_allgather_async(
    tensors: Iterable[Any], name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    return Allgather(operation_name(name, process_set), process_set, True).start(list(map(as_tensor, tensors)))


def broadcast(
    tensor: Any, root_rank: int, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Tensor:
    """The root's tensor, whose shape and type the others' must have. `root_rank` is its `rank()` in the whole job."""
    return Broadcast(operation_name(name, process_set), process_set, root_rank).run([as_tensor(tensor)])[0]


def broadcast_async(
    tensor: Any, root_rank: int, name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    return Broadcast(operation_name(name, process_set), process_set, root_rank).start([as_tensor(tensor)])


def broadcast_(
    tensor: Tensor, root_rank: int, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Tensor:
    return synchronize(broadcast_async_(tensor, root_rank, name, process_set))


def broadcast_async_(
    tensor: Tensor, root_rank: int, name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    return Broadcast(operation_name(name, process_set), process_set, root_rank).start_in_place([tensor])


def alltoall(
    tensor: Any, splits: Any = None, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Any:
    """Sends `splits[i]` rows to rank i, or equally many to each, and returns the rows that came.

    With `splits`, it returns a pair: the rows, and how many came from each rank.
    """
    collective = Alltoall(operation_name(name, process_set), process_set, splits)
    (rows,) = collective.run([as_tensor(tensor)])
    return rows if splits is None else (rows, collective.received_splits.clone())


def alltoall_async(
    tensor: Any, splits: Any = None, name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    """The handle gives the pair, with or without `splits`."""
    collective = Alltoall(operation_name(name, process_set), process_set, splits)
    return library.then(collective.start([as_tensor(tensor)]), lambda rows: (rows, collective.received_splits))


def _allreduce(
    grouped: bool, average: Any, name: Any, op: Any, pre: float, post: float, ranks: ProcessSet
) -> Allreduce:
    op = handle_average_backwards_compatibility(op, average)
    return Allreduce(operation_name(name, ranks), ranks, grouped, op, pre, post)


def _start(reduction: Reduction, values: Iterable[Any]) -> int:
    return reduction.start([as_tensor(value, reduction.op) for value in values])


def _reduce(reduction: Reduction, values: Iterable[Any], compression: Any) -> list[Tensor]:
    tensors = [as_tensor(value, reduction.op) for value in values]
    is_compressed = compression is not Compression.none
    return list(reduction.run_compressed(tensors, compression) if is_compressed else reduction.run(tensors))
