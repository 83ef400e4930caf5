"""Claims about what loaded, who joined, and whether the sums are right."""

import math
import os
from collections import defaultdict

from .claims import Broken, Failed, Skipped, counted, some
from .launch import Launch, Report, who


def _loaded(launch: Launch) -> list[Report]:
    """The ranks that loaded the extension, whatever became of them afterwards."""
    loaded = [report for report in launch.reports if "extension" in report]
    if not launch.reports:
        raise Skipped("no rank started")
    if not loaded or any("error" in report and "extension" not in report for report in launch.reports):
        raise Broken(launch.trouble())
    return loaded


def extension(launch: Launch, features: list[str] | None, folder: str | None) -> str:
    for report in _loaded(launch):
        found = report["extension"]
        if folder and not os.path.realpath(found["path"]).startswith(os.path.realpath(folder) + os.sep):
            raise Failed(f"{who(report)} loaded {found['path']}, which is not this module's Horovod in {folder}")
        if features is not None and set(found["features"]) != set(features):
            raise Failed(f"the extension was built with {some(found['features'], 9)}, not with {some(features, 9)}")
    return f"loads in release {found['framework']}; built with {some(found['features'], 9)}"


def mpi_library(launch: Launch, library: str | None, version: str | None) -> str:
    loaded = _loaded(launch)
    first = loaded[0]["mpi"]
    if not first["text"] and not library:
        raise Skipped("this Horovod was built without MPI")
    for report in loaded:
        found = report["mpi"]
        title = f"{found['text']:.40}… from {some(found['libraries'])}"
        # By folder, since some MPIs install copies of the library where others install links.
        folders = {os.path.dirname(path) for path in found["libraries"]}
        wrong_file = library and folders != {os.path.dirname(os.path.realpath(library))}
        if wrong_file or (version and version not in found["text"]):
            planned = " from ".join(filter(None, (version, library)))
            raise Failed(
                f"{who(report)} loaded another MPI, {title}, in place of {planned}; "
                "look at LD_LIBRARY_PATH, LD_PRELOAD and the loaded modules"
            )
        if found != first:
            raise Failed(f"the ranks load different MPIs: {who(report)} has {title}, unlike {who(loaded[0])}")
    return title


def ranks(launch: Launch) -> str:
    reports = launch.having("rank")
    if [report["rank"] for report in reports] != list(range(launch.ranks)):
        raise Failed(f"the ranks aren't numbered 0 to {launch.ranks - 1}: several jobs of that size ran side by side")
    return f"{counted(launch.ranks, 'rank')} on {counted(launch.nodes, 'host')} ({some(launch.hosts)})"


def confined(launch: Launch) -> str | None:
    """Says so if the ranks of some host have half of the cores that they are due, or fewer."""
    due = launch.options["cores_per_rank"]
    cores, sharing = defaultdict(set), defaultdict(list)
    for report in launch.having("cores"):
        cores[report["host"]].update(report["cores"])
        sharing[report["host"]].append(report)
    starved = [host for host in cores if due and len(cores[host]) <= due * len(sharing[host]) / 2]
    if not starved:
        return None
    host = starved[0]
    return (
        f"ranks are confined to too few cores on {some(starved)}: {counted(len(cores[host]), 'core')} for "
        f"{counted(len(sharing[host]), 'rank')}, where each is due {due}; look at the launcher's binding"
    )


def binding(launch: Launch) -> str:
    if fault := confined(launch):
        raise Failed(fault)
    found = f"each rank may use at least {counted(min(len(report['cores']) for report in launch.reports), 'core')}"
    if not launch.options["cores_per_rank"]:
        raise Skipped(f"the site doesn't say how many cores a rank is due ({found})")
    return found


def collectives(launch: Launch) -> str:
    for report in launch.having("collectives"):
        if wrong := [f"{name} gave {seen['wrong']}" for name, seen in report["collectives"].items() if seen["wrong"]]:
            raise Failed(f"{who(report)}: {'; '.join(wrong)}")
    return f"{', '.join(report['collectives'])} give the right values"


def training(launch: Launch) -> str:
    reports = launch.having("training")
    first, last = (sum(report["training"]["losses"][at] for report in reports) / len(reports) for at in (0, -1))
    if not last < first * 0.9:  # also where it isn't a number
        raise Failed(f"the loss didn't fall: it went from {first:.3g} to {last:.3g}")
    for report in reports:
        pairs = list(zip(report["training"]["weights"], reports[0]["training"]["weights"], strict=True))
        # Nodes with different CPUs may round the same update differently.
        if not all(math.isclose(mine, theirs, abs_tol=1e-6) for mine, theirs in pairs):
            gap = max(abs(mine - theirs) for mine, theirs in pairs)
            raise Failed(f"the replicas drifted apart: the weights of {who(report)} differ from rank 0's by {gap:.2g}")
    return f"the same weights on all ranks; the loss fell from {first:.3g} to {last:.3g}"


def clean_exit(launch: Launch) -> str:
    launch.completed()
    return "all ranks finished, and the launcher exited with 0"
