"""Drafts a site file from what this machine shows."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from hvdkit.probe.nccl_plugin import library_path, plugin_in
from hvdkit.probe.toolchain import probe_gpus
from hvdkit.site.draft_mpis import draft_mpis
from hvdkit.site.fabrics import fabric_of_this_host
from hvdkit.site.model import FORMAT, Partition
from hvdkit.site.module_catalogue import ModuleCatalogue, version_numbers
from hvdkit.site.schedulers.entries import partition_entries
from hvdkit.site.schedulers.find import detect_scheduler, scheduler_named

_CUDA_MODULE = re.compile(r"(?i)(.*/)?cuda(toolkit|-toolkit|[\d.]*/toolkit)?/\d[^/]*")
_PLUGIN_MODULE = re.compile(r"(?i)(.*/)?(aws-)?(ofi-nccl|nccl-(ofi|net|plugin))[\w-]*(/[^/]+)?")
_PLUGIN_FOLDERS = ("amazon/ofi-nccl/lib*", "amazon/ofi-nccl/lib/*-linux-gnu", "aws-ofi-nccl/lib*")  # under /opt


def draft_site() -> tuple[dict[str, Any], list[str]]:
    """The file's content, and notes on what was found or left out."""
    import archspec.cpu

    notes: list[str] = []
    catalogue, gpus = ModuleCatalogue(), probe_gpus()
    scheduler, partitions = draft_scheduler(notes)
    mpis = draft_mpis(catalogue, notes)
    cuda: dict[str, Any] = {
        "modules": _cuda_modules(catalogue, mpis, notes),
        "arch": gpus.architectures,
        "driver": gpus.driver,
    }
    _add_nccl_plugin(cuda, catalogue, notes)
    here = fabric_of_this_host()
    if network := scheduler_named(scheduler).network() or (here.title if here else None):
        partitions = {name: each.model_copy(update={"network": network}) for name, each in partitions.items()}
        notes.append(f"Found {network}. Correct `network` in any partition that lacks it.")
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


def _add_nccl_plugin(cuda: dict[str, Any], catalogue: ModuleCatalogue, notes: list[str]) -> None:
    """A module is preferred, since it also brings the plug-in's libfabric."""
    in_opt = (folder for pattern in _PLUGIN_FOLDERS for folder in Path("/opt").glob(pattern))
    if offered := list(filter(_PLUGIN_MODULE.fullmatch, catalogue.names)):
        ways = catalogue.ways_to(offered[0])
        way = max(ways, key=lambda modules: len({*modules} & {*cuda["modules"]}))
        cuda["modules"] = list(dict.fromkeys([*cuda["modules"], *way]))
        notes.append(f"Chose {offered[0]} as NCCL's network plug-in.")
    elif library := plugin_in([*library_path(os.environ), *in_opt]):
        cuda["nccl_plugin"] = str(library)


def _cuda_modules(catalogue: ModuleCatalogue, mpis: dict[str, dict[str, Any]], notes: list[str]) -> list[str]:
    offered = list(filter(_CUDA_MODULE.fullmatch, catalogue.names))
    if not offered:
        return []
    usual = 13 if platform.machine() == "aarch64" else 12  # which most of the stacks in envs/ need there
    fitting = [name for name in offered if version_numbers(name)[0] == usual]
    chosen = (fitting or offered)[0]
    if not fitting:
        notes.append(f"{chosen} doesn't fit the stacks named *-cuda{usual}, which need CUDA {usual}.")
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
