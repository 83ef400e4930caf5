"""A clean shell, and what a script changes in it.

Builds and audits start here rather than from the user's environment, so a stray variable has no way in.
"""

import os
import re
from pathlib import Path

from hvdkit.process import Environ, Words, capture
from hvdkit.settings import Setting, changes

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

_KEPT_FROM_THE_USER = re.compile(r"HOME|USER|LOGNAME|LANG|LC_ALL|TMPDIR|TZ")
_INTERNAL_VARIABLES = re.compile(r"_.*|.*_modshare|LOADEDMODULES|MODULE.*|LMOD_.*|PWD|OLDPWD|SHLVL|.*CONDA_.*BACKUP.*")


def clean_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _KEPT_FROM_THE_USER.fullmatch(name)} | {
        "PATH": SYSTEM_PATH
    }


def environment_after(script: str, arguments: Words, env: Environ) -> tuple[dict[str, str], str]:
    """The variables of a shell that has run `script`, and what it printed."""
    done = capture(["bash", "--norc", "-c", f"{{ {script}\n}} >&2; env -0", "bash", *arguments], env, timeout=120)
    pairs = (entry.partition("=") for entry in done.stdout.split("\0") if entry)
    return {name: value for name, _, value in pairs if name.isidentifier()}, done.stderr.strip()


def meaningful_changes(before: Environ, after: Environ, why: str) -> list[Setting]:
    return [setting for setting in changes(before, after, why) if not _INTERNAL_VARIABLES.fullmatch(setting.name)]


def is_on_system_path(folder: Path) -> bool:
    return str(folder) in SYSTEM_PATH.split(":")
