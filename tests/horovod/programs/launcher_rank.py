"""Usage: launcher_rank.py NAME. Sum 1 over all ranks, and write the sums to NAME-HOST-RANK.json."""

import json
import os
import socket
import sys
import time
from pathlib import Path

import horovod.torch as hvd
import torch


def count_ranks():
    return int(hvd.allreduce(torch.ones(1), name="count", op=hvd.Sum))


@hvd.elastic.run
def move_from_node_to_head(state):
    """Have head added and then node removed; only the state remembers the start."""
    state.sums.append(count_ranks())
    if len(state.sums) == 3:
        return
    state.save()
    if hvd.rank() == 0:
        Path("next").write_text("node:1\nhead:1\n" if len(state.sums) == 1 else "head:1\n")
        Path("next").replace("available")
    while True:
        state.commit()
        time.sleep(0.1)


name = sys.argv[1]
hvd.init()
if name == "elastic":
    state = hvd.elastic.TorchState(sums=[])
    move_from_node_to_head(state)
    sums = state.sums
else:
    sums = [count_ranks()]
host = socket.gethostname()
key, token = map(os.environ.get, ["_HOROVOD_SECRET_KEY", "_HOROVOD_SECRET_TOKEN"])
report = {"host": host, "sums": sums, "key": key, "token": token, "password": os.environ.get("LAB_PASSWORD")}
report["torch"] = [os.environ.get(each) for each in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")]
if name != "elastic":
    torch.distributed.init_process_group("gloo")
    torch.distributed.barrier()
Path(f"{name}-{host}-{hvd.rank()}.json").write_text(json.dumps(report))
