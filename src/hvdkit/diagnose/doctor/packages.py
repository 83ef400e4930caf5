"""Faults in the Python files: a damaged or removed build, packages that hide others, Keras 3, and vulnerabilities.

Patched and upstream Horovod have the same version, so the patches are recognised by the content of its files.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from hvdkit.diagnose.doctor.build_commands import patched_build_command, rebuild_command
from hvdkit.diagnose.doctor.installed import InstalledHorovod
from hvdkit.diagnose.finding import Finding
from hvdkit.plan.recipe import older
from hvdkit.probe.checksums import describe_damage, read_checksums
from hvdkit.probe.interpreter import FRAMEWORK_DISTRIBUTIONS, FRAMEWORKS
from hvdkit.probe.virtual_environment import PINS_NAME, hidden_packages, read_extended
from hvdkit.text import minor_release

_MUST_MATCH_THE_BUILD = re.compile(r"horovod|(tf-)?keras|mpi4py|numpy|protobuf|nvidia-.*")

# The files that unpickle the content of the launcher's key-value store. The last is that of releases before 0.20.
_STORE_READERS = ("runner/elastic/rendezvous.py", "runner/http/http_client.py", "run/http/http_client.py")
_UNCHECKED_PICKLE = r"\b(codec\.loads_base64|(cloud)?pickle\.loads)\("


def changed_files(horovod: InstalledHorovod) -> Iterator[Finding]:
    """The loaded module's checksums count if they are those of this Horovod, as in a user's own environment."""
    if not (build := horovod.shell.build or horovod.shell.loaded_build):
        return
    checksums, package = read_checksums(build), horovod.package_folder.resolve()
    if any(path.parent.resolve() == package for path in checksums) and (found := describe_damage(checksums)):
        cause = "Files of this build have changed since it was made."
        fix = f"Restore them, or build Horovod again:\n{rebuild_command(horovod)}"
        yield Finding("damaged-build", "error", found, cause, fix)


def missing_build(folder: Path) -> Iterator[Finding]:
    """The environment's Python is a link into the build, so nothing else can be examined then."""
    record = read_extended(folder)
    if record and record.build_is_gone:
        yield Finding(
            "worker-environment",
            "error",
            evidence=f"{folder} lies on top of {record.build_folder}, which doesn't exist",
            cause=f"The build under this environment, {record.build}, has been removed, or isn't mounted here.",
            fix=record.how_to_remake(folder),
        )


def hidden_build_packages(folder: Path) -> Iterator[Finding]:
    """pip is held to the build's versions there, but uv and other installers aren't."""
    pins = folder / PINS_NAME
    if not (read_extended(folder) and pins.is_file()):
        return
    in_build = {line.partition("==")[0] for line in pins.read_text(encoding="utf-8").splitlines() if "==" in line}
    if hidden := hidden_packages(folder, in_build):
        yield Finding(
            "framework-mismatch",
            "error",
            evidence=f"{folder} has its own {', '.join(hidden)}",
            cause="Packages in this environment hide those of the build, which Horovod was compiled against.",
            fix=shlex.join([str(folder / "bin/python"), "-m", "pip", "uninstall", *hidden]),
        )


def shadowing_user_site(horovod: InstalledHorovod, broken: bool) -> Iterator[Finding]:
    """`broken`: an extension doesn't match its framework. Hidden packages then explain that, and are an error."""
    python = horovod.python
    in_user_site = {name: found for name, found in python.distributions.items() if found.folder == python.user_site}
    hidden = {}
    for name in in_user_site:
        if name in FRAMEWORK_DISTRIBUTIONS or _MUST_MATCH_THE_BUILD.fullmatch(name):
            # A framework has several distribution names: `tensorflow` also hides `tensorflow-cpu`.
            for other in next((names for names in FRAMEWORKS.values() if name in names), [name]):
                if other in python.behind_user_site:
                    hidden[name] = python.behind_user_site[other]
    if hidden:
        yield Finding(
            "framework-mismatch" if hidden.keys() & FRAMEWORK_DISTRIBUTIONS else "worker-environment",
            "error" if broken and hidden.keys() & {"horovod", *FRAMEWORK_DISTRIBUTIONS} else "warning",
            evidence="\n".join(
                f"{name} {in_user_site[name].version} in {python.user_site} hides {behind.version} in {behind.folder}"
                for name, behind in hidden.items()
            ),
            cause="Your user site-packages (`pip install --user`) shadow the environment's own packages.",
            fix=f"export PYTHONNOUSERSITE=1\nor remove them: {horovod.pip} uninstall {shlex.join(hidden)}",
        )


def keras_3_faults(horovod: InstalledHorovod) -> Iterator[Finding]:
    python = horovod.python
    extension = next((one for one in horovod.extensions if one.framework.name == "tensorflow"), None)
    keras = python.distributions.get("keras")
    if extension is None or keras is None or older(keras.version, "3"):
        return
    series = minor_release(extension.framework.version_in(python) or "")
    install = f"{horovod.pip} install " + (f"'tf-keras=={series}.*'" if series else "tf-keras")
    if horovod.env.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
        if "tf_keras" not in python.packages:
            evidence = f"TF_USE_LEGACY_KERAS is set, and {python.path} finds no tf_keras"
            yield Finding("keras3", "error", evidence, "Keras 2 is asked for, but not installed.", install)
        return
    # Keras 3 hands gradients to apply(), which upstream's optimizer doesn't override.
    wrapper = horovod.package_folder / "_keras" / "__init__.py"
    defines_optimizer = _lines_with(r"def apply_gradients\(", wrapper)
    if defines_optimizer and not _lines_with(r"def apply\(|\.distributed(_copy)?\(", wrapper):
        keras_2 = "export TF_USE_LEGACY_KERAS=1" + ("" if "tf_keras" in python.packages else f"; {install}")
        yield Finding(
            "keras3",
            "error",
            evidence=f"Keras is {keras.version}, and {wrapper} supports only Keras 2's optimizers",
            cause="This Horovod doesn't support Keras 3: `fit` raises no error, but each rank trains its own model.",
            fix=f"{patched_build_command(horovod)}\nor stay with Keras 2: {keras_2}",
        )


def unauthenticated_store(horovod: InstalledHorovod) -> Iterator[Finding]:
    if lines := [
        line for name in _STORE_READERS for line in _lines_with(_UNCHECKED_PICKLE, horovod.package_folder / name)
    ]:
        yield Finding(
            "security",
            "warning",
            evidence="\n".join(lines),
            cause="CVE-2024-10190 and CVE-2026-31234: in Gloo, elastic, `horovod.run`, Spark and Ray jobs, anyone who "
            "can reach the launcher's port can run code as you. Jobs started by srun or mpirun are not exposed.",
            fix=patched_build_command(horovod),
        )


def _lines_with(pattern: str, file: Path) -> list[str]:
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    code = ((number, line.partition("#")[0].strip()) for number, line in enumerate(lines, 1))
    return [f"{file}:{number}: {line}" for number, line in code if re.search(pattern, line)]
