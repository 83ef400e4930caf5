"""Every private name of PyTorch's that the back end's Python uses. A PyTorch that lacks one fails here, at import."""

from __future__ import annotations

import functools
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qs, urlparse

import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import Backend, BackendConfig, _get_default_store
from torch.distributed.rendezvous import _rendezvous_handlers
from torch.optim.optimizer import register_optimizer_step_post_hook

Rendezvous = tuple[dist.Store, int, int]  # with the rank and the number of ranks


def default_store() -> dist.Store:
    return _get_default_store()


def hide_until_used(name: str) -> None:
    """Up to PyTorch 2.13, any plug-in's presence leaves a group such as "cpu:gloo" without a default back end."""
    if hasattr(Backend, "_ensure_backend_registered"):
        return
    configure, plugin = BackendConfig.__init__, Backend._plugins.pop(name.upper())

    @functools.wraps(configure)
    def with_plugin(self: BackendConfig, backend: str) -> None:
        if name in str(backend).lower():
            Backend._plugins[name.upper()] = plugin
        configure(self, backend)

    BackendConfig.__init__ = with_plugin


def give_gpus_to_nccl(name: str) -> None:
    """PyTorch gives all of a back end's devices to one object, unless the name is spelt out for each."""
    configure = BackendConfig.__init__

    @functools.wraps(configure)
    def with_nccl(self: BackendConfig, backend: str) -> None:
        has_nccl = backend == name and dist.is_nccl_available() and torch.cuda.is_available()
        configure(self, f"cpu:{name},cuda:nccl" if has_nccl else backend)

    BackendConfig.__init__ = with_nccl


def rendezvous_without_variables(name: str, find_ranks: Callable[[int, int, timedelta], Rendezvous]) -> None:
    """PyTorch wants an address before it looks at the back end, and doesn't tell the rendezvous which that is."""
    from_variables = _rendezvous_handlers["env"]

    def rendezvous(url: str, **options: Any) -> Iterator[Rendezvous]:
        given = {key: int(values[0]) for key, values in parse_qs(urlparse(url).query).items() if values[0].isdigit()}
        needed = ["MASTER_ADDR", "MASTER_PORT", *(each.upper() for each in ("rank", "world_size") if each not in given)]
        if all(map(os.environ.get, needed)) or name not in _backend_being_initialized():
            yield from from_variables(url, **options)
        else:
            timeout = options.get("timeout", dist.default_pg_timeout)
            rank, size = (given.get(each, int(os.environ.get(each.upper()) or -1)) for each in ("rank", "world_size"))
            yield find_ranks(rank, size, timeout)

    _rendezvous_handlers["env"] = rendezvous


def _backend_being_initialized() -> str:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "init_process_group" and frame.f_globals["__name__"] == BackendConfig.__module__:
            return str(frame.f_locals["backend"])
    return ""


def before_rendezvous(instead: Callable[[], Rendezvous | None]) -> None:
    usual = _rendezvous_handlers["env"]
    _rendezvous_handlers["env"] = lambda url, **options: (
        iter([found]) if (found := instead()) else usual(url, **options)
    )


def after_first_step(look: Callable[[], None]) -> None:
    has_looked = False

    def after_step(*_: object) -> None:
        nonlocal has_looked
        if has_looked or torch.compiler.is_compiling():
            return
        has_looked = True
        if next(reversed(handle.hooks_dict_ref())) == handle.id:  # only the last hook can go while they are called
            handle.remove()
        look()

    handle = register_optimizer_step_post_hook(after_step)


def ranks_of_lightning() -> int | None:
    """As many as the strategy has that is taking a step, if it is Lightning's or Fabric's."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == "optimizer_step" and re.search(r"lightning.*\.strategies\.", module):
            return getattr(frame.f_locals["self"], "world_size", None)
    return None
