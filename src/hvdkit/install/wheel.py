"""Installs Horovod's wheel, and those of its requirements that the environment lacks."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hvdkit.install.prepare import Prepared
from hvdkit.install.pypi import install_wheels
from hvdkit.plan.recipe import recipe
from hvdkit.settings import Setting, prepend


@contextlib.contextmanager
def installed_for_audit(wheel: Path | None, prepared: Prepared) -> Iterator[list[Setting]]:
    """Yields what the audit needs, beyond the module's settings, to find this Horovod."""
    environment, python = prepared.plan.environment, prepared.python

    def install(packages: list[str], *options: str | Path) -> None:
        if packages:
            sources = replace(prepared.sources, refresh=False)
            install_wheels(packages, python.path, sources, prepared.journal, "--no-deps", *options)

    missing = [name for name in recipe().requirements if name not in python.distributions]
    if wheel is None:
        yield []
    elif environment.copied_to:
        # A user's environment is touched only after the audit has passed, so a failure has nothing to undo.
        staged = prepared.target.places.scratch / "staged"
        install([str(wheel)], "--target", environment.site_packages)
        install(missing, "--target", staged)
        yield [prepend("PYTHONPATH", staged, "")]
        install(missing)
    else:
        install([*missing, str(wheel)], *([f"--target={environment.site_packages}"] if environment.shared else []))
        yield []
