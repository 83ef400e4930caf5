"""A clean shell, and what the site's modules add to it.

Builds and audits start here rather than from the user's environment, so a stray variable has no way in.
"""

import os
import re
import shutil
from dataclasses import dataclass

from hvdkit.errors import InputError
from hvdkit.process import Environ, Words, capture
from hvdkit.settings import Setting, changes

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
HOROVOD_MODULE_NAMES = ("horovod", "Horovod", "py-horovod")

_KEPT = re.compile(r"HOME|USER|LOGNAME|LANG|LC_ALL|TMPDIR|TZ")
_MODULE_SYSTEM = re.compile(r"MODULEPATH(_ROOT)?|MODULESHOME|MODULERCFILE|MODULES_[A-Z_]+|LMOD_(?!FAMILY_)[A-Z_]+")
_BOOKKEEPING = re.compile(r"_.*|.*_modshare|LOADEDMODULES|MODULE.*|LMOD_.*|PWD|OLDPWD|SHLVL|.*CONDA_.*BACKUP.*")


@dataclass(frozen=True)
class Shell:
    modules: list[str]  # by their full names, so that a new default version doesn't change an old build
    settings: list[Setting]  # what they set


def clean_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)} | {"PATH": SYSTEM_PATH}


def module_command() -> str | None:
    """The program behind the `module` function of Lmod or Environment Modules."""
    return os.environ.get("LMOD_CMD") or os.environ.get("MODULES_CMD") or shutil.which("modulecmd")


def loaded_modules() -> list[str]:
    names = os.environ.get("LOADEDMODULES", "").split(":") if module_command() else []
    return [name for name in names if name and name.partition("/")[0] not in HOROVOD_MODULE_NAMES]


def available_modules() -> list[str]:
    command = module_command()
    listing = capture([command, "sh", "-t", "avail"]).stderr if command else ""
    return re.findall(r"^(\w[\w.+/-]*/[\w.+-]+)(?:\(.*\)|[ \t]+<.*>)?[ \t]*$", listing, re.MULTILINE)


def environment_after(script: str, arguments: Words, env: Environ) -> tuple[dict[str, str], str]:
    """The variables of a shell that has run `script`, and what it printed."""
    done = capture(["bash", "--norc", "-c", f"{{ {script}\n}} >&2; env -0", "bash", *arguments], env, timeout=120)
    pairs = (entry.partition("=") for entry in done.stdout.split("\0") if entry)
    return {name: value for name, _, value in pairs if name.isidentifier()}, done.stderr.strip()


def meaningful_changes(before: Environ, after: Environ, why: str) -> list[Setting]:
    return [setting for setting in changes(before, after, why) if not _BOOKKEEPING.fullmatch(setting.name)]


def load_modules(names: list[str]) -> Shell:
    if not names:
        return Shell([], [])
    command = module_command()
    if command is None:
        raise InputError(
            f"The site needs the modules {' '.join(names)}, but this shell has no module system "
            "(neither LMOD_CMD nor MODULES_CMD is set). Start a login shell."
        )
    before = clean_env() | {name: value for name, value in os.environ.items() if _MODULE_SYSTEM.fullmatch(name)}
    script = 'tool=$1; shift; for name; do eval "$("$tool" sh load "$name")"; done'
    after, said = environment_after(script, [command, *names], before)
    loaded = after.get("LOADEDMODULES", "").split(":")
    resolved = []
    for name in dict.fromkeys(names):
        # Exit codes can't be trusted here: some versions report success for a module that they refused.
        matches = [full for full in loaded if full == name or full.startswith((f"{name}/", f"{name}.", f"{name}-"))]
        if not matches:
            raise InputError(f"`module load {name}` did not load it.\n{said}".strip())
        resolved.append(name if name in matches else min(matches, key=lambda full: not full.startswith(f"{name}/")))
    return Shell(resolved, meaningful_changes(before, after, "set by the site's modules"))
