"""An easyconfig for a site whose framework EasyBuild has built: same toolchain, same Python, same CUDA and NCCL."""

import logging
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.routes.easybuild.easyconfig import Easyconfig, easybuild_version, eb_env, find_eb
from hvdkit.plan.recipe import TITLES, as_settings, horovod_variables, older, recipe
from hvdkit.process import capture
from hvdkit.record import Record
from hvdkit.resources import RECIPES
from hvdkit.site.families import families
from hvdkit.spec.options import BuildOptions

log = logging.getLogger(__name__)

_HOOK = RECIPES / "easybuild" / "describe_hook.py"
_OPTIONS = ("gpu", "cuda_arch", "gloo")  # the framework's easyconfig decides the rest
_FOR_BUILDING = ["CMake"]
_FOR_RUNNING = ["Python", "Python-bundle-PyPI", "PyYAML"]  # these hold all of Horovod's requirements
_FOR_GPUS = {"none": [], "mpi": ["CUDA"], "nccl": ["CUDA", "NCCL"]}


class Software(Record):
    name: str
    version: str
    suffix: str = ""
    system: bool = False

    def as_dependency(self) -> str:
        texts = [self.name, self.version, *([self.suffix] if self.suffix or self.system else [])]
        return f"({', '.join([*map(repr, texts), *(['SYSTEM'] if self.system else [])])})"


class FrameworkEasyconfig(Record):
    framework: Software
    toolchain: dict[str, str]
    mpi: str | None
    dependencies: dict[str, Software]


def easyconfig_on(framework_easyconfig: str, options: BuildOptions) -> Easyconfig:
    for name in (each.name for each in fields(options)):
        if name not in _OPTIONS and getattr(options, name) is not None:
            given = "a stack" if name == "stack" else f"--{name}"
            raise InputError(f"With --on, the framework's easyconfig decides what to build on, so leave out {given}.")
    base = _describe(framework_easyconfig)
    default_gpu = "nccl" if "CUDA" in base.dependencies else "none"
    operations, gloo = options.gpu or default_gpu, bool(options.gloo)
    _check(base, operations)
    software, mpi, gpu = base.framework, _mpi(base), _gpu(operations, options.cuda_arch)
    # $OPTFLAGS has the site's --optarch, as for all else that its EasyBuild compiles.
    build = horovod_variables.Build([software.name.lower()], gloo, mpi, gpu, "$CXX", ["$OPTFLAGS"], ldflags="$LDFLAGS")
    variant = "" if operations == default_gpu else {"none": "-CPU", "mpi": "-GPUDirect"}[operations]
    launch = families()[mpi.family].launch
    needed = [base.dependencies[name] for name in (*_FOR_RUNNING, *_FOR_GPUS[operations])]
    parts = [f"{each.name} {each.version}" for each in (software, *needed[len(_FOR_RUNNING) :])]
    return Easyconfig(
        toolchain=base.toolchain,
        versionsuffix=f"{software.suffix}-{software.name}-{software.version}{variant}{'-Gloo' if gloo else ''}",
        built_with=", ".join([*parts, mpi.row["title"], *(["Gloo"] if gloo else [])]),
        build_dependencies=[base.dependencies[name].as_dependency() for name in _FOR_BUILDING],
        dependencies=[each.as_dependency() for each in (*needed, software)],
        build_settings=as_settings(horovod_variables.build_variables(build)),
        quote='"{}"'.format,
        frameworks=[software.name.lower()],
        features=horovod_variables.features(gloo, mpi=True, gpu_operations=operations),
        launcher=[*launch.alone, *launch.as_root],
        python="python",
        python_release="%(pyshortver)s",
        # The MPI's own module sets those that name its folder.
        module_variables=as_settings(
            each for each in horovod_variables.run_variables(mpi, gpu) if "$" not in each.value
        ),
        cuda_compute_capabilities=[f"{arch // 10}.{arch % 10}" for arch in options.cuda_arch or [] if gpu],
    )


def _describe(name: str) -> FrameworkEasyconfig:
    """Only EasyBuild can read an easyconfig, and knows where the site keeps them."""
    easybuild_version()
    is_module_name = not name.endswith(".eb")
    asked = {
        "HVDKIT_EASYCONFIG": f"{name.replace('/', '-')}.eb" if is_module_name else str(Path(name).expanduser()),
        "HVDKIT_DEPENDENCIES": " ".join([*_FOR_BUILDING, *_FOR_RUNNING, *_FOR_GPUS["nccl"]]),
    }
    done = capture([find_eb(), f"--hooks={_HOOK}"], eb_env() | asked, timeout=900)
    if answer := re.search(r"(?m)^hvdkit: (.*)", done.stdout):
        return FrameworkEasyconfig.model_validate_json(answer[1])
    raise InputError(f"--on: EasyBuild can't read {name}.\n{done.stderr.strip()}")


def _check(base: FrameworkEasyconfig, gpu: str) -> None:
    software = base.framework
    if software.name.lower() not in horovod_variables.FRAMEWORKS:
        raise InputError(f"--on takes an easyconfig of PyTorch or TensorFlow, not of {software.name}.")
    for each in (software, *filter(None, [base.dependencies.get("Python")])):
        oldest = recipe().supported[each.name.lower()][0]
        if older(each.version, oldest):
            raise InputError(f"{TITLES[each.name.lower()]} {each.version} is too old: use {oldest} or later.")
    if missing := [name for name in _FOR_GPUS[gpu] if name not in base.dependencies]:
        raise InputError(
            f"--gpu {gpu} needs a {software.name} that depends on {missing[0]}, and this one doesn't. "
            "Choose another, pass --gpu none, or load its module and use --python."
        )
    if missing := [name for name in (*_FOR_BUILDING, *_FOR_RUNNING) if name not in base.dependencies]:
        toolchain = "{name}/{version}".format(**base.toolchain)
        raise InputError(f"EasyBuild has no easyconfig of {' or '.join(missing)} for {toolchain}, which Horovod needs.")


def _mpi(base: FrameworkEasyconfig) -> horovod_variables.Mpi:
    name = base.mpi or ""
    row = next((row for row in families().values() if re.match(row.modules, name, re.IGNORECASE)), None)
    if row is None:
        has = f"{name}, an MPI that hvdkit doesn't know" if name else "no MPI"
        raise InputError(f"The toolchain {base.toolchain['name']} has {has}. Load the modules, and use --python.")
    prefix = f"$EBROOT{name.upper()}" + ("/mpi/latest" if row.name == "intelmpi" else "")
    return horovod_variables.Mpi(row.name, row.model_dump(), prefix, f"{prefix}/bin/mpicxx", folders=())


def _gpu(operations: str, named: list[int] | None) -> horovod_variables.Gpu | None:
    if operations == "none":
        if named:
            log.warning("--cuda-arch has no effect: this build is for CPUs.")
        return None
    # The template has the site's capabilities, even where the easyconfig names others.
    architectures: Sequence[int | str] = named or ["%(cuda_int_comma_sep)s"]
    return horovod_variables.Gpu(operations, "$EBROOTCUDA", architectures, "$EBROOTNCCL/include", "$EBROOTNCCL/lib")
