"""Whether torch.distributed's back end `horovod` gives GPU tensors to NCCL, and trains to one process's weights."""

import copy
from typing import Any

from checks.programs.evidence import collecting
from checks.programs.framework import connect, load


def trial() -> dict[str, Any]:
    import torch
    import torch.distributed as dist
    from torch import nn
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    gpu = torch.device("cuda", torch.cuda.current_device())
    dist.init_process_group("horovod", device_id=gpu)  # so that a mesh's groups are split from this one
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    start = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8)).to(gpu, torch.float64)
    rows = torch.randn(size, 4, 64, dtype=torch.float64, device=gpu)

    def trained(model: nn.Module, rows: torch.Tensor) -> torch.Tensor:
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(rows).square().mean().backward()
            optimizer.step()
        return torch.cat([getattr(each, "full_tensor", each.detach)().flatten() for each in model.parameters()])

    def sums(group: Any) -> bool:
        tensors = [torch.ones(1000, device=device) for device in (gpu, "cpu")]
        for each in tensors:
            dist.all_reduce(each, group=group)
        return all(each.eq(dist.get_world_size(group)).all() for each in tensors)

    expected = trained(copy.deepcopy(start), rows)
    mesh = init_device_mesh("cuda", (1, size), mesh_dim_names=("copies", "shards"))
    ddp, sharded = nn.parallel.DistributedDataParallel(copy.deepcopy(start)), fully_shard(start, mesh=mesh)
    holds = {
        "the choice of back ends": dist.get_backend_config() == "cpu:horovod,cuda:nccl",
        "sums on both devices": sums(None),
        "sums in a new group": sums(dist.new_group()),
        "sums in a split group": sums(mesh.get_group("copies")),  # that of the shards is the default one
        "DDP's weights": torch.allclose(trained(ddp, rows[rank]), expected),
        "fully_shard's weights": torch.allclose(trained(sharded, rows[rank]), expected),
    }
    dist.barrier()
    dist.destroy_process_group()
    failures = {name: "wrong" for name, held in holds.items() if not held}
    return {"passed": len(holds) - len(failures), "failures": failures, "on_gpu": expected.is_cuda}


def main() -> None:
    with collecting() as evidence:
        connect(load(evidence), evidence)
        evidence.stage("training")
        evidence.record(trial=trial())


if __name__ == "__main__":
    main()
