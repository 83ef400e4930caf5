"""The variables under which the interpreter is examined."""

import os
from dataclasses import dataclass
from pathlib import Path

from hvdkit.process import Environ
from hvdkit.settings import applied, prepend
from hvdkit.site.shell import environment_after


@dataclass(frozen=True)
class Shell:
    env: Environ
    build: Path | None  # the folder, where the interpreter is that of an hvdkit build
    complete: bool  # False where the environment isn't active, so that a job's shell may hold more
    remark: str = ""


def shell_for(python: Path, env: Environ) -> Shell:
    """This shell; where the interpreter was only named, with as much of its activation as is known."""
    programs = python.parent.resolve()
    build = programs.parent.parent
    if (build / "activate.sh").is_file() and (build / "manifest.json").is_file():
        if Path(env.get("HVDKIT_BUILD", "/")).resolve() == build:
            return Shell(env, build, complete=True)
        activated = environment_after('. "$1"', [build / "activate.sh"], env)[0]
        # Whoever runs this interpreter without its module gets their user site, so that is still looked at.
        activated["PYTHONNOUSERSITE"] = env.get("PYTHONNOUSERSITE", "")
        return Shell(activated, build, True, f"examined as after `. {build}/activate.sh`: its module isn't loaded")
    if programs in search_path(env, "PATH"):
        return Shell(env, None, complete=True)
    remark = f"examined with {programs} first on PATH: the environment isn't active"
    return Shell(applied([prepend("PATH", programs, "")], env), None, False, remark)


def search_path(env: Environ, name: str) -> list[Path]:
    return [Path(os.path.realpath(entry)) for entry in env.get(name, "").split(":") if entry]
