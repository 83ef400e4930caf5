"""Drafts a site file from what this machine shows."""

import re
from typing import Any

from hvdkit.probe.toolchain import probe_gpus
from hvdkit.site.draft_mpis import draft_mpis
from hvdkit.site.model import FORMAT, Partition
from hvdkit.site.module_catalogue import ModuleCatalogue, version_numbers
from hvdkit.site.schedulers.entries import partition_entries
from hvdkit.site.schedulers.find import detect_scheduler

_CUDA_MODULE = re.compile(r"(?i)(.*/)?cuda(toolkit|-toolkit|[\d.]*/toolkit)?/\d[^/]*")
_CUDA_OF_THE_STACKS = 12  # the major release of the stacks in envs/


def draft_site() -> tuple[dict[str, Any], list[str]]:
    """The file's content, and notes on what was found or left out."""
    import archspec.cpu

    notes: list[str] = []
    catalogue, gpus = ModuleCatalogue(), probe_gpus()
    scheduler, partitions = draft_scheduler(notes)
    mpis = draft_mpis(catalogue, notes)
    cuda = {"modules": _cuda_modules(catalogue, mpis, notes), "arch": gpus.architectures, "driver": gpus.driver}
    content = {
        "format": FORMAT.version,
        "cpu": archspec.cpu.host().name,
        "scheduler": {"kind": scheduler},
        "cuda": {key: value for key, value in cuda.items() if value},
        "mpi": mpis,
        "partition": {name: found.model_dump(exclude_defaults=True) for name, found in partitions.items()},
    }
    return {key: value for key, value in content.items() if value}, notes


def draft_scheduler(notes: list[str]) -> tuple[str, dict[str, Partition]]:
    scheduler = detect_scheduler(notes)
    survey = scheduler.survey()
    partitions = partition_entries(survey)
    if not scheduler.is_local:
        notes += [f"Found {scheduler.title}", *survey.notes]
    if advice := scheduler.how_to_verify():
        notes += [advice, "Add `cores_per_node` and `gpus_per_node` under [partition.QUEUE] yourself."]
    return scheduler.name, partitions


def _cuda_modules(catalogue: ModuleCatalogue, mpis: dict[str, dict[str, Any]], notes: list[str]) -> list[str]:
    offered = list(filter(_CUDA_MODULE.fullmatch, catalogue.names))
    if not offered:
        return []
    fitting = [name for name in offered if version_numbers(name)[0] == _CUDA_OF_THE_STACKS]
    chosen = (fitting or offered)[0]
    if not fitting:
        notes.append(f"{chosen} doesn't fit hvdkit's own GPU stacks, which need CUDA {_CUDA_OF_THE_STACKS}.")
    if others := [name for name in offered if name != chosen]:
        notes.append(f"Chose {chosen}. A framework for another CUDA release needs one of: {', '.join(others)}")
    # In a hierarchy, the modules that lead to CUDA are left out where every MPI loads them in any case.
    of_each_mpi = [entry.get("modules", []) for entry in mpis.values()]
    ways = catalogue.ways_to(chosen)
    return (
        [chosen]
        if any(of_each_mpi and all(set(way[:-1]) <= set(each) for each in of_each_mpi) for way in ways)
        else ways[0]
    )
