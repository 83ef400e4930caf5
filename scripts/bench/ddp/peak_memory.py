"""One rank of one contender: `peak_memory.py CONTENDER HOSTS OUTPUT`. Writes the most memory that it held, in MiB."""

import resource
import sys
from pathlib import Path

import with_pytorch
from workloads import MEMORY_MODEL


def main() -> None:
    contender, hosts, output = sys.argv[1:]
    hvd = with_pytorch.hvd
    hvd.init()
    if contender != "horovod":
        with_pytorch.connect_peer(hvd.rank(), hosts.split(","))
    step = with_pytorch.training_step(MEMORY_MODEL, contender, *with_pytorch.build(MEMORY_MODEL))
    for _ in range(5):
        step()
    if hvd.rank() == 0:
        Path(output).write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))


if __name__ == "__main__":
    main()
