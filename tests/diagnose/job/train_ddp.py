"""Usage: train_ddp.py BACKEND. As train.py, with DistributedDataParallel. The back end `none` joins no other rank."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

model = torch.nn.Linear(4, 1)
if sys.argv[1] == "none":
    torch.optim.SGD(model.parameters()).step()
    sys.exit()
dist.init_process_group(sys.argv[1])
model = torch.nn.parallel.DistributedDataParallel(model)
while True:
    time.sleep(0.05)
    if dist.get_rank() == 1:
        time.sleep(0.3)  # line: lags
        if Path("asleep").exists():
            Path("fell-asleep").touch()
            time.sleep(600)  # line: sleeps
    model(torch.ones(4)).sum().backward()  # line: reduces
    Path("training").touch()
