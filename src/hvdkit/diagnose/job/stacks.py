"""Reads a Python stack as its author would: by their own line first. Stacks have the innermost frame first."""

import re
from collections.abc import Sequence
from pathlib import PurePath

Frame = tuple[str, int, str]  # file, line, function

_LIBRARY = re.compile(r"/(site|dist)-packages/|/lib(64)?/python[\d.]+t?/|^<(?!string>|stdin>)|__autograph_generated")
_FRAMEWORK = re.compile(r"-packages/(horovod|torch|tensorflow|tf_keras|keras)/|/python[\d.]+t?/(?!.*-packages/)|^<")
_HOROVOD = re.compile(
    r"/horovod/(common|torch|torch_backend|tensorflow|keras|_keras)/|/torch/distributed/distributed_c10d"
)
_DATA_LOADER = re.compile(r"/torch/utils/data/|/tensorflow/python/data/|/data_adapters?(/|\.py)|/petastorm/")
_FRAMES_SHOWN = 6


def own_frame(stack: Sequence[Frame]) -> Frame | None:
    """The innermost frame of the user's code, which may itself be an installed package."""
    # TensorFlow's wrappers of Horovod's operations are in "<string>", as the code of `python -c` is.
    frames = [frame for frame in stack if not _HOROVOD.search(frame[0]) and not frame[2].startswith("horovod_")]
    for foreign in (_LIBRARY, _FRAMEWORK):
        if own := next((frame for frame in frames if not foreign.search(frame[0])), None):
            return own
    return stack[0] if stack else None


def place_of(stack: Sequence[Frame]) -> str:
    """Such as train.py:6; nothing for an empty stack."""
    frame = own_frame(stack)
    return f"{PurePath(frame[0]).name}:{frame[1]}" if frame else ""


def outermost_horovod_call(stack: Sequence[Frame]) -> str | None:
    """The function that the script called, if it is inside Horovod or torch.distributed, not in code they call."""
    own = own_frame(stack)
    inside = stack[: stack.index(own)] if own else []
    return next((function for file, _, function in reversed(inside) if _HOROVOD.search(file)), None)


def in_tensorflow_graph(stack: Sequence[Frame]) -> bool:
    return bool(stack) and bool(re.search(r"/tensorflow/python/(eager/execute|client/session)\.py", stack[0][0]))


def in_data_loader(stack: Sequence[Frame]) -> bool:
    return any(_DATA_LOADER.search(file) for file, _, _ in stack)


def as_lines(stack: Sequence[Frame]) -> list[str]:
    """A deep stack keeps its innermost frames and the user's own."""
    own = own_frame(stack)
    start = stack.index(own) if own else 0
    inner = min(start, _FRAMES_SHOWN // 2)
    lines = []
    for depth, (file, line, function) in enumerate(stack):
        if depth < inner or start <= depth < start + _FRAMES_SHOWN - inner:
            lines.append(f"{file.rpartition('-packages/')[2]}:{line} in {function}")
        elif lines[-1] != "...":
            lines.append("...")
    return lines
