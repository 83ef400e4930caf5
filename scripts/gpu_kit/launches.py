"""Starts a program's ranks on this host, and reads what they recorded."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from checks.judge.launch import Launch

from .build import PACKAGE, ROOT, Builder

_ON_LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
# NCCL refuses two ranks on one GPU only if they have the same host ID. With different ones it takes them for two
# nodes, so it must be kept to sockets, and from looking for an NVLink between the "nodes".
_AS_TWO_NODES = {"NCCL_NET": "Socket", "NCCL_IB_DISABLE": "1", "NCCL_MNNVL_ENABLE": "0", "NCCL_NVLS_ENABLE": "0"}


@dataclass(frozen=True)
class Layout:
    device: str
    ranks: int
    gpus_per_node: int = 0
    shared_gpu: bool = False
    examine_nodes: bool = False

    @classmethod
    def on_gpus(cls, count: int) -> "Layout":
        """A rank for each GPU, or two ranks on the only one."""
        return cls("gpu", max(2, count), count, shared_gpu=count == 1)

    def with_one_rank(self) -> "Layout":
        return replace(self, ranks=1, shared_gpu=False)


def command_line(mpirun: Path, layout: Layout, program: list[str]) -> list[str]:
    if layout.ranks == 1:
        return program  # so that a launcher that doesn't work here can't fail the fallback too
    words = [str(mpirun), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    if not layout.shared_gpu:
        return [*words, "-n", str(layout.ranks), *program]
    for rank in range(layout.ranks):
        variables = [f"{name}={value}" for name, value in (_AS_TWO_NODES | {"NCCL_HOSTID": f"rank-{rank}"}).items()]
        words += ["-n", "1", "env", *variables, *program, ":"]
    return words[:-1]


def launch(builder: Builder, folder: Path, module: str, layout: Layout, variables: dict[str, str]) -> Launch:
    folder.mkdir(parents=True)
    # A rank that hangs leaves its traceback, if it notices before the stage's time is up.
    stall_seconds = max(10, int(builder.results.seconds_left / 2))
    options: dict[str, object] = {"framework": "pytorch", "nodes": 1, "network": None, "cores_per_rank": None}
    options |= {"stall_seconds": stall_seconds, "sweep_kib": 65536 if layout.device == "gpu" else 1024}
    (folder / "options.json").write_text(json.dumps(options | asdict(layout)))

    program = [str(builder.python), "-m", module, str(folder)]
    words = command_line(builder.mpi / "bin" / "mpirun", layout, program)
    if build := builder.results.stages["build"].facts.get("folder"):
        words = ["bash", "-c", '. "$0" && exec "$@"', f"{build}/activate.sh", *words]
    # The node's own variables stay, since they may lead to its driver. Horovod's could switch the event loop off.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HOROVOD_", "OMPI_", "PMIX_"))}
    env |= {"PYTHONPATH": f"{ROOT}:{PACKAGE.parent}", "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
    code, output = builder.results.execute(words, env | _ON_LOOPBACK | variables)
    (folder / "output.txt").write_text(output, errors="replace")
    (folder / "exit").write_text(str(code))
    for traceback in folder.glob("*.hang"):
        builder.results.write_to_log(traceback.read_text(errors="replace"))
    return Launch.read(folder)
