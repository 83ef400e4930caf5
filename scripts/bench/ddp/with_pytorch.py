"""PyTorch's contenders. The peer is DistributedDataParallel with Gloo, as it comes and tuned."""

import copy
import importlib
import itertools
import os
from collections.abc import Callable

import horovod.torch as hvd
import torch
from torch import distributed, nn
from workloads import CLASSES, CONVOLUTIONS, MLP, PACKAGES, PERCEPTRONS, TRANSFORMER

Call = Callable[[], object]
TUNED = {"gradient_as_bucket_view": True, "static_graph": True, "broadcast_buffers": False}
WITH_ADAMW = ("transformer", "wide", "bert", "gpt2")


def connect_peer(rank: int, hosts: list[str]) -> None:
    port = os.environ.get("MASTER_PORT", "29500")
    distributed.init_process_group("gloo", f"tcp://{hosts[0]}:{port}", rank=rank, world_size=len(hosts))


def transformer(batch: int, tokens: int, width: int, heads: int, hidden: int, depth: int) -> tuple[list, torch.Tensor]:
    blocks = [nn.TransformerEncoderLayer(width, heads, hidden, dropout=0, batch_first=True) for _ in range(depth)]
    return [*blocks, nn.Flatten(), nn.Linear(tokens * width, CLASSES)], torch.randn(batch, tokens, width)


def convolutions(batch: int, pixels: int, stages: list[list[int]]) -> tuple[list, torch.Tensor]:
    layers, channels = [], 3
    for stage in stages:
        for filters in stage:
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU()]
            channels = filters
        layers.append(nn.MaxPool2d(2))
    return [*layers, nn.Flatten(), nn.Linear(channels, CLASSES)], torch.randn(batch, 3, pixels, pixels)


def mlp(batch: int, widths: list[int]) -> tuple[list, torch.Tensor]:
    layers = [layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return [*layers, nn.Linear(widths[-1], CLASSES)], torch.randn(batch, widths[0])


def from_package(name: str) -> tuple[list, torch.Tensor]:
    """Real models with random weights. The language models have two layers, to keep the benchmark short."""
    package = importlib.import_module(PACKAGES[name])
    if name in ("resnet50", "mobilenet"):
        make = package.models.resnet50 if name == "resnet50" else package.models.mobilenet_v3_large
        return [make()], torch.randn(4, 3, 64, 64)
    sizes = {"num_hidden_layers": 2, "num_labels": CLASSES, "pad_token_id": 0}
    config = package.BertConfig(**sizes) if name == "bert" else package.GPT2Config(**sizes)
    model = package.AutoModelForSequenceClassification.from_config(config)
    model.register_forward_hook(lambda _, inputs, outputs: outputs.logits)
    return [model], torch.randint(1, 30000, (2, 32))


MODELS = {
    "transformer": lambda: transformer(**TRANSFORMER),
    "convolutions": lambda: convolutions(**CONVOLUTIONS),
    "mlp": lambda: mlp(**MLP),
    "narrow": lambda: mlp(32, PERCEPTRONS["narrow"]),
    "wide": lambda: mlp(32, PERCEPTRONS["wide"]),
    "compiled": lambda: mlp(32, [512] * 9),
}


def build(name: str) -> tuple[list, torch.Tensor]:
    torch.manual_seed(0)
    return MODELS[name]() if name in MODELS else from_package(name)


def training_step(name: str, contender: str, layers: list, inputs: torch.Tensor) -> Call:
    torch.manual_seed(hvd.rank())
    labels = torch.randint(CLASSES, (len(inputs),))
    model = nn.Sequential(*layers)
    optimizer = (torch.optim.AdamW if name in WITH_ADAMW else torch.optim.SGD)(model.parameters(), 1e-5)
    if contender == "horovod":
        optimizer = hvd.DistributedOptimizer(optimizer, model.named_parameters())
    elif contender != "unconnected":
        model = nn.parallel.DistributedDataParallel(model, **(TUNED if contender == "tuned" else {}))
    model = torch.compile(model) if name == "compiled" else model

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


def training_steps(name: str) -> dict[str, Call]:
    contenders, built = ["horovod", "tuned", "unconnected", *["peer"] * (name in MODELS)], build(name)
    return {contender: training_step(name, contender, *copy.deepcopy(built)) for contender in contenders}


def allreduces(length: int) -> dict[str, Call]:
    ones = torch.ones(length)
    distributed.all_reduce(hvd.allreduce_(ones, name="check", op=hvd.Sum))
    if not ones.eq(hvd.size() ** 2).all():
        raise RuntimeError(f"Two sums of ones over the ranks gave {ones}")
    values = torch.zeros(length)
    return {
        "horovod": lambda: hvd.allreduce_(values, name="values", op=hvd.Sum),
        "peer": lambda: distributed.all_reduce(values),
    }
