"""Every private name of PyTorch's that the optimizer calls from Python. A PyTorch that lacks one fails here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch

NO_TASK = -1
current_task = torch._C._current_graph_task_id  # a number for each backward pass, nested ones included
not_compiled = torch._disable_dynamo
norms_of = torch._foreach_norm
sparse_indices = torch.Tensor._indices
sparse_values = torch.Tensor._values
_current_node = torch._C._current_autograd_node
_queue_callback = torch.autograd.Variable._execution_engine.queue_callback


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
