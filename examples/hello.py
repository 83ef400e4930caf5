"""The smallest Horovod job: the ranks add up their numbers, with whichever framework is there."""

import importlib.util
import socket
import sys

if importlib.util.find_spec("tensorflow"):
    import horovod.tensorflow as hvd
    from tensorflow import constant as tensor
else:
    import horovod.torch as hvd
    from torch import tensor

hvd.init()
total = int(hvd.allreduce(tensor([hvd.rank() + 1]), op=hvd.Sum)[0])
sys.stdout.write(f"rank {hvd.rank()} of {hvd.size()} on {socket.gethostname()}: the sum is {total}\n")
