"""XLA can compile Horovod's allreduce only in a GPU build, and only on request. xla_pieces.py compiles around it."""

import contextvars
import os
from typing import Any

import tensorflow as tf

UNCOMPILED = "_horovod_uncompiled"  # the attribute of operations that stay with the collectives
CUTTING = contextvars.ContextVar("cutting", default=False)


def requested() -> bool:
    return os.environ.get("HOROVOD_ENABLE_XLA_OPS", "0") not in ("", "0")


def cutting() -> bool:
    """Whether XLA will compile the step that is being traced, but not its collectives."""
    return CUTTING.get()


def compiling() -> bool:
    """Whether XLA would have to compile a collective that is made now."""
    return not (tf.executing_eagerly() or cutting()) and tf.__internal__.get_enclosing_xla_context() is not None


def refuse_if_compiling(process_set: Any) -> None:
    """Say what to do while the step is being traced, before XLA reports an unsupported operation."""
    if compiling() and not requested() and process_set.size() > 1:
        raise RuntimeError(
            "Horovod can't reduce gradients inside a function that XLA compiles. Pass jit_compile=False, or use "
            "horovod.tensorflow.xla_function in place of tf.function: it compiles all but the collectives."
        )
