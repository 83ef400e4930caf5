"""Runs other programs, so that none outlives its time limit or hvdkit itself."""

import contextlib
import os
import pwd
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

Words = Sequence[str | Path]
Environ = Mapping[str, str]

# The exit codes that the shell and `timeout` use.
NOT_STARTED = 127
TIMED_OUT = 124


@contextlib.contextmanager
def started(
    words: Words, env: Environ | None = None, cwd: Path | None = None, stderr: int = subprocess.STDOUT
) -> Iterator["subprocess.Popen[str]"]:
    """A running program. If the `with` block raises, the program and all of its descendants are killed."""
    with subprocess.Popen(
        [str(word) for word in words],
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            yield process
        except BaseException:
            kill_tree(process.pid)
            raise


def capture(
    words: Words, env: Environ | None = None, timeout: float = 60, cwd: Path | None = None
) -> "subprocess.CompletedProcess[str]":
    """Run a program and collect its output. If it is missing or hangs, the exit code is NOT_STARTED or TIMED_OUT."""
    try:
        with started(words, env, cwd, stderr=subprocess.PIPE) as process:
            stdout, stderr = process.communicate(timeout=timeout)
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)
    except OSError as error:
        return subprocess.CompletedProcess(words, NOT_STARTED, "", f"{words[0]}: {error.strerror}")
    except subprocess.TimeoutExpired as expired:
        stdout, stderr = ((part or b"").decode(errors="replace") for part in (expired.stdout, expired.stderr))
        return subprocess.CompletedProcess(words, TIMED_OUT, stdout, f"{stderr}\nstopped after {timeout:g} s")


@contextlib.contextmanager
def variables_set(variables: Environ) -> Iterator[None]:
    """In this process, for libraries that take a setting only from the environment."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # an account that has been closed
        return str(uid)


def kill_tree(pid: int) -> None:
    # MPI launchers put ranks in process groups of their own, so killing one group would miss them.
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for member in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
