"""The facts about the installation that `doctor` prints before its findings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hvdkit.diagnose.doctor.gpu import describe_gpu_code
from hvdkit.diagnose.doctor.installed import InstalledHorovod
from hvdkit.diagnose.doctor.nccl import plugin_of
from hvdkit.probe.extension import Rank


@dataclass(frozen=True)
class ExtensionSummary:
    title: str
    path: Path
    built_for: str | None
    installed: str | None
    features: list[str]
    mpi: str | None
    gpu: str | None
    nccl_plugin: Path | None  # that NCCL would load
    libraries: list[Path]  # every shared library in a process that has loaded the extension
    ranks: list[dict[str, Any]]


@dataclass(frozen=True)
class Summary:
    python: str
    horovod: str
    extensions: dict[str, ExtensionSummary]
    launcher: str | None
    shell: str | None  # what doctor assumed, if the environment isn't active


def summarise(horovod: InstalledHorovod, ranks: dict[str, list[Rank]]) -> Summary:
    python = horovod.python
    distribution = python.distributions.get("horovod")
    extensions = {
        extension.framework.name: ExtensionSummary(
            title=extension.framework.title,
            path=extension.path,
            built_for=horovod.built_for.get(extension.framework.name),
            installed=extension.framework.version_in(python),
            features=extension.features,
            mpi=str(mpi) if (mpi := horovod.mpi_of(extension)) else None,
            gpu=describe_gpu_code(extension),
            nccl_plugin=found.library if (found := plugin_of(horovod, extension)) and not found.problem else None,
            libraries=[path.resolve() for path in extension.trace.loaded],
            ranks=[rank.model_dump() for rank in ranks.get(extension.framework.name, [])],
        )
        for extension in horovod.extensions
    }
    return Summary(
        python=f"{python.version} at {python.path}",
        horovod=f"{distribution.version if distribution else 'unversioned'} at {horovod.package_folder}",
        extensions=extensions,
        launcher=str(horovod.launcher) if horovod.launcher else None,
        shell=horovod.shell.remark or None,
    )
