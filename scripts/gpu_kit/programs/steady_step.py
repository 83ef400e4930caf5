"""Whether steady steps on a stream of their own leave the host free, and give the right weights."""

import copy
from typing import Any

from checks.programs.evidence import collecting
from checks.programs.framework import connect, load

WIDTH, LAYERS, BUCKETS = 1024, 6, 3
FIRST_STEPS, STEADY_STEPS = 3, 4  # the guard, which does wait, looks at the second
BUSY_CYCLES = 2 * 10**9  # about a second


def train(hvd: Any) -> dict[str, Any]:
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))).cuda()
    twin, rows = copy.deepcopy(model), torch.randn(hvd.size(), 16, WIDTH, device="cuda")
    start = nn.utils.parameters_to_vector(model.parameters()).detach()
    plain = torch.optim.SGD(twin.parameters(), 0.1)
    optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), 0.1), groups=BUCKETS)

    def steps(count: int, model: Any, optimizer: Any, rows: Any) -> None:
        for _ in range(count):
            optimizer.zero_grad()
            (model(rows) - 1).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()

    steps(FIRST_STEPS + STEADY_STEPS, twin, plain, rows)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        steps(FIRST_STEPS, model, optimizer, rows[hvd.rank()])
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY_CYCLES)
        (idle_again := torch.cuda.Event()).record()
        torch.cuda.set_sync_debug_mode("error")  # sees PyTorch's waits, and the event sees Horovod's
        steps(STEADY_STEPS, model, optimizer, rows[hvd.rank()])
        torch.cuda.set_sync_debug_mode("default")
        host_waited = idle_again.query()
    torch.cuda.synchronize()
    got, want = (nn.utils.parameters_to_vector(each.parameters()).detach() for each in (model, twin))
    failures = {"the host": "waited for the GPU"} if host_waited else {}
    if not (error := float((got - want).norm() / (want - start).norm())) < 1e-3:
        failures["the weights"] = f"are off by {error:.2g} of the way that they moved"
    return {"passed": 2 - len(failures), "failures": failures, "on_gpu": got.is_cuda}


def main() -> None:
    with collecting() as evidence:
        framework = load(evidence)
        connect(framework, evidence)
        evidence.stage("training")
        evidence.record(trial=train(framework.hvd))


if __name__ == "__main__":
    main()
