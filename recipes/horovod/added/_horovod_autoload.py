"""What `import torch` runs, through an entry point.

It stands outside the package because PyTorch must stay importable where `horovod` is something else, such as the user's
own horovod.py, or where the back end doesn't fit this PyTorch. `import horovod.torch` then tells what is wrong.
"""

import contextlib
import os
from importlib.util import find_spec


def autoload() -> None:
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        package = find_spec("horovod")
        if package and os.path.isdir(os.path.join(os.path.dirname(package.origin or ""), "torch_backend")):
            from horovod import torch_backend
            from horovod.common.status import of_torch

            of_torch.watch()
            torch_backend.register()
