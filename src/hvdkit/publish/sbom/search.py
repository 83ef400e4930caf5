"""Finds a package among the parts of a build."""

import json
import logging
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from hvdkit.errors import InputError
from hvdkit.publish.build_folders import Build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.sbom.part import SBOM_FILE, Kind, Part, bundled_parts, library_in_the_plan

log = logging.getLogger(__name__)


def name_pattern(text: str) -> str:
    """`PyYAML`, `libmpi.so.40` or `nvidia-*`, in the form that `is_named` takes."""
    if not re.fullmatch(r"[\w.+*?-]+", text.strip()):
        raise InputError(f"--package: '{text}' is not a name. Give it without a version, as in openssl or 'libmpi*'.")
    return canonicalize_name(re.sub(r"\.so[\d.*]*$", "", text.strip()))


def is_named(part: Part, pattern: str) -> bool:
    return any(fnmatchcase(canonicalize_name(name), pattern) for name in (part.name, *part.other_names))


def parts_of(build: Build, folder: Path) -> list[Part] | None:
    """From the bill of materials in `folder`, or else from the manifest. None if neither can be read."""
    path = folder / SBOM_FILE
    try:
        return [_from_component(component) for component in json.loads(path.read_bytes())["components"]]
    except FileNotFoundError:
        pass  # the first release wrote none
    except (OSError, ValueError, LookupError, TypeError):
        log.warning(f"{path} is damaged or can't be read, so only the build's manifest is searched.")
    return list(_in_the_manifest(build)) if isinstance(build, Manifest) else None


def _from_component(component: dict[str, Any]) -> Part:
    def values(name: str) -> list[Any]:
        return [each["value"] for each in component["properties"] if each["name"] == f"hvdkit:{name}"]

    path = next(map(Path, values("path")), None)
    version = component.get("version", "")
    return Part(values("kind")[0], component["name"], version, path=path, other_names=values("other-name"))


def _in_the_manifest(manifest: Manifest) -> Iterator[Part]:
    from_conda: dict[Kind, list[str]] = {"conda": manifest.conda_packages, "toolchain": manifest.toolchain_packages}
    for kind, packages in from_conda.items():
        for name, version, _ in (package.rsplit("-", 2) for package in packages):
            yield Part(kind, name, version)
    for name, version in (manifest.mpi_wheels | manifest.python_packages).items():
        yield Part("python", name, version)
    if not manifest.conda_packages:
        yield Part("library", "python", manifest.plan.environment.python_version)
    for path in dict.fromkeys([manifest.plan.mpi.library, *manifest.audit.libraries]):
        yield library_in_the_plan(path, manifest.plan)
    yield from bundled_parts(manifest.plan)
