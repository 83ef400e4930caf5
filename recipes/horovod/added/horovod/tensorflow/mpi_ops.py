"""Horovod's collectives for TensorFlow. Every rank of `process_set` makes the same call.

In a graph, calls are matched by `name` within its name scope (without it, if `ignore_name_scope`), or by their order if
they have none. Under eager execution they are always matched by order. Their gradients are in gradients.py.
"""

# ruff: noqa: F401
import importlib
import math
import re
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from horovod.common import process_sets
from horovod.common.basics import HorovodBasics
from horovod.common.process_sets import ProcessSet, add_process_set, global_process_set, remove_process_set
from horovod.common.util import check_installed_version, get_average_backwards_compatibility_fun, get_ext_suffix
from horovod.common.util import num_rank_is_power_2 as check_num_rank_power_of_2
from horovod.tensorflow import tracing, wire
from horovod.tensorflow.tape_order import in_order
from horovod.tensorflow.util import _executing_eagerly

try:
    MPI_LIB = tf.load_op_library(tf.compat.v1.resource_loader.get_path_to_datafile("mpi_lib" + get_ext_suffix()))
except Exception as error:  # usually a symbol that another version of TensorFlow lacks
    check_installed_version("tensorflow", tf.__version__, error)
    raise
check_installed_version("tensorflow", tf.__version__)

_basics = HorovodBasics(__file__, "mpi_lib")
process_sets._setup(_basics)

Average, Sum, Adasum = _basics.Average, _basics.Sum, _basics.Adasum
Min, Max, Product = _basics.Min, _basics.Max, _basics.Product
rank, local_rank, cross_rank = _basics.rank, _basics.local_rank, _basics.cross_rank
size, local_size, cross_size = _basics.size, _basics.local_size, _basics.cross_size
shutdown, is_initialized, is_homogeneous = _basics.shutdown, _basics.is_initialized, _basics.is_homogeneous
start_timeline, stop_timeline = _basics.start_timeline, _basics.stop_timeline
mpi_built, mpi_enabled, mpi_threads_supported = _basics.mpi_built, _basics.mpi_enabled, _basics.mpi_threads_supported
gloo_built, gloo_enabled = _basics.gloo_built, _basics.gloo_enabled
nccl_built, ddl_built, ccl_built = _basics.nccl_built, _basics.ddl_built, _basics.ccl_built
cuda_built, rocm_built = _basics.cuda_built, _basics.rocm_built
handle_average_backwards_compatibility = get_average_backwards_compatibility_fun(_basics)
EXTREMES = {Min: -math.inf, Max: math.inf}

for _kind in "Size", "LocalSize", "Rank", "LocalRank", "ProcessSetIncluded":
    tf.no_gradient(f"Horovod{_kind}")


def init(*args: Any, **kwargs: Any) -> None:
    """Connects the ranks. Takes `comm` and `process_sets`, as `HorovodBasics.init` does."""
    _basics.init(*args, **kwargs)
    process_sets._setup(_basics)  # another framework may have been imported since
    importlib.import_module("horovod._keras.api")  # wraps Keras's fit, also for a script that never names horovod.keras


def join() -> Any:
    """Says that this rank has no more data, and serves the others' collectives until all have joined.

    Returns the rank that joined last.
    """
    return MPI_LIB.horovod_join()


def size_op(process_set_id: int = 0, name: str | None = None) -> Any:
    """`size()` when the graph runs, not when it is traced. So are the following functions."""
    return MPI_LIB.horovod_size(process_set_id=process_set_id, name=name)


def local_size_op(name: str | None = None) -> Any:
    return MPI_LIB.horovod_local_size(name=name)


def rank_op(name: str | None = None) -> Any:
    return MPI_LIB.horovod_rank(name=name)


def local_rank_op(name: str | None = None) -> Any:
    return MPI_LIB.horovod_local_rank(name=name)


def process_set_included_op(process_set_id: int = 0, name: str | None = None) -> Any:
    """1 if this rank is in the set and 0 if not; negative if Horovod isn't initialized or doesn't know the set."""
    return MPI_LIB.horovod_process_set_included(process_set_id=process_set_id, name=name)


def allgather(
    tensor: Any, name: str | None = None, ignore_name_scope: bool = False, process_set: ProcessSet = global_process_set
) -> Any:
    """Concatenates the ranks' rows, of which each may have any number. A tensor with no dimensions is one row."""
    return _single("allgather", _as_rows(tensor), name, ignore_name_scope, process_set)


def grouped_allgather(
    tensors: Iterable[Any],
    name: str | None = None,
    ignore_name_scope: bool = False,
    process_set: ProcessSet = global_process_set,
) -> list[Any]:
    return _grouped("allgather", map(_as_rows, tensors), name, ignore_name_scope, process_set)


def broadcast(
    tensor: Any,
    root_rank: int,
    name: str | None = None,
    ignore_name_scope: bool = False,
    process_set: ProcessSet = global_process_set,
) -> Any:
    """The root's tensor, whose shape and type the others' must have. `root_rank` is its `rank()` in the whole job."""
    return _single("broadcast", tensor, name, ignore_name_scope, process_set, root_rank=root_rank)


def broadcast_(
    variables: Iterable[Any], root_rank: int, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Any:
    """Overwrites variables, which must be on one device, with the root's. Returns their new values."""
    from horovod.tensorflow.variables import tf_variable  # which imports this file

    variables = [tf_variable(variable) for variable in variables]
    options = {"name": name, "root_rank": root_rank, "process_set_id": process_set.process_set_id}
    are_resources = {hasattr(variable, "handle") for variable in variables}
    if are_resources == {False}:
        return MPI_LIB.horovod_broadcast_inplace(variables, variable_names=[each.name for each in variables], **options)
    if False in are_resources:
        raise ValueError("All variables passed to broadcast_() should be of the same kind, resource or reference")
    handles, positions = [variable.handle for variable in variables], list(map(str, range(len(variables))))
    with tf.control_dependencies(
        [MPI_LIB.horovod_broadcast_inplace_resource(handles, variable_names=positions, **options)]
    ):
        return [variable.read_value() for variable in variables]


def alltoall(
    tensor: Any,
    splits: Any = None,
    name: str | None = None,
    ignore_name_scope: bool = False,
    process_set: ProcessSet = global_process_set,
) -> Any:
    """Sends `splits[i]` rows to rank i, or equally many to each, and returns the rows that came.

    With `splits`, it returns a pair: the rows, and how many came from each rank.
    """
    tensor = tf.convert_to_tensor(tensor)
    counts = tf.constant([], tf.int32) if splits is None else tf.convert_to_tensor(splits)
    if tensor.shape.rank == 0:
        raise ValueError("Alltoall does not support scalar inputs: it divides the first dimension.")
    if not counts.dtype.is_integer or counts.shape.rank not in (1, None):
        raise ValueError("alltoall expects splits to be a list of integers, one for each rank.")
    packed = wire.pack(tensor, reduced=False)
    rows, received = _run("alltoall", packed, name, ignore_name_scope, process_set, splits=tf.cast(counts, tf.int32))
    rows = wire.unpack(rows, tensor.dtype)
    return rows if splits is None else (rows, received)


def _reduction(run: Any, kind: str) -> Any:
    """__init__.py adds compression and sparse tensors to these."""

    def reduce(
        inputs: Any,
        name: str | None = None,
        op: int = Sum,
        prescale_factor: float = 1.0,
        postscale_factor: float = 1.0,
        ignore_name_scope: bool = False,
        process_set: ProcessSet = global_process_set,
        stays_float16: bool = False,
    ) -> Any:
        attributes = {"reduce_op": op, "prescale_factor": prescale_factor, "postscale_factor": postscale_factor}
        return run(kind, inputs, name, ignore_name_scope, process_set, stays_float16=stays_float16, **attributes)

    return reduce


def _single(kind: str, value: Any, *naming: Any, stays_float16: bool = False, **attributes: Any) -> Any:
    tensor = tf.convert_to_tensor(value)
    packed = _pack(kind, tensor, attributes, stays_float16)
    return _unpack(_run(kind, packed, *naming, as_given=tensor, **attributes), tensor.dtype, attributes)


def _grouped(
    kind: str, values: Iterable[Any], name: str | None, *naming: Any, stays_float16: bool = False, **attributes: Any
) -> list[Any]:
    tensors = [tf.convert_to_tensor(value) for value in values]
    packed = [_pack(kind, tensor, attributes, stays_float16) for tensor in tensors]
    results = wire.for_each_dtype(lambda *part: _run(f"grouped_{kind}", *part, *naming, **attributes), packed, name)
    return [_unpack(result, tensor.dtype, attributes) for result, tensor in zip(results, tensors, strict=True)]


_allreduce, _grouped_allreduce = _reduction(_single, "allreduce"), _reduction(_grouped, "allreduce")
_reducescatter, _grouped_reducescatter = _reduction(_single, "reducescatter"), _reduction(_grouped, "reducescatter")


def _pack(kind: str, tensor: Any, attributes: dict[str, Any], stays_float16: bool) -> Any:
    op = attributes.get("reduce_op")
    if tensor.dtype.is_floating and op in EXTREMES:
        return wire.mark_nans(tensor, EXTREMES[op] * math.copysign(1, attributes["prescale_factor"]))
    if tensor.dtype == tf.float16 and op == Average and not stays_float16:
        return tf.cast(tensor, tf.float32)  # the sum could overflow, and dividing first would lose small values
    if tensor.dtype.is_floating:
        return tensor
    if tensor.dtype.is_complex and op in (Min, Max, Product):
        raise ValueError("Complex tensors can be summed or averaged, but have no Min, Max or Product here.")
    if tensor.dtype.is_bool and op in (Sum, Average, Adasum):
        raise ValueError("Boolean tensors have Min (all) and Max (any). To count them, convert them to int.")
    if kind == "reducescatter" and tensor.shape.rank == 0:
        raise ValueError("Reducescatter does not support scalar inputs: it divides the first dimension.")
    if tensor.dtype == tf.int32 and op == Average:
        return tf.cast(tensor, tf.int64)  # the sum would wrap
    return wire.pack(tensor, reduced=op is not None)


def _unpack(result: Any, dtype: Any, attributes: dict[str, Any]) -> Any:
    is_marked = dtype.is_floating and attributes.get("reduce_op") in EXTREMES
    return wire.restore_nans(result) if is_marked else wire.unpack(result, dtype)


def _run(
    kind: str,
    inputs: Any,
    name: str | None,
    ignore_name_scope: bool,
    process_set: ProcessSet,
    *,
    as_given: Any = None,
    **rest: Any,
) -> Any:
    """A graph's operation is named after the tensor `as_given`, so that ranks with different types still meet."""
    operation = getattr(MPI_LIB, f"horovod_{kind}")
    rest |= {"ignore_name_scope": ignore_name_scope, "process_set_id": process_set.process_set_id}
    if tf.executing_eagerly():
        return in_order(lambda tensors: operation(tensors, name=name, **rest), inputs)
    label = "Horovod" + kind.title().replace("_", "")
    inputs, name = tracing.prepare(label, inputs, name, ignore_name_scope, process_set)
    if name is None:
        ends = [inputs[0], inputs[-1]] if isinstance(inputs, list) else [inputs if as_given is None else as_given]
        name = _normalize_name("_".join([label, *(tensor.name for tensor in ends)]))
    results = operation(inputs, name=name, **rest)
    tracing.always_run(tf.nest.flatten(results)[0].op)
    return results


def _as_rows(value: Any) -> Any:
    tensor = tf.convert_to_tensor(value)
    return tensor[None] if tensor.shape.rank == 0 else tensor


def _normalize_name(name: str) -> str:
    return re.sub("[^a-zA-Z0-9_]", "_", name)


def _check_has_gpu() -> bool:
    """Claims every visible GPU, so call it in a subprocess."""
    return bool(tf.test.is_gpu_available())
