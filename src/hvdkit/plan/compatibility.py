"""Refuses, before anything is compiled, the combinations that can't work, and says what to do instead."""

from collections.abc import Iterator

from hvdkit.errors import InputError
from hvdkit.plan.environment import Environment
from hvdkit.plan.recipe import TITLES, older, recipe, row_for
from hvdkit.plan.target import Target
from hvdkit.probe.toolchain import Cuda, Nccl
from hvdkit.text import minor_release

_OTHER_COMPILER = "Load another compiler's module, or pass `--compiler conda-forge{}`."
# From the first version up to the fix. The LL128 protocol, which is on by default, was wrong on unaligned buffers, and
# then on nodes with a network card for each GPU.
_CORRUPTING_NCCLS = [("2.5.0", "2.15.5"), ("2.18.0", "2.18.3")]


def check_compatibility(target: Target, environment: Environment, nccl: Nccl | None) -> list[str]:
    """Raises with every refusal at once; returns the warnings."""
    refusals = [*_too_old(target, environment)]
    if target.cuda:
        refusals += [*_cuda_problems(target, target.cuda, environment), *_transport_problems(target, environment, nccl)]
    if environment.users_own:
        refusals += _conda_packages_needed(target)
    if refusals:
        raise InputError("\n".join(refusals))
    return [*_untested(target, environment)]


def _too_old(target: Target, environment: Environment) -> Iterator[str]:
    for name, version in {"python": environment.python_version, **environment.frameworks}.items():
        oldest = recipe().supported[name][0]
        if older(version, oldest):
            yield f"{TITLES[name]} {version} is too old: use {oldest} or later."
    for name, version in environment.frameworks.items():
        needed = row_for(version, recipe().oldest_gcc[name])
        if needed and target.compiler.kind == "gcc" and older(target.compiler.version, needed):
            yield (
                f"{TITLES[name]} {version} needs GCC {needed} or later, but {target.compiler.path} is "
                f"{target.compiler.version}. {_OTHER_COMPILER.format('')}"
            )


def _untested(target: Target, environment: Environment) -> Iterator[str]:
    compiler = target.compiler
    versions = {"python": environment.python_version, **environment.frameworks, compiler.kind: compiler.version}
    for name, version in versions.items():
        if name not in recipe().supported:
            yield f"{name} {version} has not been tested; trying it."
            continue
        oldest, newest = recipe().supported[name]
        if older(newest, version) or older(version, oldest):
            side = "newer" if older(newest, version) else "older"
            yield f"{TITLES[name]} {version} is {side} than those tested ({oldest} to {newest}); trying it."
    if environment.users_own and environment.nccl and target.gpu == "none":
        yield "This environment has CUDA libraries, but the build is for CPUs. For GPUs, add `--gpu nccl`."


def _cuda_problems(target: Target, cuda: Cuda, environment: Environment) -> Iterator[str]:
    for name in environment.frameworks:
        release = environment.cuda.get(name)
        if release is None:
            yield f"{TITLES[name]} here is a CPU build. Install its CUDA build, or pass `--gpu none`."
        elif (major := release.partition(".")[0]) != cuda.major:
            yield (
                f"{TITLES[name]} was built with CUDA {release}, but {cuda.prefix} is CUDA {cuda.version}. "
                f"Name a CUDA {major} toolkit with --cuda."
            )
    if not target.cuda_arch:
        yield "This machine has no GPU, so name the compute nodes' GPUs with `--cuda-arch 80,90`, or in the site file."
    limits = row_for(cuda.version, recipe().cuda)
    if limits is None:
        yield f"CUDA {cuda.version} is too old: use {next(iter(recipe().cuda))} or later."
        return
    if target.compiler.kind == "gcc" and older(limits.gcc, target.compiler.version):
        yield (
            f"CUDA {cuda.version} takes GCC {limits.gcc} at most, but {target.compiler.path} is "
            f"{target.compiler.version}. {_OTHER_COMPILER.format('=' + limits.gcc)}"
        )
    if target.driver and older(target.driver, limits.driver):
        yield (
            f"CUDA {cuda.version} needs driver {limits.driver} or later, but the nodes have {target.driver}. "
            "Use a framework built for an older CUDA, or have the driver upgraded."
        )
    known = cuda.architectures or range(limits.architectures[0], limits.architectures[1] + 1)
    for architecture in target.cuda_arch:
        if architecture not in known:
            yield (
                f"CUDA {cuda.version} can't compile for sm_{architecture} (it covers {known[0]} to {known[-1]}). "
                "Correct --cuda-arch, or use another toolkit."
            )


def _transport_problems(target: Target, environment: Environment, nccl: Nccl | None) -> Iterator[str]:
    if target.gpu == "mpi":
        aware = target.mpi.cuda_aware if target.entry.cuda_aware is None else target.entry.cuda_aware
        if aware is False or (aware is None and target.mpi.row.cuda_aware is False):
            yield (
                f"{target.mpi.title} is not CUDA-aware, so `--gpu mpi` would crash on the first GPU tensor. "
                "Use `--gpu nccl`, or a CUDA-aware MPI."
            )
    elif nccl is None:
        major = target.cuda.major if target.cuda else ""
        yield f"No NCCL found. Install nvidia-nccl-cu{major} beside the framework, or name the site's with --nccl."
    elif any(older(nccl.version, fixed) and not older(nccl.version, first) for first, fixed in _CORRUPTING_NCCLS):
        yield f"NCCL {nccl.version} can corrupt data, as its later release notes say. Use 2.18.3 or later."
    elif target.nccl and older(nccl.version, minor_release(environment.oldest_nccl)):
        yield (
            f"The site's NCCL {nccl.version} is older than the {environment.oldest_nccl} that the framework needs, "
            "and a process loads only one NCCL. Name a newer one, or leave it to the framework's."
        )
    elif nccl.cuda and target.cuda and nccl.cuda != target.cuda.major:
        yield f"{nccl.library} is built for CUDA {nccl.cuda}, but the toolkit is {target.cuda.version}. Use its NCCL."


def _conda_packages_needed(target: Target) -> Iterator[str]:
    if target.mpi.packaged and target.mpi.prefix == target.places.env:
        yield "--python adds no conda packages to your environment: load an MPI's module, or name one with --mpi."
    if target.compiler.packages:
        yield "--python uses no conda packages: load a compiler's module, or name one with --compiler."
    if target.cuda and target.cuda.packages:
        yield "--python uses no conda packages: load a CUDA module, or name a toolkit with --cuda."
