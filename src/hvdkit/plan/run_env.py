"""The variables that the module sets."""

from pathlib import Path

from hvdkit.plan import stack_variables
from hvdkit.plan.build_env import describe_gpu
from hvdkit.plan.environment import Environment
from hvdkit.plan.recipe import as_settings, describe_mpi, horovod_variables
from hvdkit.plan.target import Target
from hvdkit.probe.toolchain import Nccl
from hvdkit.settings import Setting, assign, from_site_file, merged, prepend
from hvdkit.site.shell import SYSTEM_PATH


def run_settings(target: Target, environment: Environment, nccl: Nccl | None) -> list[Setting]:
    mpi = target.mpi
    settings = [assign("HVDKIT_BUILD", target.places.folder, "the build that is loaded")]
    if str(mpi.wrapper.parent) not in f"{target.env['PATH']}:{SYSTEM_PATH}".split(":"):
        settings.append(prepend("PATH", mpi.wrapper.parent, f"the launcher of {mpi.row.title}"))
    settings += _python_settings(environment)
    settings += [prepend("LD_LIBRARY_PATH", folder, "the MPI's libraries need it") for folder in mpi.library_path]
    if environment.mpi4py and not mpi.packaged and str(mpi.wrapper.parent) not in SYSTEM_PATH.split(":"):
        settings.append(prepend("LD_LIBRARY_PATH", mpi.library.parent, "mpi4py must find the same MPI"))
    if nccl and target.nccl:
        settings.append(prepend("LD_LIBRARY_PATH", nccl.library.parent, "the framework must load the site's NCCL too"))
    settings += [*target.network.settings, *settings_for_the_mpi(target)]
    settings += stack_variables.for_the_module(environment.variables)
    return merged([*settings, *from_site_file(target.site.env, target.entry.env)])


def settings_for_the_mpi(target: Target) -> list[Setting]:
    """Those of the MPI table."""
    return as_settings(horovod_variables.run_variables(describe_mpi(target.mpi), describe_gpu(target)))


def settings_for_packages(folder: Path) -> list[Setting]:
    why = "this build's Horovod, for a Python that hvdkit didn't make"
    return [prepend("PATH", folder / "bin", why), prepend("PYTHONPATH", folder, why)]


def _python_settings(environment: Environment) -> list[Setting]:
    programs = environment.python.parent
    if environment.shared:
        python = [] if str(programs) in SYSTEM_PATH.split(":") else [prepend("PATH", programs, "the site's Python")]
        return [*python, *settings_for_packages(environment.site_packages)]
    settings = [prepend("PATH", programs, "Python with Horovod")]
    if environment.copied_to:
        settings += settings_for_packages(environment.site_packages)
    if not environment.users_own:
        settings.append(assign("PYTHONNOUSERSITE", 1, "a framework in ~/.local would hide the one that was built for"))
    return settings
