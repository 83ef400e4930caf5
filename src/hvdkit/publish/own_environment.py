"""A user's own environment holds a copy of the Horovod of the build that was made live last.

The build keeps the original, and its module runs that. So a switch changes nothing under a job that loaded a module,
and going back is another copy.
"""

import filecmp
import importlib.metadata
import os
import re
import shutil
from pathlib import Path

from hvdkit.files import write_atomically
from hvdkit.probe.interpreter import FRAMEWORK_DISTRIBUTIONS
from hvdkit.publish.manifest import Manifest

_DRAFT = ".hvdkit-draft"


def holds(manifest: Manifest) -> bool:
    """Whether the environment that it was built for has this very Horovod."""
    original, copy = manifest.plan.environment.site_packages, manifest.plan.environment.copied_to
    if copy is None or _labels(copy) != _labels(original) or (files := _files(original)) != _files(copy):
        return False
    return all(filecmp.cmp(original / file, copy / file) for file in files)


def outgrown_by(manifest: Manifest) -> str | None:
    """Why this Horovod can no longer work in the user's environment: what it was compiled against has changed."""
    if (packages := manifest.plan.environment.copied_to) is None:
        return None
    for name in (name for name in FRAMEWORK_DISTRIBUTIONS if name in manifest.python_packages):
        today = [each.version for each in importlib.metadata.distributions(name=name, path=[str(packages)])]
        # A framework that isn't in that folder comes from a module, unless the folder is gone.
        if (today or not packages.exists()) and manifest.python_packages[name] not in today:
            return f"it was compiled for {name} {manifest.python_packages[name]}, which its environment no longer has"
    return None


def copy_into_environment(manifest: Manifest) -> None:
    environment = manifest.plan.environment
    if environment.copied_to and environment.copied_to.is_dir() and not holds(manifest):
        packages = environment.site_packages
        copy_horovod(packages, packages / "bin", environment.copied_to, environment.python.parent)


def copy_horovod(source: Path, source_programs: Path, target: Path, target_programs: Path) -> None:
    """From one folder of packages to another. The files are renamed into place, so running programs keep theirs."""
    draft = target / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for name in _parts(source):
            (shutil.copytree if (source / name).is_dir() else shutil.copy2)(source / name, draft / name)
        # With this, `pip uninstall` finds the program.
        program = os.path.relpath(target_programs / "horovodrun", target)
        for record in draft.glob("*/RECORD"):
            record.write_text(re.sub(r"(?m)^[^,]*bin/horovodrun(?=,)", lambda _: program, record.read_text()))
        if (launcher := source_programs / "horovodrun").exists():
            target_programs.mkdir(exist_ok=True)
            write_atomically(target_programs / launcher.name, launcher.read_text("utf-8"), mode=0o755)
        for name in _parts(target):
            if os.path.lexists(target / name):
                (target / name).rename(draft / f"earlier-{name}")
        for name in _parts(source):
            (draft / name).rename(target / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _files(packages: Path) -> set[Path]:
    paths = (packages / "horovod").rglob("*")
    return {path.relative_to(packages) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def _parts(packages: Path) -> list[str]:
    return ["horovod", *(path.name for path in packages.glob("_horovod_*.py")), *_labels(packages)]


def _labels(packages: Path) -> list[str]:
    return sorted(path.name for path in packages.glob("horovod-*-info"))
