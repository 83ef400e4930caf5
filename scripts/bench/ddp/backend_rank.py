"""One rank, with the arguments of rank.py: the back end `horovod` of torch.distributed, whose peer is Gloo's."""

import copy
import json
import sys
from functools import partial
from pathlib import Path

import torch
import with_pytorch
from horovod.torch_backend import transport
from rank import Call, Rank, busy_processes
from torch import distributed, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from workloads import ALLREDUCE_BYTES, BACKEND_MODELS, CLASSES


def collectives(size: int, group: distributed.ProcessGroup) -> dict[str, Call]:
    """The size is that of a rank's largest tensor or list."""
    ranks, is_root = group.size(), group.rank() == 0
    whole = torch.zeros(size // 4 // ranks * ranks)
    part, parts = whole.chunk(ranks)[0].clone(), [each.clone() for each in whole.chunk(ranks)]
    arguments = {
        "all_reduce": (whole,),
        "broadcast": (whole, 0),
        "reduce": (whole, 0),
        "all_gather": (parts, part),
        "all_gather_into_tensor": (whole, part),
        "reduce_scatter": (part, parts),
        "reduce_scatter_tensor": (part, whole),
        "gather": (part, parts if is_root else None, 0),
        "scatter": (part, parts if is_root else None, 0),
        "all_to_all_single": (whole.clone(), whole),
    }
    return {name: partial(getattr(distributed, name), *each, group=group) for name, each in arguments.items()}


def training_step(way: str, name: str, group: distributed.ProcessGroup | None, built: tuple) -> Call:
    layers, inputs = copy.deepcopy(built)
    model, labels = nn.Sequential(*layers), torch.randint(CLASSES, (len(inputs),))
    if group and way == "ddp":
        model = nn.parallel.DistributedDataParallel(model, process_group=group)
    elif group:
        for each in [*(layer for layer in model if list(layer.parameters())), model]:
            fully_shard(each, mesh=DeviceMesh.from_group(group, "cpu"))
    optimizer = (torch.optim.AdamW if name in with_pytorch.WITH_ADAMW else torch.optim.SGD)(model.parameters(), 1e-5)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


class BackendRank(Rank):
    def __init__(self, hosts: list[str]) -> None:
        super().__init__("pytorch", hosts)
        self.groups = {"horovod": distributed.new_group(backend="horovod"), "peer": distributed.group.WORLD}
        if (found := transport(self.groups["horovod"])) != "MPI" and len(set(hosts)) > 1:
            sys.exit(f"The nodes talk through {found}.")

    def contenders(self, workload: str) -> dict[str, Call]:
        kind, _, of = workload.partition(" ")
        self.workload_seconds = 2 if of in BACKEND_MODELS else 0
        if kind == "barrier":
            return {name: partial(distributed.barrier, group) for name, group in self.groups.items()}
        if of in ALLREDUCE_BYTES:
            return {name: collectives(ALLREDUCE_BYTES[of], group)[kind] for name, group in self.groups.items()}
        built = with_pytorch.build(of)
        groups = self.groups | ({"unconnected": None} if kind == "ddp" else {})  # shards also save the optimizer work
        return {name: training_step(kind, of, group, built) for name, group in groups.items()}


def main() -> None:
    _, hosts, rounds, busy, output, *chosen = sys.argv[1:]
    rank = BackendRank(hosts.split(","))
    sizes = [each for each in chosen if each in ALLREDUCE_BYTES]
    workloads = ["barrier"] * bool(sizes)
    workloads += [f"{kind} {size}" for kind in collectives(0, rank.groups["peer"]) for size in sizes]
    workloads += [f"ddp {each}" for each in chosen if each in BACKEND_MODELS]
    workloads += [f"fully_shard {each}" for each in chosen if each in ("transformer", "mlp")]
    with busy_processes(int(busy)):
        samples = {workload: rank.samples(workload, int(rounds)) for workload in workloads}
    if rank.mpi.rank == 0:
        Path(output).write_text(json.dumps(samples))
    distributed.destroy_process_group()
    rank.framework.hvd.shutdown()
    rank.mpi.finalize()


if __name__ == "__main__":
    main()
