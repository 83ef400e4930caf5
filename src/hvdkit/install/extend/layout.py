"""The files that make a folder a virtual environment on top of a build, and a kernel of Jupyter."""

import json
import os
import re
import shlex
from pathlib import Path

import platformdirs

from hvdkit.files import write_atomically
from hvdkit.journal import Journal
from hvdkit.probe.interpreter import Interpreter
from hvdkit.probe.virtual_environment import PINS_NAME, is_python_script
from hvdkit.process import Environ
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.render import render
from hvdkit.record import digest

_TEMPLATES = Path(__file__).parent / "templates"


def site_packages(folder: Path) -> Path:
    return next(folder.glob("lib/python3*/site-packages"))


def create_environment(folder: Path, manifest: Manifest, base: Interpreter, env: Environ, journal: Journal) -> None:
    journal.step(f"Making {folder} on top of {manifest.build}")
    # venv doesn't stack: on a Python that is itself in a virtual environment, it would see only the one below that.
    is_nested = (base.prefix / "pyvenv.cfg").exists()
    sees_base = [] if is_nested else ["--system-site-packages"]
    journal.run([base.path, "-m", "venv", "--without-pip", *sees_base, folder], env)
    # mpi4py's wheels choose an MPI when they are imported, and would take the first that they find.
    at_start = [f"import os; os.environ.setdefault('MPI4PY_LIBMPI', {str(manifest.plan.mpi.library)!a})"]
    at_start += [f"import site; site.addsitedir({str(base.site_packages)!a})"] if is_nested else []
    write_atomically(site_packages(folder) / "hvdkit-build.pth", "\n".join([*at_start, ""]))

    for path in (folder / "bin").glob("[Aa]ctivate*"):
        path.unlink()
    prompt = re.sub(r"[^\w.-]", "_", folder.name)  # shells run what stands in a prompt
    for name, template in (("activate", "activate-extended.sh.j2"), ("activate.csh", "activate-extended.csh.j2")):
        text = render(_TEMPLATES / template, folder=folder, manifest=manifest, prompt=prompt)
        write_atomically(folder / "bin" / name, text)
    if "pip" not in base.distributions:
        journal.run([folder / "bin/python", "-m", "ensurepip"], env)
    for name in ("pip", "pip3"):  # otherwise `pip` would be the build's own, which installs into the build
        _write_program(folder, name, "-m", "pip")


def adopt_programs(folder: Path, manifest: Manifest) -> None:
    """The build's programs, such as torchrun, name its Python, and so would miss this environment's packages."""
    for program in manifest.plan.environment.python.parent.iterdir():
        if is_python_script(program) and not os.path.lexists(folder / "bin" / program.name):
            _write_program(folder, program.name, str(program))


def _write_program(folder: Path, name: str, *arguments: str) -> None:
    command = shlex.join([str(folder / "bin/python"), *arguments])
    write_atomically(folder / "bin" / name, f'#!/bin/sh\nexec {command} "$@"\n', mode=0o755)


def hold_pip_to(constraints: list[str], never_downloaded: list[str], folder: Path) -> None:
    """Any pip that runs in the environment reads the pip.conf at its top."""
    heading = "# What must stay as in the build. `<0` allows no version: add such a package with `hvdkit extend`."
    write_atomically(folder / PINS_NAME, "\n".join([heading, *constraints, ""]))
    # A URL, because pip splits this setting at spaces.
    settings = {"constraint": (folder / PINS_NAME).as_uri(), "no-binary": ",".join(never_downloaded), "user": "no"}
    lines = [f"{name} = {value}" for name, value in settings.items()]
    write_atomically(folder / "pip.conf", "\n".join(["[install]", *lines, ""]))


def register_kernel(folder: Path) -> Path:
    """ipykernel's own installer would start the Python without the build's variables."""
    jupyter = Path(os.environ.get("JUPYTER_DATA_DIR") or platformdirs.user_data_path("jupyter"))
    # The digest keeps two environments with the same name apart, and both from the user's other kernels.
    kernel = jupyter / "kernels" / f"{re.sub(r'[^a-z0-9._-]', '-', folder.name.lower())}-{digest(folder)[:6]}"
    start = '. "$0" && exec python -m ipykernel_launcher -f "$1"'
    description = {
        "argv": ["bash", "-c", start, str(folder / "bin/activate"), "{connection_file}"],
        "display_name": f"{folder.name} (Horovod)",
        "language": "python",
    }
    kernel.mkdir(parents=True, exist_ok=True)
    write_atomically(kernel / "kernel.json", json.dumps(description, indent=1) + "\n")
    return kernel
