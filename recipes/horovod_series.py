"""Lists our changes to Horovod, for every route and for `scripts/patches`. Spack's own Python runs this too."""

import hashlib
from pathlib import Path
from typing import Dict

FOLDER = Path(__file__).resolve().parent / "horovod"


def patches(folder: Path = FOLDER) -> Dict[str, Path]:
    """In the order in which they apply, by their names in the `series` file, such as core/gloo.patch."""
    names = (folder / "patches" / "series").read_text(encoding="utf-8").split()
    return {name: folder / "patches" / name for name in names}


def added_files(folder: Path = FOLDER) -> Dict[Path, Path]:
    """Our own files, by their places in the archive. They are copied in first, over any that are there."""
    added = folder / "added"
    files = (path for path in sorted(added.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(added): path for path in files}


def checksum(folder: Path = FOLDER) -> str:
    total = hashlib.sha256()
    for path in [*patches(folder).values(), *added_files(folder).values()]:
        total.update(bytes(path.relative_to(folder)) + hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()
