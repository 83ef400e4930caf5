"""What the benchmark's ranks would report on a machine far larger than any test has. The figures are made up."""

import random
from datetime import timedelta

from checks.judge import network, scaling
from checks.judge.causes import causes
from checks.judge.claims import decide
from checks.judge.launch import Launch
from hvdkit.results.runs import Check, Run, Series, Sweep
from support.stored import FIRST_NIGHT

MODULE = "horovod/0.28.1-tensorflow-openmpi"
GRADIENTS = 100 << 20
STEP_SECONDS = 0.2


def launch(nodes, ranks_per_node=4, slow_node=None, link=12e9, seed=0):
    """A step is the slowest rank's computing, then an allreduce over links of `link` bytes a second."""
    noise, ranks = random.Random(seed + nodes), nodes * ranks_per_node

    def around(seconds):
        return [seconds * noise.uniform(0.99, 1.01) for _ in range(3)]

    def allreduce(size):
        seconds = 2e-4 * ranks.bit_length() + size * 2 * (ranks - 1) / ranks / (link if nodes > 1 else 1e11)
        return {"bytes": size, "seconds": around(seconds), "right": True, "tcp_bytes": 0}

    speeds = [2.5 * STEP_SECONDS if node == slow_node else STEP_SECONDS for node in range(nodes)]
    sweep = [allreduce(1024 * 4**power) for power in range(9)]
    step = max(speeds) + allreduce(GRADIENTS)["seconds"][0]
    shared = {"size": ranks, "parameters": GRADIENTS // 4, "sweep": sweep, "exchange": sweep[-1], "finished": True}
    reports = [
        {"rank": rank, "host": f"nid{rank // ranks_per_node:04}", "cores": [rank % ranks_per_node], **shared}
        | {"alone": around(speeds[rank // ranks_per_node]), "together": around(step)}
        for rank in range(ranks)
    ]
    options = {"nodes": nodes, "ranks": ranks, "batch": 64, "cores_per_rank": 1, "network": "infiniband"}
    return Launch(options | {"framework": "tensorflow", "device": "gpu"}, reports)


def judged_run(counts, module=MODULE, day=0, **faults):
    """Through the same judges as a real job."""
    launches = [launch(nodes, seed=day, **faults) for nodes in counts]
    points, largest = scaling.points([scaling.Throughput.of(each) for each in launches]), launches[-1]
    claims = {
        "allreduce-sweep:tensorflow": lambda: network.allreduce_sweep(largest),
        "synthetic:tensorflow": lambda: scaling.throughput(points),
        "synthetic-scaling:tensorflow": lambda: scaling.efficiency(points, 0.75, largest),
    }
    workload = {"benchmark": "synthetic", "framework": "tensorflow", "workload": "resnet50, batch 64, gpu"}
    return Run(
        module=module,
        build=f"{module}-20260101.aaaa",
        partition="gpu",
        started=FIRST_NIGHT + timedelta(days=day),
        checks=[Check(**verdict) for verdict in decide(claims)],
        series=[Series(**workload, points=points, causes=causes(largest))],
        sweeps=[Sweep(**network.measurements(largest))],
    )
