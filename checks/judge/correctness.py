"""Claims about which libraries loaded, which ranks joined, and whether the results are correct."""

import math
import os
import re
from collections import defaultdict

from ..programs.evidence import shortened
from .claims import Broken, Failed, Skipped, counted, short_list
from .launch import Launch, Report, rank_and_host

_FRAMEWORK_TITLES = {"tensorflow": "TensorFlow", "pytorch": "PyTorch"}


def _ranks_that_loaded(launch: Launch) -> list[Report]:
    """The ranks that loaded the extension, whatever became of them afterwards."""
    loaded = [report for report in launch.reports if "extension" in report]
    if not launch.reports:
        raise Skipped("no rank started")
    if not loaded or any("error" in report and "extension" not in report for report in launch.reports):
        raise Broken(launch.failure_reason())
    return loaded


def extension(launch: Launch, features: list[str] | None, folder: str | None) -> str:
    for report in _ranks_that_loaded(launch):
        found = report["extension"]
        if folder and not os.path.realpath(found["path"]).startswith(os.path.realpath(folder) + os.sep):
            raise Failed(
                f"{rank_and_host(report)} loaded {found['path']}, which is not this module's Horovod in {folder}"
            )
        if features is not None and set(found["features"]) != set(features):
            raise Failed(
                f"the extension was built with {short_list(found['features'], 9)}, not with {short_list(features, 9)}"
            )
    framework = f"{_FRAMEWORK_TITLES[launch.options['framework']]} {found['framework']}"
    return f"the extension loads in {framework}, and was built with {short_list(found['features'], 9)}"


def _mpi_name(version_text: str) -> str:
    """The text of MPI_Get_library_version, up to the end of its first version number."""
    name = re.match(r".*?\d\.\d[\w.]*", version_text)
    return shortened(name[0] if name else version_text, 60)


def mpi_library(launch: Launch, library: str | None, version: str | None) -> str:
    loaded = _ranks_that_loaded(launch)
    first = loaded[0]["mpi"]
    if not first["text"] and not library:
        raise Skipped("this Horovod was built without MPI")
    for report in loaded:
        found = report["mpi"]
        title = f"{_mpi_name(found['text'])} from {short_list(found['libraries'])}"
        # Folders are compared, not files: some MPIs install copies of their library where others install links.
        folders = {os.path.dirname(path) for path in found["libraries"]}
        wrong_file = library and folders != {os.path.dirname(os.path.realpath(library))}
        if wrong_file or (version and version not in found["text"]):
            planned = " from ".join(filter(None, (version, library)))
            if library and not (wrong_file and os.path.exists(library)):
                raise Failed(
                    f"the site's MPI has been replaced since Horovod was built against {planned}: "
                    f"{rank_and_host(report)} loaded {title}. Rebuild the module, as with `hvdkit install --like`"
                )
            raise Failed(
                f"{rank_and_host(report)} loaded another MPI, {title}, in place of {planned}; "
                "look at LD_LIBRARY_PATH, LD_PRELOAD and the loaded modules"
            )
        if found != first:
            raise Failed(
                f"the ranks load different MPIs: {rank_and_host(report)} has {title}, unlike {rank_and_host(loaded[0])}"
            )
    return title


def ranks(launch: Launch) -> str:
    reports = launch.reports_with("rank")
    if [report["rank"] for report in reports] != list(range(launch.ranks)):
        raise Failed(f"the ranks aren't numbered 0 to {launch.ranks - 1}: several jobs of that size ran side by side")
    return f"{counted(launch.ranks, 'rank')} on {counted(launch.nodes, 'host')} ({short_list(launch.hosts)})"


def too_few_cores(launch: Launch) -> str | None:
    """A description of the fault, if the ranks on some host may use at most half of the cores that they should have."""
    expected = launch.options["cores_per_rank"]
    cores, ranks_on = defaultdict(set), defaultdict(list)
    for report in launch.reports_with("cores"):
        cores[report["host"]].update(report["cores"])
        ranks_on[report["host"]].append(report)
    starved = [host for host in cores if expected and len(cores[host]) <= expected * len(ranks_on[host]) / 2]
    if not starved:
        return None
    host = starved[0]
    return (
        f"ranks are confined to too few cores on {short_list(starved)}: {counted(len(cores[host]), 'core')} for "
        f"{counted(len(ranks_on[host]), 'rank')}, where each should have {expected}; check the launcher's CPU binding"
    )


def binding(launch: Launch) -> str:
    if fault := too_few_cores(launch):
        raise Failed(fault)
    found = f"each rank may use at least {counted(min(len(report['cores']) for report in launch.reports), 'core')}"
    if not launch.options["cores_per_rank"]:
        raise Skipped(f"the site doesn't say how many cores a rank should have ({found})")
    return found


def collectives(launch: Launch) -> str:
    for report in launch.reports_with("collectives"):
        if wrong := [f"{name} gave {seen['wrong']}" for name, seen in report["collectives"].items() if seen["wrong"]]:
            raise Failed(f"{rank_and_host(report)}: {'; '.join(wrong)}")
    tried = launch.reports[0]["collectives"]  # rank 0 is the one that also averages alone
    names = [name for name in tried if not name.endswith(" in bfloat16")]
    in_bfloat16 = ", in bfloat16 too" if len(names) < len(tried) else ""
    return f"{', '.join(names)} give the right values{in_bfloat16}"


def training(launch: Launch) -> str:
    reports = launch.reports_with("training")
    first, last = (sum(report["training"]["losses"][at] for report in reports) / len(reports) for at in (0, -1))
    if not last < first * 0.9:  # written this way so that a NaN loss fails too
        raise Failed(f"the loss didn't fall: it went from {first:.3g} to {last:.3g}")
    for report in reports:
        pairs = list(zip(report["training"]["weights"], reports[0]["training"]["weights"], strict=True))
        # Nodes with different CPUs may round the same update differently.
        if not all(math.isclose(mine, theirs, abs_tol=1e-6) for mine, theirs in pairs):
            gap = max(abs(mine - theirs) for mine, theirs in pairs)
            raise Failed(
                f"the replicas drifted apart: the weights of {rank_and_host(report)} differ from rank 0's by {gap:.2g}"
            )
    return f"the same weights on all ranks; the loss fell from {first:.3g} to {last:.3g}"


def ddp(launch: Launch) -> str:
    reports = launch.reports_with("ddp")
    if not all(report["ddp"] for report in reports):
        raise Skipped("this Horovod has no back end for torch.distributed")
    for report in reports:
        seen, who = report["ddp"], rank_and_host(report)
        if seen["size"] != launch.ranks:
            raise Failed(f"the process group of {who} has {counted(seen['size'], 'rank')}, not {launch.ranks}")
        if not seen["gap"] < 1e-9:
            raise Failed(
                f"the weights of {who} differ by {seen['gap']:.2g} from those of one process with all the data"
            )
        if not seen["transport"]:
            raise Failed(f"the GPU tensors of {who} don't go through NCCL")
    return f"DistributedDataParallel ends with one process's weights, through {seen['transport']}"


def clean_exit(launch: Launch) -> str:
    launch.completed()
    return "all ranks finished, and the launcher exited with 0"
