"""What a Python interpreter is, and what is installed in it."""

from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.probe.run import ask
from hvdkit.process import Environ
from hvdkit.record import Record


class Distribution(Record):
    version: str
    folder: Path


class Interpreter(Record):
    path: Path
    version: str
    abi: str
    prefix: Path
    site_packages: Path
    headers: Path
    distributions: dict[str, Distribution]


def probe_interpreter(python: Path, env: Environ) -> Interpreter:
    reply = ask([python], "distributions", env=env)
    if not reply.answers:
        raise InputError(f"{python} is not a working Python interpreter: {reply.output}")
    return Interpreter(path=python, **reply.answers[0])
