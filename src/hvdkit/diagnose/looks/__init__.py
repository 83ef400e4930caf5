"""For a message with several causes, a look at the facts says what it saw and, where that settles it, the one cure.

A row of the table names its look. Each returns None where it has nothing to look at, and the row's advice then stands.
"""

from collections.abc import Callable

from hvdkit.diagnose.facts import Facts
from hvdkit.diagnose.finding import Finding
from hvdkit.diagnose.looks import at_build, at_launch, at_request

LOOKS: dict[str, Callable[[Finding, Facts], Finding | None]] = {
    "launcher": at_launch.launcher,
    "daemons": at_launch.daemons,
    "interface": at_launch.interface,
    "nccl": at_launch.nccl,
    "request": at_request.sizes,
    "slots": at_request.slots,
    "gpus": at_request.gpus,
    "node": at_request.node,
    "python": at_build.python,
    "mpi": at_build.mpi,
    "build": at_build.features,
    "buffers": at_build.gpu_buffers,
}
