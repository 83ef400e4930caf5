"""Gloo tells the survivors at once that a rank is gone, which is what an elastic job recovers by."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "lose_a_rank.py"


@pytest.mark.parametrize("victim", ["sender", "receiver", "adder"])
def test_the_survivor_does_not_wait_for_the_timeout(horovod, only_loopback, victim):
    hide_the_death = ["sh", "-c", 'python -B "$@"; true', "sh"]  # or horovodrun would end the survivor too
    done = horovod.run(*only_loopback, "horovodrun", "--gloo", "-np", "2", *hide_the_death, PROGRAM, victim)
    (error,) = (line for line in done.stdout.splitlines() if "the survivor got:" in line)
    assert "Timed out" not in error
    assert ("a rank of this host ended" if victim == "adder" else "by peer") in error


def test_a_rank_that_shuts_down_closes_its_connections(horovod, only_loopback):
    """That is how the news reaches the ranks that were not talking to the lost one."""
    program = (
        "import horovod.torch as hvd, psutil\n"
        "connected = lambda: bool(psutil.Process().net_connections('tcp'))\n"
        "hvd.init(); before = connected(); hvd.barrier(); hvd.shutdown()\n"
        "print(f'connected before: {before}, after: {connected()}')"
    )
    done = horovod.run(*only_loopback, "horovodrun", "--gloo", "-np", "2", "python", "-B", "-c", program)
    assert done.stdout.count("connected before: True, after: False") == 2, done.stdout
