"""Usage: libraries.py CASE...  Each case prints its result, which one process and several must agree on."""

import copy
import json
import os
import sys

import torch
import torch.distributed as dist
from problem import batch_size, data
from problem import model as untrained

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
OWN = torch.utils.data.default_collate(data[RANK::SIZE])


def train(model, optimizer, steps=4):
    for _ in range(steps):
        optimizer.zero_grad()
        model(**OWN)["loss"].backward()
        optimizer.step()


def zero():
    from torch.distributed.optim import ZeroRedundancyOptimizer

    model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(untrained))
    train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1, momentum=0.9))
    return RANK == 0, model.module.weight


def sharded():
    from torch.distributed.fsdp import fully_shard

    torch.manual_seed(1)
    model = fully_shard(type(untrained)(4, 1))
    return model, torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def fsdp():
    model, optimizer = sharded()
    train(model, optimizer)
    return RANK == 0, model.weight.full_tensor()


def checkpoint():
    import torch.distributed.checkpoint as checkpoints
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    model, optimizer = sharded()
    train(model, optimizer, steps=2)
    checkpoints.save({"both": list(get_state_dict(model, optimizer))}, checkpoint_id="checkpoint")
    model, optimizer = sharded()
    state = list(get_state_dict(model, optimizer))
    checkpoints.load({"both": state}, checkpoint_id="checkpoint")
    set_state_dict(model, optimizer, model_state_dict=state[0], optim_state_dict=state[1])
    train(model, optimizer, steps=2)
    return RANK == 0, model.weight.full_tensor()


def torchmetrics():
    from torchmetrics.regression import MeanSquaredError, SpearmanCorrCoef

    metrics = [MeanSquaredError(), SpearmanCorrCoef()]  # one sums its state, and one gathers it
    for metric in metrics:
        metric.update(OWN["x"][:, 0], OWN["y"][:, 0])
    return RANK == 0, torch.stack([metric.compute() for metric in metrics])


def accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(), copy.deepcopy(untrained)
    loader, optimizer = torch.utils.data.DataLoader(data, batch_size), torch.optim.SGD(model.parameters(), lr=0.1)
    replica, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch in [*loader] * 4:
        optimizer.zero_grad()
        accelerator.backward(replica(**batch)["loss"])
        optimizer.step()
    return accelerator.is_main_process, model.weight


def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(OWN["x"].numpy(), OWN["y"].numpy(), batch_size=64, epochs=4, shuffle=False, verbose=0)
    return RANK == 0, model.get_weights()[0]


dist.init_process_group("horovod")
assert SIZE == 1 or sys.modules["horovod.torch_backend"].transport() == "MPI"
for name in sys.argv[1:]:
    writes, result = globals()[name]()
    if writes:
        print(f"{name}: {json.dumps([result.flatten().tolist()])}", flush=True)
