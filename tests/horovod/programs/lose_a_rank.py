"""`lose_a_rank.py sender|receiver|adder`: that rank is killed within a long message. The other prints its error."""

import os
import signal
import sys

import horovod.torch as hvd
import torch

SENDER, RECEIVER = 0, 1

hvd.init()
victim = hvd.allgather_object(os.getpid())[SENDER if sys.argv[1] == "sender" else RECEIVER]
if sys.argv[1] == "adder":
    message = torch.full([128 << 20], hvd.rank() == SENDER, dtype=torch.float32)
    handle = hvd.allreduce_async_(message)
else:
    message = torch.full([256 << 20], hvd.rank() == SENDER, dtype=torch.uint8)
    handle = hvd.broadcast_async_(message, SENDER)
if hvd.rank() == RECEIVER:
    while not message[0]:
        hvd.poll(handle)
    os.kill(victim, signal.SIGKILL)
try:
    hvd.synchronize(handle)
except hvd.HorovodInternalError as error:
    print("the survivor got:", error)
