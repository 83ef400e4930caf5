"""Whether Horovod's files and the module files of a build are still as they were built."""

from pathlib import Path

from hvdkit.probe.checksums import checksums_of, describe_damage, read_checksums, write_checksums
from hvdkit.publish.manifest import Manifest


def record_checksums(manifest: Manifest) -> None:
    packages = manifest.plan.environment.site_packages
    horovod = [path for path in (packages / "horovod").rglob("*") if "__pycache__" not in path.parts]
    horovod += packages.glob("_horovod_*.py")
    entry_points = [path for pattern in ("module*", "activate.*") for path in manifest.folder.glob(pattern)]
    write_checksums(manifest.folder, checksums_of(filter(Path.is_file, [*horovod, *entry_points])))


def damage(manifest: Manifest) -> str | None:
    """What has become of the build's files; None if nothing."""
    if checksums := read_checksums(manifest.folder):
        return describe_damage(checksums)
    lost = [path for path in manifest.audit.extensions.values() if not path.is_file() or not path.stat().st_size]
    return f"{lost[0]} is missing or empty" if lost else None


def how_to_replace(manifest: Manifest) -> str:
    return f"`hvdkit install --like {manifest.build}` makes a new build, and `hvdkit default` switches to it"
