"""What `doctor` saw, faults aside."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hvdkit.diagnose.doctor.gpu import describe_gpu_code
from hvdkit.diagnose.doctor.subject import Subject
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
    libraries: list[Path]  # all that a process holds once it has loaded the extension
    ranks: list[dict[str, Any]]


@dataclass(frozen=True)
class Summary:
    python: str
    horovod: str
    extensions: dict[str, ExtensionSummary]
    launcher: str | None
    shell: str | None  # what was assumed, where the environment isn't active


def summarise(subject: Subject, ranks: dict[str, list[Rank]]) -> Summary:
    python = subject.python
    distribution = python.distributions.get("horovod")
    extensions = {
        extension.framework.name: ExtensionSummary(
            title=extension.framework.title,
            path=extension.path,
            built_for=subject.built_for.get(extension.framework.name),
            installed=extension.framework.version_in(python),
            features=extension.features,
            mpi=str(mpi) if (mpi := subject.mpi_of(extension)) else None,
            gpu=describe_gpu_code(extension),
            libraries=[path.resolve() for path in extension.trace.loaded],
            ranks=[rank.model_dump() for rank in ranks.get(extension.framework.name, [])],
        )
        for extension in subject.extensions
    }
    return Summary(
        python=f"{python.version} at {python.path}",
        horovod=f"{distribution.version if distribution else 'unversioned'} at {subject.horovod}",
        extensions=extensions,
        launcher=str(subject.launcher) if subject.launcher else None,
        shell=subject.shell.remark or None,
    )
