"""Seeded random programs that combine the optimizer's features, on any number of ranks.

A program is drawn first, alike in every process, because a rank that has joined leaves part of it out. The plain
process computes each rank's gradients in turn, and combines them by the reduction's formula.
"""

import contextlib
import copy
import functools
import io
import random
from dataclasses import dataclass

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from oracle import case

from .common import DOUBLE, Heads, batch, device, error, outcome
from .random_sequences import OPTIMIZERS

MOST_RANKS = 8
FORMULAS = {"Average": torch.add, "Sum": torch.add, "Min": torch.minimum, "Max": torch.maximum, "Product": torch.mul}


class Doubling:
    """A compression that loses nothing."""

    compress = staticmethod(lambda tensor: (tensor * 2, 0.5))
    decompress = staticmethod(lambda tensor, factor: tensor * factor)


class Model(Heads):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(6, 4, sparse=True, dtype=DOUBLE)
        self.anchors = nn.ParameterList(torch.ones(1, dtype=DOUBLE) for _ in range(3))  # one for each optimizer


@dataclass
class Step:
    passes: list  # for each rank, a (head, uses the table, is checkpointed) for each backward pass
    is_even: bool  # all ranks have as many passes, and each of those reaches every optimizer
    way: str
    cleared_by: str
    overflowing: int | None
    data: int


class Program:
    def __init__(self, seed, hvd, members, process_set=None):
        self.hvd, self.members, self.process_set = hvd, members, process_set
        self.random = draw = random.Random(seed)
        self.op = draw.choice(["Average"] * 4 + ["Sum"] * 3 + ["Min", "Max", "Product"])
        self.adds = FORMULAS[self.op] is torch.add
        self.model = Model()
        self.scaler = torch.amp.GradScaler(device(), 4, growth_interval=3, enabled=self.adds and draw.random() < 0.25)
        self.scaler.scale(torch.ones(1))
        self.make_optimizers()

    def make_optimizers(self):
        model, draw = self.model, self.random
        model.zero_grad()
        first = [model.anchors[0], *model.trunk.parameters(), model.heads[0].weight]
        shared = [model.trunk.bias] * (draw.random() < 0.3)
        second = [model.anchors[1], *model.heads[1].parameters(), *shared]
        self.optimizers = [draw.choice(OPTIMIZERS)(each) for each in (first, second)[: draw.randint(1, 2)]]
        self.optimizers += [torch.optim.SGD([model.anchors[2], model.table.weight], 0.05)] * (draw.random() < 0.6)
        self.wrap()

    def wrap(self):
        draw, self.declared = self.random, []
        for index, optimizer in enumerate(self.optimizers):
            self.declared.append(draw.choice([1, 1, 2, 3]))
            options = {
                "backward_passes_per_step": self.declared[-1],
                "groups": draw.choice([None, None, 2, 9, [optimizer.param_groups[0]["params"][:2]]]),
                "sparse_as_dense": draw.random() < 0.3,
                "gradient_predivide_factor": draw.choice([1.0, 4.0]) if self.op == "Average" else 1.0,
                **({"compression": Doubling} if draw.random() < 0.3 and self.op != "Product" else {}),
            }
            names = draw.choice([None, self.model.named_parameters()])
            if self.hvd:
                options |= {"op": getattr(self.hvd, self.op), "process_set": self.process_set}
                self.optimizers[index] = self.hvd.DistributedOptimizer(optimizer, names, **options)

    def draw_step(self):
        draw, scales = self.random, self.scaler.is_enabled()
        is_even = draw.random() < 0.6
        most = 4 if is_even and self.adds else min(self.declared)
        counts = [draw.randint(1, most)] * MOST_RANKS
        counts = counts if is_even else [draw.randint(scales, most) for _ in counts]
        routes = [[(draw.randrange(3), draw.random() < 0.6, draw.random() < 0.2) for _ in range(n)] for n in counts]
        passes = [routes[0][:1] * n for n in counts] if routes[0] and draw.random() < 0.5 else routes
        way = draw.choice(["plain", "synchronized", "clipped", *["closure"] * (not scales), *["skipped"] * is_even])
        cleared_by = draw.choice(["optimizer", "optimizer with zeros", "model", *["model with zeros"] * is_even])
        overflowing = draw.randrange(3) if scales and draw.random() < 0.2 else None
        return Step(passes, is_even, way, cleared_by, overflowing, draw.randrange(1000))

    def backward(self, step, rank, count=None):
        for number, (head, uses_table, is_checkpointed) in enumerate(step.passes[rank][:count]):
            rows = batch(step.data + 1000 * (rank + MOST_RANKS * number)).requires_grad_()
            rows = checkpoint(self.model.trunk, rows, use_reentrant=True) if is_checkpointed else rows
            rows = rows + self.model.table(torch.tensor([(rank + step.data + head) % 6])) if uses_table else rows
            loss = error(self.model(rows, head)) / 4
            if step.is_even or self.scaler.is_enabled():
                loss = loss + sum((anchor * rows[0, 0]).sin().sum() for anchor in self.model.anchors)
            self.scaler.scale(loss * (float("inf") if rank == step.overflowing else 1)).backward()

    def backward_for_all(self, step, counts):
        parameters = list(self.model.parameters())
        before, by_rank = [each.grad for each in parameters], []
        for rank, count in counts.items():
            self.model.zero_grad()
            self.backward(step, rank, count)
            by_rank.append([each.grad for each in parameters])
        for parameter, earlier, gradients in zip(parameters, before, zip(*by_rank, strict=True), strict=True):
            parameter.grad = earlier
            if any(each is not None for each in gradients):
                dense = [torch.zeros_like(parameter) if each is None else each.to_dense() for each in gradients]
                result = functools.reduce(FORMULAS[self.op], dense)
                parameter.grad = result / len(self.members) if self.op == "Average" else result

    def take_step(self, step, counts):
        """`counts` has the ranks that take part: how many passes each runs before it joins, or None if it goes on."""
        for each in [self.model] if "model" in step.cleared_by else self.optimizers:
            each.zero_grad(set_to_none="zeros" not in step.cleared_by)
        if self.hvd:
            backward = functools.partial(self.backward, step, self.hvd.rank(), counts[self.hvd.rank()])
        else:
            backward = functools.partial(self.backward_for_all, step, counts)
        if self.hvd and counts[self.hvd.rank()] is not None:
            backward()
        elif step.way == "closure":
            self.optimizers[0].step(lambda: backward())
            for optimizer in self.optimizers[1:]:
                optimizer.step()
        else:
            backward()
            if step.way != "skipped":
                self.apply(step, someone_joins=any(count is not None for count in counts.values()))

    def apply(self, step, someone_joins):
        ends_with_a_round = step.is_even and not any(len(step.passes[0]) % each for each in self.declared)
        is_reduced = ends_with_a_round and not someone_joins
        with contextlib.ExitStack() as stack:
            if self.hvd and (step.way == "synchronized" or (step.way == "clipped" and not is_reduced)):
                for optimizer in self.optimizers:
                    optimizer.synchronize()
                    stack.enter_context(optimizer.skip_synchronize())
            if step.way == "clipped":
                self.scaler.unscale_(self.optimizers[0])
                nn.utils.clip_grad_norm_(self.optimizers[0].param_groups[0]["params"], 0.2)
            for optimizer in self.optimizers:
                self.scaler.step(optimizer)
        self.scaler.update()

    def epoch(self):
        draw = self.random
        steps = [step for _ in range(draw.randint(1, 3)) for step in [self.draw_step()] * draw.choice([1, 1, 2, 5])]
        joins = draw.random() < 0.5
        # A rank's GradScaler catches up only if the optimizer has met it.
        fewest = next((i + 1 for i, step in enumerate(steps) if step.way != "skipped"), len(steps))
        fewest *= self.scaler.is_enabled()
        lengths = [draw.randint(fewest, len(steps)) if joins else len(steps) for _ in range(MOST_RANKS)]
        last_passes = [draw.randint(0, 2) * self.adds for _ in lengths]
        for number, step in enumerate(steps):
            counts = {rank: None for rank in self.members if number < lengths[rank]}
            if counts and step.way != "skipped":
                counts |= {r: last_passes[r] for r in self.members if number == lengths[r] and last_passes[r]}
            if self.hvd.rank() in counts if self.hvd else counts:
                self.take_step(step, counts)
            elif self.hvd and number == lengths[self.hvd.rank()] and counts:
                self.model.zero_grad()  # or join() would hand in the gradients of a step that was skipped
        if joins and self.hvd:
            self.hvd.join()

    def freeze_or_unfreeze(self):
        parameter = self.random.choice([*self.model.trunk.parameters(), *self.model.heads.parameters()])
        parameter.requires_grad_(not parameter.requires_grad)

    def add_group(self):
        added = self.random.choice(list(self.model.heads[2].parameters()))
        if not any(added is each for group in self.optimizers[0].param_groups for each in group["params"]):
            added.grad = None
            self.optimizers[0].add_param_group({"params": [added], "lr": 0.01})

    def change_rate(self):
        self.random.choice(self.optimizers).param_groups[0]["lr"] *= 0.7

    def resume_from_a_checkpoint(self):
        file = io.BytesIO()
        torch.save([each.state_dict() for each in (self.model, *self.optimizers)], file)
        for each, state in zip((self.model, *self.optimizers), torch.load(io.BytesIO(file.getvalue())), strict=True):
            each.load_state_dict(state)

    def go_on_with_a_copy(self):
        self.model, self.optimizers = copy.deepcopy((self.model, self.optimizers))

    def run(self):
        changes = [self.make_optimizers, self.wrap, self.freeze_or_unfreeze, self.add_group, self.change_rate]
        changes += [self.resume_from_a_checkpoint, self.go_on_with_a_copy]
        for _ in range(5):
            self.epoch()
            self.random.choice(changes)()
        return outcome(self.model, *self.optimizers, self.scaler)


@case(each=[*range(20), 982])
def combined_features(world, seed):
    return Program(seed, world.hvd, [0, 1], world.hvd and world.hvd.global_process_set).run()
