"""One rank of the background loop's stress test: `python loop_stress FRAMEWORK FIRST_SEED COUNT`, under any launcher.

Each seed starts Horovod with random settings, runs random rounds of collectives and checks their values, and ends
Horovod in a random way. A rank that hangs prints its stacks and exits.
"""

import faulthandler
import importlib
import os
import signal
import sys
import tempfile

from endings import ENDINGS, stall_until_shutdown
from horovod.common import deadlock
from job import Job
from rounds import ROUNDS, any_collective_and_join, stall, waits_that_other_threads_end

HANG_SECONDS = int(os.environ.get("HVDKIT_TEST_DEADLINE", 150))


def run_seed(framework, seed, folder):
    ending = ENDINGS[seed % len(ENDINGS)]  # so that a few seeds in a row have them all
    job = Job(framework, seed)
    ends_by_stalling = ending is stall_until_shutdown
    job.start(folder, ends_by_stalling)
    if not ends_by_stalling:  # on a crowded machine, its short limit could end an ordinary round
        for _ in range(framework.ROUNDS_PER_SEED):
            job.shared.choice(ROUNDS)(job)
        if job.warns_of_stalls:
            stall(job)
        any_collective_and_join(job)
        waits_that_other_threads_end(job)
        job.meet()
    ending(job)
    job.hvd.shutdown()
    os.write(1, f"seed {seed} passed on rank {job.rank}: {job.mode}, {ending.__name__}\n".encode())


def main():
    framework = importlib.import_module(f"with_{sys.argv[1]}")
    first, count = map(int, sys.argv[2:])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    deadlock.LOOK_SECONDS = 0.01  # fifty times as often, so that the rounds' short delays would show a false alarm
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            run_seed(framework, seed, folder)


main()
