"""Usage: alone.py STEP...  What a rank does, in order."""

import os
import sys

import torch

model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def horovod():
    global hvd
    import horovod.torch as hvd

    hvd.init()


def first_rank_only():
    if os.environ["LOCAL_RANK"] != "0":
        barrier()
        sys.exit()


def barrier():
    hvd.barrier()


def wrap():
    global optimizer
    optimizer = hvd.DistributedOptimizer(optimizer, model.named_parameters())


def group():
    torch.distributed.init_process_group("horovod")


def loop():
    optimizer.step()


def accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator()
    replica, prepared = accelerator.prepare(model, optimizer)
    accelerator.backward(replica(torch.ones(1)).sum())
    prepared.step()
    print(f"<a group of {accelerator.num_processes}>")


def lightning():
    import lightning

    class Task(lightning.LightningModule):
        def training_step(self, batch):
            return model(batch).sum()

        def configure_optimizers(self):
            return optimizer

    lightning.Trainer(max_epochs=1, barebones=True).fit(Task(), torch.ones(2, 1))


for step in sys.argv[1:]:
    globals()[step]()
