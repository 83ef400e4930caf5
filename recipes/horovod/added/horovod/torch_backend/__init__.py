"""The back end `horovod` of torch.distributed.

CPU tensors go through shared memory on one host. Between hosts they take MPI, or sockets if the processes aren't MPI's
ranks. GPU tensors go to PyTorch's NCCL. Before any data moves, a collective's ranks make sure that they are in the same
one. After a mismatch, a time-out or the loss of a rank, the group raises on every rank from then on.

An entry point has `import torch` import this package, so the rest of Horovod waits until a group is made.
"""

from __future__ import annotations

import functools
from typing import Any

NAME = "horovod"


@functools.cache
def register() -> None:
    import torch.distributed as dist

    if dist.is_available():
        from horovod.torch_backend import alone, internals

        dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu"])
        internals.hide_until_used(NAME)
        internals.give_gpus_to_nccl(NAME)
        internals.rendezvous_without_variables(NAME, _find_ranks)
        alone.watch()


def transport(group: Any = None) -> str | None:
    """What the CPU tensors of a group, or of the default one, travel through: "shared memory", "MPI" or "sockets"."""
    import torch.distributed as dist
    from horovod.torch_backend import connect

    return connect.world.transports.get(tuple(dist.get_process_group_ranks(group or dist.group.WORLD)))


def _create(options: Any, _: object) -> Any:
    from horovod.torch_backend import connect

    ranks = options.global_ranks_in_group
    return connect.connect(
        options.store, options.group_rank, ranks or range(options.group_size), options.timeout, is_default=not ranks
    )


def _find_ranks(*arguments: Any) -> Any:
    from horovod.torch_backend import launcher

    return launcher.find_ranks(*arguments)
