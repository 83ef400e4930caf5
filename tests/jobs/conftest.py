import pytest

from support.commands import hvdkit


def extended(folder, horovod, *packages):
    hvdkit("extend", folder, *packages, env={"HVDKIT_BUILD": horovod.folder, "PIP_COMPILE": "0"})
    return folder


@pytest.fixture(scope="session")
def environment(horovod, tmp_path_factory):
    return extended(tmp_path_factory.mktemp("libraries") / "env", horovod, "transformers", "accelerate")


@pytest.fixture
def with_lightning(environment, horovod):
    extended(environment, horovod, "lightning")
