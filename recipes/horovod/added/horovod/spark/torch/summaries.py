"""TorchEstimator's TensorBoard logs."""

import importlib.util
import sys
from types import ModuleType
from typing import Any


def summary_writer(folder: str) -> Any:
    """None where TensorBoard isn't installed."""
    if importlib.util.find_spec("tensorboard") is None:
        return None
    if "tensorflow" not in sys.modules:
        # TensorBoard's own switch. It would import TensorFlow, which can crash a process that has horovod.torch.
        sys.modules.setdefault("tensorboard.compat.notf", ModuleType("notf"))
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(folder)
