"""A new build of a module that exists: it keeps the options of the live build, and says what differs from that."""

import contextlib
import logging
from dataclasses import fields, replace
from typing import Any

from hvdkit.errors import InputError
from hvdkit.install.like import site_differences
from hvdkit.install.pins import Pins
from hvdkit.plan.resolve import resolve
from hvdkit.plan.target import Places
from hvdkit.publish.build_folders import readable
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.settings import applied
from hvdkit.site.model import Site
from hvdkit.spec.options import DIRECT_ROUTE, BuildOptions
from hvdkit.spec.spec import Spec

log = logging.getLogger(__name__)

_PACKAGES_NAMED = 8


def with_kept_options(site: Site, prefix: Prefix, given: BuildOptions) -> BuildOptions:
    """`given`, with the options that the module's live build was made with wherever it leaves one open."""
    spec = Spec().with_options(given)
    alike = [live for live in readable(prefix.current_builds()) if _has_the_same_packages(live, spec)]
    # The MPI and the GPU mode are part of a module's name, so they are kept only where that changes no name. But
    # someone who repeats `--python` means the Horovod that is in that environment.
    for left_open in ({"mpi", "gpu"}, *([{"mpi"}] if spec.python else [])):
        for live in reversed(alike):
            kept = {name: value for name, value in _options_of(live).items() if getattr(given, name) is None}
            if not any(kept or _options_of(other) for other in alike):
                return given
            tried = replace(given, **{name: value for name, value in kept.items() if name not in left_open})
            with contextlib.suppress(InputError):  # those options may not suit another module
                if resolve(site, Spec().with_options(tried), Places()).plan.module == live.module:
                    if kept:
                        flags = " ".join(map(_as_flag, kept, kept.values()))
                        log.info(f"Keeping the options of {live.build}, which --fresh leaves out: {flags}")
                    return replace(given, **kept)
    return given


def differences(old: Manifest, new: Manifest) -> list[str]:
    """For the admin who is about to switch from one to the other."""
    before, after = _options_of(old), _options_of(new)
    found = [
        f"The option {_as_flag(name, after[name])} is new."
        if name in after
        else f"{_as_flag(name, before[name])} is gone."
        for name in dict.fromkeys([*before, *after])
        if before.get(name) != after.get(name)
    ]
    if old.plan.environment.gloo and not new.plan.environment.gloo:
        found.append("It has no Gloo, so `horovodrun --gloo`, Ray and elastic jobs won't run.")
    found += site_differences(old.plan, new.plan)
    if variables := _changes(_variables(old), _variables(new)):
        found.append(f"Variables: {', '.join(variables)}.")
    if packages := _changes(_packages(old), _packages(new)):
        packages.sort(key=lambda change: change.split()[0] not in ("python", "tensorflow", "torch", "keras", "numpy"))
        more = f", and {len(packages) - _PACKAGES_NAMED} more" if packages[_PACKAGES_NAMED:] else ""
        found.append(f"Packages: {', '.join(packages[:_PACKAGES_NAMED])}{more}.")
    if old.source_digest != new.source_digest:
        found.append("It has other patches to Horovod.")
    return found


def _has_the_same_packages(live: Manifest, spec: Spec) -> bool:
    if spec.stack_content:
        return not live.spec.python and live.plan.environment.name == spec.stack_content.name
    return bool(spec.python and live.spec.python and live.spec.python.parent == spec.python.parent)


def _options_of(manifest: Manifest) -> dict[str, Any]:
    """Those that were typed. The rest follow the site file, the stack file and the machine."""
    spec = manifest.spec
    typed = {name for name, origin in spec.origins.items() if origin == "option"} | {"partition"}
    typed |= {"mpi"} if spec.names_an_mpi_folder else set()
    typed |= {"via"} if spec.via != DIRECT_ROUTE else set()
    typed |= {"gloo"} if spec.gloo and "gloo" not in spec.origins else set()  # release 0.1 didn't say who asked
    values = {each.name: getattr(spec, each.name) for each in fields(BuildOptions) if each.name in typed}
    return {name: value for name, value in values.items() if value is not None}


def _as_flag(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


def _variables(manifest: Manifest) -> dict[str, str]:
    return {
        name: value.replace(str(manifest.folder), "BUILD") for name, value in applied(manifest.plan.run_env).items()
    }


def _packages(manifest: Manifest) -> dict[str, str]:
    conda = {name: pin.split("=")[1] for name, pin in Pins.of(manifest).conda.items()}
    return {name: version for name, version in (conda | manifest.python_packages).items() if name != "horovod"}


def _changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = (name for name in sorted({*old, *new}) if old.get(name) != new.get(name))
    return [f"{name} {old.get(name, '(none)')} -> {new.get(name, '(none)')}" for name in changed]
