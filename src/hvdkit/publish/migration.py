"""Brings what an earlier release published up to today's form.

- Release 0.1 marked an unfinished install only by its log, recorded no checksums, and wrote no files for Lmod.
- The module files of 0.1 record no use, and those of 0.2 only the admin's. Neither show the notice of a retired build.
- Both kept the Horovod of `install --python` only in the user's environment, so there was nothing to go back to.
- Release 0.2 kept the tuning of builds with the event loop in a second folder.

Nothing that a running job has open is changed. Each step can be repeated, so the next run finishes a killed one.
"""

import base64
import csv
import logging
import re
import shutil
from pathlib import Path

from hvdkit.files import make_folder, open_to_all, write_atomically
from hvdkit.plan.target import Places
from hvdkit.plan.variables import settings_for_packages
from hvdkit.probe.checksums import checksums_of, describe_damage, read_checksums, write_checksums
from hvdkit.publish.build_folders import BuildFolders
from hvdkit.publish.lifecycle import Lifecycle, now
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.module_folder import ModuleFolder
from hvdkit.publish.own_environment import copy_horovod
from hvdkit.publish.render import entry_points
from hvdkit.publish.usage import Usage
from hvdkit.settings import merged
from hvdkit.spec.options import DIRECT_ROUTE

log = logging.getLogger(__name__)

_ORIGINALS = "before-migration"  # in a build's folder: the files that were replaced


def migrate(prefix: Path, folders: BuildFolders, module_folders: list[ModuleFolder]) -> None:
    """Call it with the prefix locked. What can't be migrated works as it did, and counts as possibly in use."""
    lifecycle = Lifecycle(prefix)
    if not lifecycle.path.exists():
        Usage(prefix).open_to_users()
        for install_log in prefix.glob("logs/*.log"):
            if (folder := folders.path / install_log.stem).is_dir() and not (folder / "manifest.json").exists():
                folders.mark_unfinished(folder)
    lives = lifecycle.lives()
    for folder in (each for each in folders.published() if f"horovod/{each.name}" not in lives):
        manifest = folders.read(folder)
        # The manifests in a copy of a prefix still lead to the original.
        if not isinstance(manifest, Manifest) or manifest.folder.resolve() != folder.resolve():
            continue
        try:
            records_uses = _migrate_build(manifest)
            _move_up(prefix / "tuning" / manifest.module.removeprefix("horovod/") / "event-loop")
            for modules in module_folders:
                for name in modules.names():
                    if modules.build_behind(name) == folder.resolve():
                        modules.link(name, folder)
        except OSError as error:
            log.warning(f"{manifest.build} is from an earlier release, and could not be brought up to date: {error}")
            continue
        lifecycle.change(manifest.build, recorded_since=now() if records_uses else None)
        lifecycle.note(f"migrated {manifest.build}")


def _migrate_build(manifest: Manifest) -> bool:
    """False if someone has edited its module files, which then stay as they are."""
    checksums = read_checksums(manifest.folder) or _wheels_checksums(manifest)
    if _has_its_horovod_in_the_users_environment(manifest):
        manifest, checksums = _with_its_own_horovod(manifest, checksums)
    texts = entry_points(manifest.folder, manifest.build, manifest.plan, manifest.site_settings)
    edited = [
        path
        for path, text in texts.items()
        if path in checksums and path.exists() and describe_damage({path: checksums[path]}) and not _reads(path, text)
    ]
    for path in texts.keys() - edited:
        _replace(path, texts[path])
    write_checksums(manifest.folder, checksums | checksums_of(texts.keys() - edited))
    return not edited


def _move_up(tunings: Path) -> None:
    """The mark in each name spares the partition's tuning for fixed cycles."""
    for path in sorted(tunings.glob("*.*")):
        text = re.sub(r"(?m)^(set tuned_for .*)\]$", r"\1 event-loop]", path.read_text("utf-8", errors="replace"))
        write_atomically(tunings.with_name(f"{path.stem}@event-loop{path.suffix}"), text)
    shutil.rmtree(tunings, ignore_errors=True)


def _has_its_horovod_in_the_users_environment(manifest: Manifest) -> bool:
    environment = manifest.plan.environment
    label = f"horovod-{manifest.python_packages.get('horovod')}.dist-info"
    is_outside = not environment.site_packages.is_relative_to(manifest.folder) and manifest.spec.via == DIRECT_ROUTE
    return environment.users_own and is_outside and (environment.site_packages / label).exists()


def _with_its_own_horovod(manifest: Manifest, checksums: dict[Path, str]) -> tuple[Manifest, dict[Path, str]]:
    plan, packages = manifest.plan, Places(manifest.folder).packages
    theirs = plan.environment.site_packages

    def moved(path: Path) -> Path:
        return packages / path.relative_to(theirs) if path.is_relative_to(theirs) else path

    make_folder(packages)
    copy_horovod(theirs, plan.environment.python.parent, packages, packages / "bin")
    open_to_all(packages)
    checksums = {moved(path): checksum for path, checksum in checksums.items()}
    write_checksums(manifest.folder, checksums)
    run_env = merged([*plan.run_env, *settings_for_packages(packages)])
    plan = plan.model_copy(update={"environment": plan.environment.with_a_copy_from(packages), "run_env": run_env})
    extensions = {framework: moved(path) for framework, path in manifest.audit.extensions.items()}
    audit = manifest.audit.model_copy(update={"extensions": extensions})
    manifest = manifest.model_copy(update={"plan": plan, "audit": audit})
    _replace(manifest.folder / "manifest.json", manifest.as_json_file())
    return manifest, checksums


def _wheels_checksums(manifest: Manifest) -> dict[Path, str]:
    """None for Spack's, which changes the files after it installs the wheel."""
    site_packages = manifest.plan.environment.site_packages
    records = site_packages.glob("horovod-*.dist-info/RECORD") if manifest.spec.via == DIRECT_ROUTE else ()
    lines = [line for record in records for line in record.read_text("utf-8", errors="replace").splitlines()]
    return {
        site_packages / row[0]: base64.urlsafe_b64decode(row[1].removeprefix("sha256=") + "=").hex()
        for row in csv.reader(lines)
        if len(row) == 3 and row[0].startswith("horovod/") and row[1].startswith("sha256=")
    }


def _reads(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _replace(path: Path, text: str) -> None:
    if _reads(path, text):
        return
    if path.exists() and not (original := path.parent / _ORIGINALS / path.name).exists():
        make_folder(original.parent)
        shutil.copy2(path, original)
    write_atomically(path, text)
