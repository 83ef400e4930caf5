import pytest


@pytest.fixture(scope="session")
def only_loopback():
    """Words that run the rest of a command in a network namespace of its own."""
    return ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
