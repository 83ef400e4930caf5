"""`backend_training.py FOLDER`: PyTorch's ways to train on the back end, against one process with all the data.

Each rank prints the cases that went wrong.
"""

import copy
import sys
from datetime import timedelta
from pathlib import Path

import horovod.torch as hvd
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from backend_cases import case, run_cases
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP

try:
    from torch.distributed.fsdp import fully_shard
except ImportError:  # before PyTorch 2.6
    from torch.distributed._composable.fsdp import fully_shard

FOLDER = Path(sys.argv[1])
torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
dist.init_process_group("horovod", timeout=timedelta(seconds=120))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
ROWS = 4


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(7, 130), nn.Tanh(), nn.Linear(130, 101), nn.Tanh(), nn.Linear(101, 1))


def adam(model):
    return torch.optim.Adam(model.parameters(), 0.01)


def train(model, optimizer, steps=range(4), ranks=(RANK,)):
    for step in steps:
        rows = torch.randn(SIZE, ROWS, 7, generator=torch.Generator().manual_seed(step))[list(ranks)].flatten(0, 1)
        optimizer.zero_grad()
        (model(rows) - rows.sum(1, keepdim=True)).square().mean().backward()
        optimizer.step()
    return model


def assert_like(model, expected, tolerance=1e-9):
    for found, right in zip(model.parameters(), expected.parameters(), strict=True):
        whole = found.full_tensor() if hasattr(found, "full_tensor") else found
        assert torch.allclose(whole, right, rtol=0, atol=tolerance), (whole - right).abs().max()


ALONE = network()
train(ALONE, adam(ALONE), ranks=range(SIZE))


@case
def ddp():
    for options in [{}, {"find_unused_parameters": True}, {"gradient_as_bucket_view": True, "static_graph": True}]:
        model = DDP(network(seed=RANK), bucket_cap_mb=0.01, **options)
        assert_like(train(model, adam(model)), ALONE)


@case
def ddp_with_hooks():
    model = DDP(network())
    model.register_comm_hook(None, default_hooks.allreduce_hook)
    assert_like(train(model, adam(model)), ALONE)
    model = DDP(network(), bucket_cap_mb=0.01)
    model.register_comm_hook(powerSGD_hook.PowerSGDState(None, 2, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook)
    first = copy.deepcopy(train(model, adam(model)).module)
    for each in first.parameters():
        dist.broadcast(each.detach(), 0)
    assert_like(model, first, tolerance=0)


@case
def ddp_with_uneven_data():
    model, expected = DDP(network()), network()
    with model.join():
        train(model, torch.optim.SGD(model.parameters(), 0.1), range(3 if RANK == 0 else 2))
    train(expected, torch.optim.SGD(expected.parameters(), 0.1), range(2), range(SIZE))
    train(expected, torch.optim.SGD(expected.parameters(), 0.1 / SIZE), [2], [0])
    assert_like(model, expected)


@case
def ddp_with_sparse_gradients():
    torch.manual_seed(0)
    expected = nn.Embedding(SIZE + 2, 3, sparse=True)
    model = DDP(copy.deepcopy(expected))
    for each, rows in [(model, [[0, RANK]]), (expected, [[0, rank] for rank in range(SIZE)])]:
        each(torch.tensor(rows)).square().mean().backward()
        torch.optim.SGD(each.parameters(), 0.1).step()
    assert_like(model, expected)


@case
def zero_redundancy_optimizer():
    model = DDP(network())
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.01)
    assert_like(train(model, optimizer), ALONE)
    optimizer.consolidate_state_dict()
    assert RANK != 0 or len(optimizer.state_dict()["state"]) == 6


def sharded(seed=0, shape=(SIZE,)):
    model, mesh = network(seed), init_device_mesh("cpu", shape, mesh_dim_names=("copies", "shards")[-len(shape) :])
    for each in [*model[::2], model]:
        fully_shard(each, mesh=mesh)
    return model


def shards_on_cpus():
    return torch.__version__ >= "2.6"


@case
def fully_sharded():
    for shape in [(SIZE,), (2, SIZE // 2) if SIZE % 2 == 0 else (1, SIZE)] * shards_on_cpus():
        model = sharded(shape=shape)
        assert_like(train(model, adam(model)), ALONE)


@case
def a_checkpoint_resumes_in_another_layout():
    def state_of(model, optimizer):
        return dict(zip(["model", "optimizer"], get_state_dict(model, optimizer), strict=True))

    model = sharded() if shards_on_cpus() else DDP(network())
    train(model, optimizer := adam(model), range(2))
    checkpoint.save(state_of(model, optimizer), checkpoint_id=FOLDER / "blocking")
    checkpoint.async_save(state_of(model, optimizer), checkpoint_id=FOLDER / "async").result()
    for name in ("blocking", "async"):
        model = DDP(network(seed=1))
        checkpoint.load(state := state_of(model, optimizer := adam(model)), checkpoint_id=FOLDER / name)
        set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
        assert_like(train(model, optimizer, range(2, 4)), ALONE)


@case
def a_parameter_is_not_reduced_by_ddp_and_by_horovods_optimizer():
    def wrapped(model):
        return hvd.DistributedOptimizer(adam(model), model.named_parameters())

    def added_later(model, add):
        replica, optimizer = DDP(model), wrapped(network())
        add(optimizer, list(model.parameters()))
        return replica, optimizer

    hvd.init()
    for both in [
        lambda model: (DDP(model), wrapped(model)),
        lambda model: (wrapped(model), DDP(model))[::-1],
        lambda model: added_later(model, lambda optimizer, more: optimizer.add_param_group({"params": more})),
        lambda model: added_later(model, lambda optimizer, more: optimizer.param_groups[0]["params"].extend(more)),
    ]:
        try:
            train(*both(network()))
        except ValueError as error:
            assert "DistributedDataParallel" in str(error) and "0.weight" in str(error), error
        else:
            raise AssertionError("reduced twice")
    one, other = network(), DDP(network())
    assert_like(train(one, wrapped(one)), ALONE)
    assert_like(train(other, adam(other)), ALONE)


run_cases()
dist.destroy_process_group()
