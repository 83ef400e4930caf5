"""From a scheduler's queues to the site file's `[partition.NAME]` entries."""

import re
from collections import defaultdict

from hvdkit.site.model import Partition
from hvdkit.site.schedulers.survey import NodeKind, Queue, Survey
from hvdkit.site.values import NO_REQUEST, memory_size


def partition_entries(survey: Survey, wanted: str | None = None) -> dict[str, Partition]:
    """The default queue's first. Closed queues are left out, unless `wanted`; the survey's notes say which."""
    entries: dict[str, Partition] = {}
    all_closed = all(queue.closed for queue in survey.queues)
    for queue in sorted(survey.queues, key=lambda queue: not queue.is_default):
        # Some sites restrict every partition to their own accounts, the default one too.
        needed = queue.name == wanted or (bool(queue.kinds) and (queue.is_default or all_closed))
        if queue.closed and not needed:
            survey.notes.append(f"Left out {queue.name}: {queue.closed}.")
            continue
        if queue.closed:
            survey.notes.append(f"Check that you can use {queue.name}: {queue.closed}.")
        taken = {*entries, *(other.name for other in survey.queues)}
        entries |= _entries_of(queue, taken, survey.notes)
    return entries


def _entries_of(queue: Queue, taken: set[str], notes: list[str]) -> dict[str, Partition]:
    """One for each set of GPUs that its nodes have, because a job's GPU request chooses among those."""
    groups = defaultdict(list)
    for kind in sorted(queue.kinds, key=lambda kind: (kind.gpus, kind.gpu_models)):
        groups[kind.gpus, kind.gpu_models].append(kind)
    several_models = len({models for gpus, models in groups if gpus}) > 1
    entries: dict[str, Partition] = {}
    for (gpus, models), kinds in groups.items():
        name = "-".join([queue.name, *(models or [f"{gpus}gpu"])]) if entries else queue.name
        while entries and name in {*taken, *entries}:
            name += f"-{gpus}gpu"
        has_slices = any(kind.has_mig_slices for kind in queue.kinds)
        # A request for any GPU could be met with a MIG slice, or on the other kind of node.
        by_model = len(models) == 1 and (has_slices or several_models)
        entries[name] = _smallest(kinds).model_copy(
            update={
                "queue": None if name == queue.name else queue.name,
                "gpu_request": [f"--gres=gpu:{models[0]}:{{gpus}}"] if by_model else None,
            }
        )
        notes += _notes_on(name, kinds)
    if len(entries) > 1:
        notes.append(f"{queue.name} has nodes with different GPUs, so each kind has an entry: {', '.join(entries)}.")
    elif queue.kinds and not queue.kinds[0].gpus and not queue.kinds[0].has_mig_slices and _named_for_gpus(queue):
        notes.append(
            f"The scheduler lists no GPUs in {queue.name}. If its nodes have some, set `gpus_per_node`, "
            f'and `gpu_request = "{NO_REQUEST}"` so that jobs don\'t ask for them.'
        )
    return entries or {queue.name: Partition()}


def _smallest(kinds: list[NodeKind]) -> Partition:
    """What fits on each of these nodes."""
    memory = min((kind.memory_mib for kind in kinds if kind.memory_mib is not None), default=None)
    return Partition(
        cores_per_node=min((kind.cores for kind in kinds if kind.cores), default=None),
        threads_per_core=max(kind.threads_per_core for kind in kinds),
        memory_per_node=None if memory is None else memory_size(memory),
        gpus_per_node=kinds[0].gpus,
    )


def _notes_on(name: str, kinds: list[NodeKind]) -> list[str]:
    notes = []
    cores = sorted({kind.cores for kind in kinds if kind.cores})
    if len(cores) > 1:
        notes.append(f"The nodes of {name} have {cores[0]} to {cores[-1]} cores; its entry has the smallest number.")
    if any(kind.has_mig_slices for kind in kinds):
        notes.append(f"The MIG slices of {name} aren't counted as GPUs, because NCCL can't join them.")
    if len(kinds[0].gpu_models) > 1:
        models = " and ".join(kinds[0].gpu_models)
        notes.append(f"Each node of {name} mixes {models} GPUs; training runs at the pace of the slower ones.")
    return notes


def _named_for_gpus(queue: Queue) -> bool:
    return re.search(r"(?i)gpu|rtx|[vahb][12]00", queue.name) is not None
