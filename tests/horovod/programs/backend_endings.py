"""`backend_endings.py HOW`: the last of two ranks ends in that way while the first waits in a collective.

The first prints what its status listed meanwhile, and its error.
"""

import json
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from horovod.common import status

if torch.__version__ < "2.5":  # which has no entry points
    import horovod.torch  # noqa: F401

dist.init_process_group("horovod")
dist.barrier()
if dist.get_rank() == 1:
    time.sleep(1)
    if sys.argv[1] == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if sys.argv[1] == "raises":
        raise ZeroDivisionError
    sys.exit()

if not os.fork():
    try:
        dist.barrier()
    except RuntimeError as error:
        print(json.dumps({"forked": str(error)}), flush=True)
    os._exit(0)
os.wait()

work = dist.all_reduce(torch.ones(3), async_op=True)
print(json.dumps(status.core_of_process().activity()), flush=True)
try:
    work.wait()
except RuntimeError as error:
    print(json.dumps({"error": str(error)}), flush=True)
