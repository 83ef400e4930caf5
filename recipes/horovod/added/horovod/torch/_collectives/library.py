"""The compiled extension, and the operations that it has under way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from horovod.common.basics import HorovodBasics
from horovod.common.exceptions import HorovodInternalError
from horovod.common.util import check_installed_version

try:
    from horovod.torch import mpi_lib_v2
except Exception as error:  # usually a symbol that another version of PyTorch lacks
    check_installed_version("pytorch", torch.__version__, error)
    raise
check_installed_version("pytorch", torch.__version__)

mpi_lib = mpi_lib_v2
basics = HorovodBasics(mpi_lib.__file__, "mpi_lib_v2")

# For each handle: what gives its result, and the arguments, which must outlive the operation.
unfinished: dict[int, tuple[Callable[[], Any], tuple[Any, ...]]] = {}


def submit(function: Callable[..., int], arguments: tuple[Any, ...], result: Callable[[], Any]) -> int:
    try:
        handle = function(*arguments)
    except RuntimeError as error:
        raise HorovodInternalError(error) from error
    unfinished[handle] = result, arguments
    return handle


def then(handle: int, convert: Callable[[Any], Any]) -> int:
    """Makes the handle's result pass through `convert`."""
    result, arguments = unfinished[handle]
    unfinished[handle] = lambda: convert(result()), arguments
    return handle


def poll(handle: int) -> bool:
    """Whether an asynchronous operation has finished, so that `synchronize()` won't block."""
    return bool(mpi_lib.horovod_torch_poll(handle))


def synchronize(handle: int) -> Any:
    """Waits for an asynchronous operation, and returns its tensor or tensors. Only now is an in-place one written."""
    if handle not in unfinished:
        return None
    try:
        mpi_lib.horovod_torch_wait_and_clear(handle)
    except RuntimeError as error:
        unfinished.pop(handle, None)
        raise HorovodInternalError(error) from error
    result, _ = unfinished.pop(handle)
    return result()
