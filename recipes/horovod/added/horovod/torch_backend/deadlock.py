"""Ends a job whose ranks all wait in calls that can't meet, such as those of different groups.

A rank whose threads have long been blocked says so in PyTorch's store, and the first rank judges.
"""

from __future__ import annotations

import contextlib
import functools
import json
import secrets
import threading
from collections import defaultdict

import torch.distributed as dist
from horovod.common import deadlock, status
from horovod.torch._collectives.library import basics, mpi_lib
from horovod.torch_backend import internals

# In looks of half a second. The patience is for a message that a slow network still holds.
PATIENCE, LOOKS_PER_REPORT = 60, 4
_WAITS_NAMED, _PLACES_NAMED = 3, 8


@functools.cache
def watch(pid: int) -> None:
    if deadlock.is_wanted():
        threading.Thread(target=_keep_looking, name="horovod-groups", daemon=True).start()


def _keep_looking() -> None:
    looks, token = 0, ""
    earlier: list[bytes] = []
    for progress in deadlock.standstills(basics.MPI_LIB_CTYPES, _progress, mpi_lib.backend.thread_waits):
        looks = 0 if progress == -1 else looks + 1
        if looks == 1:
            token, earlier = secrets.token_hex(8), []
        if looks >= PATIENCE and looks % LOOKS_PER_REPORT == 0:
            with contextlib.suppress(RuntimeError, ValueError):  # the store or the default group has gone
                earlier = _report(token, looks, earlier)


def _progress() -> int:
    """-1 unless there are calls, and none of them has started."""
    activity = status.core_of_process().own_activity()
    calls = activity["unfinished"]
    return 2 * activity["finished"] + len(calls) if calls and not any(each["started"] for each in calls) else -1


def _report(token: str, looks: int, earlier: list[bytes]) -> list[bytes]:
    """Returns the ranks' reports, where this rank has read them."""
    store = dist.PrefixStore("horovod/deadlock", internals.default_store())
    calls = status.core_of_process().own_activity()["unfinished"][:_WAITS_NAMED]
    waits = ", ".join(f"{each['kind']} {each['name']}" for each in calls)
    store.set(str(dist.get_rank()), json.dumps([token, waits, looks]))
    keys = list(map(str, range(dist.get_world_size())))
    reports = store.multi_get(keys) if dist.get_rank() == 0 and store.check(keys) else []
    # A report stays behind when its rank goes on, so only one that has been renewed counts.
    if earlier and reports and all(old != new for old, new in zip(earlier, reports, strict=True)):
        tokens, waits_by_rank, _ = zip(*map(json.loads, reports), strict=True)
        if len(set(waits_by_rank)) > 1:  # or else they wait for the network
            store.multi_set(tokens, [_explained(waits_by_rank)] * len(tokens))
    if store.check([token]):
        mpi_lib.backend.give_up(store.get(token).decode())
    return reports


def _explained(waits_by_rank: tuple[str, ...]) -> str:
    ranks_by_waits = defaultdict(list)
    for rank, waits in enumerate(waits_by_rank):
        ranks_by_waits[waits].append(rank)
    places = [
        f"rank {first} {f'and {len(others)} more wait' if others else 'waits'} in {waits}"
        for waits, (first, *others) in ranks_by_waits.items()
    ]
    return (
        f"Horovod's ranks are deadlocked: {'; '.join(places[:_PLACES_NAMED])}. The ranks of a group of "
        "torch.distributed must make its calls in the same order, also among those of their other groups."
    )
