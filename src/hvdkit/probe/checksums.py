"""The checksums of a build's files, kept in its folder in the format of `sha256sum`."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hvdkit.files import write_atomically

FILE_NAME = "SHA256SUMS"


def checksums_of(files: Iterable[Path]) -> dict[Path, str]:
    return {path: sha256_of(path) for path in files}


def write_checksums(folder: Path, checksums: Mapping[Path, str]) -> None:
    """Files outside `folder`, as in Spack's store, are listed by their full paths."""
    names = {path: path.relative_to(folder) if path.is_relative_to(folder) else path for path in sorted(checksums)}
    write_atomically(folder / FILE_NAME, "".join(f"{checksums[path]}  {name}\n" for path, name in names.items()))


def read_checksums(folder: Path) -> dict[Path, str]:
    """Empty if the folder has none that can be read."""
    try:
        text = os.fsdecode((folder / FILE_NAME).read_bytes())
    except OSError:
        return {}
    return {folder / name: checksum for checksum, name in re.findall(r"(?m)^([0-9a-f]{64})  (.+)\n", text)}


def describe_damage(checksums: Mapping[Path, str]) -> str | None:
    """Names the first few files that are not as they were built; None if all are."""
    faults = [f"{path} {fault}" for path, checksum in checksums.items() if (fault := _fault(path, checksum))]
    more = f"; and {len(faults) - 3} more files" if len(faults) > 3 else ""
    return "; ".join(faults[:3]) + more or None


def _fault(path: Path, checksum: str) -> str | None:
    try:
        if sha256_of(path) == checksum:
            return None
        return "has changed" if path.stat().st_size else "is empty"
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"can't be read ({error.strerror})"


def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
