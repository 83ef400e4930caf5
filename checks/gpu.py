"""Each rank has its own GPU, collectives work on GPU tensors, and NCCL uses the network that the site declares."""

from typing import Any

import reframe as rfm
from reframe.core.builtins import parameter

from .base import FRAMEWORKS, HorovodCheck
from .judge import gpu, network
from .judge.claims import Claims
from .judge.launch import Launch


@rfm.simple_test
class HorovodGpu(HorovodCheck):
    descr = "Horovod on GPUs"
    framework = parameter(FRAMEWORKS)
    tags = {"horovod", "gpu"}
    time_limit = "15m"
    claim_names: tuple[str, ...] = ("gpu-placement", "gpu-collectives", "nccl-network")

    def launch_options(self, nodes: int) -> dict[str, Any]:
        return super().launch_options(nodes) | {"ddp": self.framework == "pytorch"}

    def plan_launches(self) -> None:
        if self.framework == "pytorch":
            self.claim_names = (*self.claim_names, "gpu-ddp")
        if not self.gpus_per_node:
            self.skip_all("the site declares no GPU for this partition")
        self.add_launch_that_examines_nodes("correctness", self.nodes_for_two_ranks("gpu"))

    def claims(self, launches: list[Launch]) -> Claims:
        (launch,) = launches

        def collectives() -> str:
            found = gpu.device_collectives(launch)
            self.measurements = network.measurements(launch)
            return found

        return {
            "gpu-placement": lambda: gpu.placement(launch),
            "gpu-collectives": collectives,
            "nccl-network": lambda: gpu.nccl_network(launch, launch.nccl_log),
            **({"gpu-ddp": lambda: gpu.device_ddp(launch)} if self.framework == "pytorch" else {}),
        }
