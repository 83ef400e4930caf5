"""The whole of `hvdkit extend`."""

import logging
import os
from pathlib import Path

from hvdkit.errors import HvdkitError
from hvdkit.files import write_atomically
from hvdkit.install.extend.folder import changing, clear
from hvdkit.install.extend.layout import adopt_programs, create_environment, hold_pip_to
from hvdkit.install.extend.matching import (
    PYTORCH_COMPANIONS,
    add_from_conda_forge,
    check_that_they_match,
    has_condas_pytorch,
)
from hvdkit.install.extend.pip import DoesNotFit, Pip, constraints_for, never_downloaded, no_version_of, own_packages
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal, redact
from hvdkit.plan.recipe import TITLES
from hvdkit.probe.interpreter import FRAMEWORKS, Interpreter, probe_interpreter
from hvdkit.probe.virtual_environment import PINS_NAME, RECORD_NAME, ExtendedEnvironment, hidden_packages, read_extended
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.usage import Usage
from hvdkit.site.shell import clean_env, environment_after

log = logging.getLogger(__name__)

# These would send pip's packages elsewhere or nowhere, or deceive it about which packages it has already.
_NOT_PASSED_ON = (
    *("PYTHONPATH", "PYTHONHOME", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_QUIET"),
    *("PIP_DRY_RUN", "PIP_IGNORE_INSTALLED", "PIP_FORCE_REINSTALL"),
)


def extend(
    folder: Path, manifest: Manifest, arguments: list[str], sources: Sources, journal: Journal, move: bool = False
) -> dict[str, str]:
    """`arguments` are those of `pip install`. Returns the version of each package that was added.

    With `move`, an environment that lies on another build is made again on this one.
    """
    # The environment's pip.conf says so too, but a file in PIP_CONFIG_FILE would outrank that.
    env = _variables_for_pip(manifest, sources) | {"PIP_CONSTRAINT": (folder / PINS_NAME).as_uri()}
    base = probe_interpreter(manifest.plan.environment.python, env)
    pip, usage = Pip(folder / "bin/python", manifest, env, journal), Usage(manifest.folder.parents[1])
    on_this_build = {"build": manifest.build, "build_folder": manifest.folder, "made_as": folder}
    with changing(folder, ExtendedEnvironment.model_validate(on_this_build)):
        record = read_extended(folder)
        assert record
        added = {}
        if move and record != (moved := record.model_copy(update=on_this_build)):
            record, (exactly, loosely) = moved, own_packages(folder)
            clear(folder)
            create_environment(folder, manifest, base, env, journal)
            try:
                added = _add_packages(folder, base, exactly, pip, sources)
            except HvdkitError:
                log.warning("Not all of its packages fit this build as they were, so pip chooses their versions anew.")
                added = _add_packages(folder, base, loosely, pip, sources)
        elif not (folder / "pyvenv.cfg").exists():
            create_environment(folder, manifest, base, env, journal)
        added |= _add_packages(folder, base, arguments, pip, sources)
        adopt_programs(folder, manifest)
        if arguments and (run := [redact(word) for word in arguments]) not in record.requested:
            record = record.model_copy(update={"requested": [*record.requested, run]})
        write_atomically(folder / RECORD_NAME, record.as_json_file())
        if not usage.note_environment(manifest.build, folder):
            log.warning(f"You can't write to {usage.path}, so the admin won't know that you need {manifest.build}.")
    usage.environments()  # which forgets where it lay before
    return added


def _add_packages(folder: Path, base: Interpreter, arguments: list[str], pip: Pip, sources: Sources) -> dict[str, str]:
    constraints = constraints_for(pip.manifest, base)
    companions = [name for name in PYTORCH_COMPANIONS if has_condas_pytorch(pip.manifest)]
    added = {}
    if arguments and companions:
        hold_pip_to(constraints, never_downloaded(base), folder)
        pip.journal.step("Finding out what the packages need")
        for name in pip.install(arguments, dry_run=True).keys() & companions:
            added[name] = add_from_conda_forge(name, folder, pip, sources)
    present = probe_interpreter(pip.python, pip.env).distributions
    constraints += [
        f"{name}=={present[name].version}" if name in present else no_version_of(name) for name in companions
    ]
    hold_pip_to(constraints, never_downloaded(base), folder)
    if arguments:
        pip.journal.step("Installing the packages")
        added |= pip.install(arguments)
    if hidden := added.keys() & hidden_packages(folder, base.distributions.keys()):
        raise DoesNotFit(f"This would hide the build's own {', '.join(sorted(hidden))}.", pip.manifest)
    check_that_they_match(added, pip)
    for framework, names in FRAMEWORKS.items():
        if framework not in pip.manifest.plan.environment.frameworks and added.keys() & names:
            log.warning(f"{TITLES[framework]} is added, but this build's Horovod has no extension for it.")
    return added


def _variables_for_pip(manifest: Manifest, sources: Sources) -> dict[str, str]:
    """The user's own, for compilers and git; with the build's settings, and the site's index."""
    for_downloads = {name: value for name, value in sources.installer_env().items() if name not in clean_env()}
    users = {name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON}
    wrapper = manifest.plan.mpi.wrapper.with_name("mpicc")
    for_mpi4py = {"MPICC": str(wrapper)} if wrapper.exists() else {}
    return environment_after('. "$1"', [manifest.activate], users | for_downloads | for_mpi4py)[0]
