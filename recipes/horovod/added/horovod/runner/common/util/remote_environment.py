"""Carries variables to another host on standard input, as every user of a host can read its command lines."""

import os
import re
import shlex
from collections.abc import Mapping

from horovod.runner.common.util import job_key


def message(variables: Mapping[str, str], key: bytes) -> bytes:
    """The standard input for `receiving`'s command. A variable whose name no shell can set is left out."""
    # Under `command`, a name that the shell keeps read-only, such as UID, doesn't end it.
    lines = [
        f"command export {name}={shlex.quote(value)} 2>/dev/null\n"
        for name, value in {**variables, **job_key.environment(key)}.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    ]
    return os.fsencode("".join(lines) + 'exec "$@"\n')


def receiving(command: str) -> str:
    """Runs the simple command `command` with the variables of a whole `message`, under any login shell."""
    complaint = "Horovod: no job key arrived: the remote shell must forward standard input"
    script = f'eval "$(cat)"; echo "{complaint}" >&2; exit 1'
    return f"sh -c {shlex.quote(script)} sh {command}"
