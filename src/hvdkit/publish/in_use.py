"""The build that a user has: that of the active environment, else of the loaded module, else the live one."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.probe.virtual_environment import build_under
from hvdkit.publish.manifest import Manifest, read_manifest
from hvdkit.publish.own_environment import holds
from hvdkit.publish.prefix import Prefix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildInUse:
    prefix: Prefix
    manifest: Manifest
    environment: Path | None = None  # a virtual environment on top of the build
    from_shell: bool = False  # the user has exactly this build, whatever its short name loads later


def build_in_use(prefix: Prefix, module: str | None, *, only_this_prefix: bool) -> BuildInUse:
    """A named `module` wins over what the shell has, and so does a prefix that was named on the command line."""
    active = _active_environment()
    under_active = active and build_under(active)
    own = _installed_into(active, prefix) if active and not under_active else None
    in_shell = under_active or own or (Path(os.environ["HVDKIT_BUILD"]) if os.environ.get("HVDKIT_BUILD") else None)
    if in_shell and not _is_in(prefix, in_shell):
        if only_this_prefix or (module and prefix.manifests()):
            in_shell = None
        else:
            prefix = Prefix(in_shell.parents[1])

    if module:
        manifest = prefix.find(module)
    else:
        manifest = _manifest_in(in_shell, active if under_active else None) if in_shell else _live_build(prefix)
        why = f"that of the active environment, {active}" if under_active or own else "the loaded module"
        log.info(f"Using {manifest.build}: {why if in_shell else f'the live build in {prefix.path}'}.")
    from_shell = in_shell is not None and in_shell.name == manifest.folder.name
    environment = active if from_shell and under_active else None
    if active and not environment and not (own and from_shell) and (under_active or _has_a_framework(active)):
        log.warning(f"The active environment {active} is not on top of {manifest.build}, so it isn't used.")
    return BuildInUse(prefix, manifest, environment, from_shell and (not module or environment is not None))


def _active_environment() -> Path | None:
    folder = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return Path(folder) if folder else None


def _installed_into(environment: Path, prefix: Prefix) -> Path | None:
    """The build that `hvdkit install --python` made in it."""
    made = [
        manifest
        for manifest in prefix.manifests()
        if (made_in := manifest.plan.environment).users_own
        and not made_in.shared
        and made_in.python.parents[1].resolve() == environment.resolve()
    ]
    loaded = Path(os.environ.get("HVDKIT_BUILD", "")).name
    made.sort(key=lambda each: (each.folder.name == loaded, holds(each), prefix.is_live(each)))
    return made[-1].folder if made else None


def _has_a_framework(environment: Path) -> bool:
    """Unlike conda's base environment, or the one that holds hvdkit, the user may have meant such a one."""
    return any(any(environment.glob(f"lib/python3*/site-packages/{name}")) for name in ("torch", "tensorflow"))


def _is_in(prefix: Prefix, build_folder: Path) -> bool:
    return prefix.builds.resolve() == build_folder.parent.resolve()


def _manifest_in(build_folder: Path, environment: Path | None) -> Manifest:
    if (build_folder / "manifest.json").is_file():
        return read_manifest(build_folder / "manifest.json")
    if environment:
        raise InputError(
            f"The active environment lies on top of {build_folder}, which is gone. "
            f"`hvdkit doctor --python {environment}` says how to make it again."
        )
    raise InputError(f"The loaded build, {build_folder}, is gone. Unload horovod, and load it again.")


def _live_build(prefix: Prefix) -> Manifest:
    """What `module load horovod` gives."""
    if prefix.default():
        return prefix.find("horovod")
    newest = prefix.find()
    if live := [manifest for manifest in prefix.manifests() if prefix.is_live(manifest)]:
        return live[-1]
    raise InputError(f"No build in {prefix.path} is live. Name one, such as {newest.build}.")
