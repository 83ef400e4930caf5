"""Horovod's source: downloaded, checked, unpacked and patched."""

import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.files import replacing
from hvdkit.install.patching import PatchError, apply_patch
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.plan.recipe import added_files, patches, recipe
from hvdkit.probe.checksums import sha256_of


def fetch_archive(sources: Sources, journal: Journal) -> Path:
    archive = (sources.offline or sources.cache / "source") / recipe().archive
    if _is_intact(archive):
        return archive
    if sources.offline:
        raise InputError(f"{archive} is missing or damaged. Copy it again from `hvdkit download`.")
    from hvdkit.install.index import download_file

    journal.step(f"Downloading {archive.name}")
    with replacing(archive) as draft:
        download_file("horovod", archive.name, draft, sources, journal)
        if not _is_intact(draft):
            raise journal.failure(f"what arrived doesn't have the sha256 {recipe().sha256}")
    return archive


def unpack(archive: Path, folder: Path, series: Iterable[Path] | None = None) -> Path:
    """Unpack into `folder`, add our files and apply the patches (by default, all). Returns the source tree."""
    with tarfile.open(archive) as tar:
        tar.extraction_filter = lambda member, _: member  # its checksum is known
        tar.extractall(folder)
    tree = folder / archive.name.removesuffix(".tar.gz")
    for place, path in added_files().items():
        (tree / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, tree / place)
    for patch in patches().values() if series is None else series:
        apply_patch(patch, tree)
    return tree


def prepare_source(folder: Path, sources: Sources, journal: Journal) -> Path:
    archive = fetch_archive(sources, journal)
    journal.step(f"Applying {len(patches())} patches")
    try:
        return unpack(archive, folder)
    except PatchError as error:
        raise journal.failure(str(error)) from error


def _is_intact(archive: Path) -> bool:
    return archive.is_file() and sha256_of(archive) == recipe().sha256
