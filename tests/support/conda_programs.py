"""Real programs from conda-forge."""

import pytest

from hvdkit.install import conda
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.site.model import Site


@pytest.fixture(scope="session")
def sources(workspace):
    return Sources(workspace / "cache", Site().mirrors)


@pytest.fixture(scope="session")
def journal(tmp_path_factory):
    return Journal(tmp_path_factory.mktemp("journal") / "log")


@pytest.fixture(scope="session")
def from_conda_forge(workspace, sources, journal):
    def install(name, spec):
        prefix = workspace / "launchers" / name
        if not (prefix / "installed").exists():
            conda.install(conda.solve([spec], [], sources, journal), prefix, sources, journal)
            (prefix / "installed").touch()
        return prefix

    return install
