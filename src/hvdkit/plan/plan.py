"""Everything that a build will do, as a pure function of the site and the environment."""

from hvdkit.plan.compatibility import check_compatibility
from hvdkit.plan.environment import Environment
from hvdkit.plan.nccl_network import NcclPlugin
from hvdkit.plan.recipe import horovod_variables, recipe
from hvdkit.plan.target import Target
from hvdkit.plan.variables import build_settings, run_settings, warnings_for_ignored
from hvdkit.probe.toolchain import Compiler, Cuda, Nccl
from hvdkit.record import Record
from hvdkit.settings import Setting
from hvdkit.site.model import GpuMode
from hvdkit.site.mpi import Mpi


class Plan(Record):
    module: str  # horovod/0.28.1-tensorflow-openmpi
    horovod: str
    environment: Environment
    mpi: Mpi
    compiler: Compiler
    gpu: GpuMode
    cuda: Cuda | None
    cuda_arch: list[int]
    nccl: Nccl | None
    nccl_plugin: NcclPlugin | None = None
    modules: list[str]
    modules_form_a_hierarchy: bool = False  # some of them add folders to MODULEPATH
    build_env: list[Setting]
    run_env: list[Setting]
    warnings: list[str]
    event_loop: bool = False  # whether Horovod's background loop is event-driven by default; the audit checks it

    @property
    def features(self) -> list[str]:
        """What each extension must report as built, and nothing else."""
        return horovod_variables.features(self.environment.gloo, mpi=True, gpu_operations=self.gpu)


def make_plan(target: Target, environment: Environment) -> Plan:
    nccl = (target.nccl or environment.nccl) if target.gpu == "nccl" else None
    warnings = check_compatibility(target, environment, nccl)
    gpu = [] if target.gpu == "none" else [target.gpu]
    return Plan(
        module="horovod/" + "-".join([recipe().version, environment.name, target.mpi.name, *gpu]),
        horovod=recipe().version,
        environment=environment,
        mpi=target.mpi,
        compiler=target.compiler,
        gpu=target.gpu,
        event_loop=target.gpu == "none" or "tensorflow" not in environment.frameworks,
        cuda=target.cuda,
        cuda_arch=target.cuda_arch,
        nccl=nccl,
        nccl_plugin=target.network.plugin,
        modules=target.modules.names,
        modules_form_a_hierarchy=any(module.opens for module in target.modules.each),
        build_env=build_settings(target, environment, nccl),
        run_env=run_settings(target, environment, nccl),
        warnings=[
            *target.notes,
            *target.network.warnings,
            *warnings,
            *warnings_for_ignored(environment.variables, target.gpu),
        ],
    )
