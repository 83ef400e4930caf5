"""Compiles Python's bytecode at install. Users can't write it later, so every rank would compile it for itself."""

import os

from hvdkit.install.prepare import Prepared
from hvdkit.plan.plan import Plan
from hvdkit.process import Words, capture


def write_bytecode(plan: Plan, prepared: Prepared, jobs: int) -> None:
    """For all of a stack; but in a Python that hvdkit didn't make, only for Horovod."""
    if os.environ.get("HVDKIT_BYTECODE") == "off":
        return
    environment, python = plan.environment, prepared.python
    folder = environment.site_packages if environment.users_own else python.site_packages.parent
    prepared.journal.step("Writing Python's bytecode")
    words: Words = [python.path, "-I", "-W", "ignore", "-m", "compileall", "-qq", "-j", str(jobs), folder]
    # The exit code says nothing: packages ship templates and test files that are not valid Python.
    capture(words, prepared.target.env, timeout=3600)
