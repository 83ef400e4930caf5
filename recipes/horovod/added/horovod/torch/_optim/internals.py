"""Every private name of PyTorch's that the optimizer calls. A PyTorch that lacks one fails here, before any step."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, partial

import torch

NO_TASK = -1
current_task = torch._C._current_graph_task_id  # a number for each backward pass, nested ones included
not_compiled = torch._disable_dynamo
flatten = torch._C._nn.flatten_dense_tensors
unflatten = torch._C._nn.unflatten_dense_tensors
copy_all = torch._foreach_copy_
version_of = operator.attrgetter(torch.Tensor._version.__name__)  # counts the changes in place
sparse_indices = torch.Tensor._indices
sparse_values = torch.Tensor._values
current_stream = torch._C._cuda_getCurrentRawStream if torch.backends.cuda.is_built() else int
_current_node = torch._C._current_autograd_node
_queue_callback = torch.autograd.Variable._execution_engine.queue_callback


@cache
def never_traced(function: Callable[..., None]) -> Callable[..., None]:
    """Unlike not_compiled, this costs nothing in a call, and doesn't cover the functions that it calls."""
    from torch._dynamo.eval_frame import skip_code  # takes a second, which an optimizer has spent already

    skip_code(function.__code__)
    return function


def call_after_backward(function: Callable[[], None]) -> None:
    _queue_callback(partial(_task_ended, function))


@not_compiled
def _task_ended(function: Callable[[], None]) -> None:
    # Reentrant checkpointing runs a backward pass inside a node of the user's. Only the outermost one counts, and
    # PyTorch can't queue a callback on that from here: a node that it has yet to run does so.
    enclosing = _current_node()
    following = [node for node, _ in enclosing.next_functions if node is not None] if enclosing is not None else []
    if not following:
        function()
        return

    def hand_over(_: object) -> None:
        handle.remove()
        call_after_backward(function)

    handle = following[0].register_prehook(hand_over)
