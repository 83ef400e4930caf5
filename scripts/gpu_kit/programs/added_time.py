"""What Horovod and DDP add to real models when the network is free: one rank, with the reduction forced on."""

import copy
import importlib
import importlib.util
import time
from collections.abc import Callable
from typing import Any

from checks.programs.evidence import collecting
from checks.programs.framework import connect, load

from .plain_nccl import join_process_group

SECONDS_PER_MODEL, STEPS_PER_ROUND = 12, 4
TUNED = {"gradient_as_bucket_view": True, "static_graph": True, "broadcast_buffers": False}
PACKAGES = {"resnet50": "torchvision", "gpt2": "transformers", "bert": "transformers"}


def build(name: str) -> tuple[Any, Callable[[Any], Any]]:
    """A model with random weights, and a function that gives its loss on one batch."""
    import torch

    package = importlib.import_module(PACKAGES[name])
    if name == "resnet50":
        images, labels = torch.randn(128, 3, 224, 224, device="cuda"), torch.randint(1000, (128,), device="cuda")
        return package.models.resnet50(), lambda model: torch.nn.functional.cross_entropy(model(images), labels)
    is_bert = name == "bert"
    tokens = torch.randint(30000, (32, 128) if is_bert else (8, 1024), device="cuda")
    model = package.BertForMaskedLM(package.BertConfig()) if is_bert else package.GPT2LMHeadModel(package.GPT2Config())
    return model, lambda model: model(input_ids=tokens, labels=tokens).loss


def seconds_per_step(hvd: Any, name: str) -> dict[str, list[float]]:
    import torch
    from torch.nn.parallel import DistributedDataParallel

    with torch.device("cuda"):
        model, loss_of = build(name)
    models = {"unconnected": model, "horovod": copy.deepcopy(model)}
    models["ddp"] = DistributedDataParallel(copy.deepcopy(model))
    models["tuned"] = DistributedDataParallel(copy.deepcopy(model), **TUNED)
    optimizers = {key: torch.optim.AdamW(each.parameters(), 1e-5) for key, each in models.items()}
    optimizers["horovod"] = hvd.DistributedOptimizer(optimizers["horovod"], models["horovod"].named_parameters())

    def run(key: str, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizers[key].zero_grad()
            with torch.autocast("cuda", torch.bfloat16):
                loss = loss_of(models[key])
            loss.backward()
            optimizers[key].step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    for key in models:
        run(key, 3)
    rounds, order, end = [], list(models), time.perf_counter() + SECONDS_PER_MODEL
    while time.perf_counter() < end:
        rounds.append({key: run(key, STEPS_PER_ROUND) for key in order})
        order.append(order.pop(0))
    return {key: [each[key] for each in rounds] for key in models}


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        connect(framework, evidence)
        import torch
        from horovod.torch._optim.settings import Settings

        Settings.has_peers = lambda _: True  # type: ignore[assignment, method-assign]
        join_process_group(evidence, rank=0)
        seconds = {}
        for name in (name for name, package in PACKAGES.items() if importlib.util.find_spec(package)):
            evidence.stage(f"timing {name}")
            seconds[name] = seconds_per_step(framework.hvd, name)
        evidence.record(seconds_per_step=seconds)
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
