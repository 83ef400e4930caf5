"""The entries of a bill of materials; and those that no installer records: shared libraries, and bundled code."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from packageurl import PackageURL

from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import recipe
from hvdkit.probe.checksums import sha256_of
from hvdkit.probe.system_packages import SystemPackage, operating_system, owning_packages

SBOM_FILE = "sbom.cdx.json"

# `toolchain` is a conda package that Horovod was compiled with, and `bundled` is code inside Horovod's own source.
Kind = Literal["conda", "python", "library", "bundled", "toolchain"]


@dataclass(frozen=True)
class Part:
    kind: Kind
    name: str
    version: str  # "" where nothing records it
    purl: PackageURL | None = None
    licenses: list[str] = field(default_factory=list)
    sha256: str = ""
    path: Path | None = None  # a library's file, or the folder that a package is installed in
    other_names: list[str] = field(default_factory=list)  # for libmpi: openmpi, libopenmpi3
    requires: list[str] = field(default_factory=list)  # names of parts of the same kind


def bundled_parts(plan: Plan) -> Iterator[Part]:
    for name, code in recipe().bundled.items():
        if plan.environment.gloo or not code.only_with_gloo:
            yield Part("bundled", name, code.version, PackageURL.from_string(code.purl), [code.license])


def library_in_the_plan(path: Path, plan: Plan) -> Part:
    """Only the MPI and NCCL have a version here. The number in a file's name is that of its ABI, not its release."""
    name = path.name.partition(".so")[0]
    if path == plan.mpi.library:
        project, version = plan.mpi.family, plan.mpi.version
    elif plan.nccl and name == "libnccl":
        project, version = "nccl", plan.nccl.version
    else:
        return Part("library", name, "", PackageURL("generic", None, name), path=path)
    return Part(
        "library", name, version, PackageURL("generic", None, project, version), path=path, other_names=[project]
    )


def library_parts(loaded: Collection[Path], plan: Plan, package_folders: Collection[Path]) -> Iterator[Part]:
    """The MPI, NCCL, and every other loaded library that is not part of a package in one of `package_folders`."""
    folders = [folder.resolve() for folder in package_folders]
    parts = {path: library_in_the_plan(path, plan) for path in sorted(loaded)}
    listed = [path for path, part in parts.items() if part.version or not any(map(path.is_relative_to, folders))]
    owners = owning_packages(listed)
    for path in listed:
        part = _with_owner(parts[path], owners[path]) if path in owners else parts[path]
        # The ranks may have run on another node, which has libraries that this one lacks.
        yield replace(part, sha256=sha256_of(path)) if path.is_file() else part


def _with_owner(library: Part, owner: SystemPackage) -> Part:
    system, release = operating_system()
    qualifiers = {"arch": owner.architecture, "distro": f"{system}-{release}", "epoch": owner.epoch}
    return replace(
        library,
        version=library.version or owner.version,
        purl=PackageURL(owner.format, system, owner.name, owner.version, qualifiers),
        licenses=[owner.license] if owner.license else [],
        other_names=sorted({*library.other_names, owner.name, owner.source} - {library.name}),
    )
