import os
import subprocess

import pytest


class Installed:
    def __init__(self, activate):
        self.activate = activate

    def command(self, *words):
        return ["sh", "-c", '. "$0" && exec "$@"', self.activate, *map(str, words)]

    def run(self, *words, env=None, timeout=300, check=True, cwd=None):
        root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        done = subprocess.run(
            self.command(*words), env={**os.environ, **root, **(env or {})}, cwd=cwd, timeout=timeout, text=True, capture_output=True
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def ranks(self, count, *words, **options):
        return self.run("mpirun", "--oversubscribe", "--bind-to", "none", "-n", count, *words, **options)


@pytest.fixture(scope="session")
def horovod():
    return Installed(os.environ["HVDKIT_TEST_ACTIVATE"])
