"""What a build really is. Module files, scripts and reports are all rendered from it."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from hvdkit.errors import InputError
from hvdkit.formats import StoredFormat
from hvdkit.plan.plan import Plan
from hvdkit.publish.manifest_format_1 import with_derived_spec
from hvdkit.record import Record
from hvdkit.settings import Setting
from hvdkit.site.file import load_site
from hvdkit.site.model import MpiEntry, Site
from hvdkit.spec.spec import Spec

FORMAT = StoredFormat(2, {1: with_derived_spec})


class Audit(Record):
    ranks: Literal["passed", "skipped"]
    extensions: dict[str, Path]  # by framework
    libraries: list[Path]  # the communication libraries that were loaded
    all_libraries: list[Path] = []  # every shared library that was loaded
    cuda_arch: list[int] = []  # found inside the extensions
    left_to_verify: str | None = None  # why the node couldn't start ranks; None where they were skipped on request

    @property
    def skipped_on_request(self) -> bool:
        return self.ranks == "skipped" and not self.left_to_verify


class SpackPackage(Record):
    """A Horovod in Spack's store. A build points at it, and never deletes it."""

    spack: str  # Spack's version
    hash: str
    prefix: Path


class EasyBuildInstallation(Record):
    """What EasyBuild made, inside the build's folder."""

    easybuild: str  # EasyBuild's version
    easyconfig: Path
    prefix: Path


class Manifest(Record):
    format: int = FORMAT.version
    build: str  # horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
    folder: Path
    created: datetime
    fingerprint: str  # of all that went in; an equal one means up to date
    hvdkit: str
    site_file: Path | None
    site: dict[str, Any] = {}  # its content, for users who can't read the file
    stack_file: Path | None = None  # None for a user's own environment
    patches: list[str]
    abilities: list[str] = []  # see recipes/horovod/horovod.yml
    source_digest: str | None = None  # of the archive, the patches and the added files
    conda_packages: list[str]
    python_packages: dict[str, str]
    python_urls: dict[str, str] = {}  # of those that came from git, an archive or a folder
    toolchain_packages: list[str] = []  # conda-forge's compiler and CUDA, where they were used
    mpi_wheels: dict[str, str] = {}  # of a packaged Intel MPI
    spec: Spec
    plan: Plan
    site_settings: list[Setting]  # what the plan's modules set, for shells without a module system
    audit: Audit
    spack: SpackPackage | None = None
    easybuild: EasyBuildInstallation | None = None
    is_site_module: bool = Field(default=False, exclude=True)  # not hvdkit's, so never stored: see site_module.py

    @model_validator(mode="before")
    @classmethod
    def _with_abilities(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Before manifests had the key, one patch gave the only ability."""
        return {"abilities": ["profile"] if "96-rank-status.patch" in stored.get("patches", ()) else [], **stored}

    @property
    def module(self) -> str:
        """The short name, which outlives rebuilds."""
        return self.plan.module

    @property
    def activate(self) -> Path:
        return self.folder / "activate.sh"

    @property
    def module_settings(self) -> list[Setting]:
        """All that loading the module sets."""
        return [*self.site_settings, *self.plan.run_env]

    def site_at_hand(self) -> Site:
        """The site file that this was built with, as it is today; or the stored copy, if that file can't be read."""
        if self.site_file and os.access(self.site_file, os.R_OK):
            return load_site(self.site_file)
        return Site.model_validate(self.site)

    def mpi_entry_name(self, site: Site) -> str | None:
        """None for an MPI that was given as a folder, if the site's entry for its family describes another one."""
        name = self.plan.mpi.name
        return None if self.spec.names_an_mpi_folder and name in site.mpi else name

    def mpi_entry(self, site: Site) -> MpiEntry:
        """What the site file says today about this build's MPI."""
        return site.mpi.get(self.mpi_entry_name(site) or "", MpiEntry())


def read_manifest(path: Path) -> Manifest:
    try:
        return FORMAT.read(Manifest, path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is no manifest: {error}") from error
