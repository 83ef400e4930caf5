"""A Horovod module that someone else wrote, such as EasyBuild. It has no manifest, so one is made by asking it."""

import importlib.metadata
import shutil
from datetime import datetime, timezone
from pathlib import Path

from hvdkit.errors import InputError, StepError
from hvdkit.plan.environment import found_environment
from hvdkit.plan.plan import Plan
from hvdkit.probe.extension import probe_extension
from hvdkit.probe.interpreter import Interpreter, probe_interpreter
from hvdkit.probe.mpi import with_driver_stubs
from hvdkit.probe.toolchain import Compiler
from hvdkit.publish.manifest import Audit, Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.settings import applied
from hvdkit.site.model import GpuMode, Site
from hvdkit.site.modules import HOROVOD_MODULE_NAMES, LoadedModules, load_modules, module_command
from hvdkit.site.mpi import find_wrapper, identify
from hvdkit.site.mpi_choice import loaded_entry_name
from hvdkit.site.shell import clean_env
from hvdkit.site.tools import site_cuda
from hvdkit.spec.spec import Spec

_PACKAGES = {"tensorflow": "tensorflow", "pytorch": "torch"}


def find_build_or_site_module(site: Site, prefix: Prefix, name: str | None) -> Manifest:
    """A build in the prefix; else whatever Horovod `module load` gives for that name in this shell."""
    try:
        return prefix.find(name)
    except InputError as not_in_prefix:
        if not (name and module_command() and name.partition("/")[0] in HOROVOD_MODULE_NAMES):
            raise
        try:
            modules = load_modules([name])
        except InputError as not_loaded:
            if name.partition("/")[0] == "horovod":
                raise not_in_prefix from None
            raise not_loaded from None
        if "HVDKIT_BUILD" in modules.env:  # one of hvdkit's, in another prefix
            raise
    return _describe(site, modules)


def _describe(site: Site, modules: LoadedModules) -> Manifest:
    name, env = modules.names[-1], applied(modules.settings, clean_env())
    python = _interpreter(name, env)
    horovod = python.distributions["horovod"]
    extensions = {
        framework: library
        for framework, package in _PACKAGES.items()
        for library in horovod.folder.glob(f"horovod/{package}/mpi_lib*.so")
    }
    wrapper = find_wrapper(env["PATH"], env)
    if not extensions or not wrapper:
        lacks = "an MPI's mpicxx on PATH" if extensions else "Horovod an extension for TensorFlow or PyTorch"
        raise InputError(f"The module {name} doesn't give {lacks}. Load it, and run `hvdkit doctor`.")
    toolkit = site_cuda(None, env)
    cuda = toolkit.prefix if toolkit else None
    entry = loaded_entry_name(site, modules.env["LOADEDMODULES"].split(":"))
    mpi = identify(wrapper, env, entry, cuda_prefix=cuda)
    for_loading = with_driver_stubs(mpi.library, env, cuda)
    loaded = probe_extension(python.path, next(iter(extensions)), for_loading)
    if loaded.failed:
        raise StepError(f"The extension of {name} doesn't load. Load it, and run `hvdkit doctor`.", loaded.output)
    extension = loaded.reports[0]
    gpu: GpuMode = "nccl" if "nccl" in extension.features else "mpi" if "cuda" in extension.features else "none"
    found = found_environment(python, gloo="gloo" in extension.features)
    frameworks = {framework: version for framework, version in found.frameworks.items() if framework in extensions}
    plan = Plan(
        module=name,
        horovod=horovod.version.partition("+")[0],
        environment=found.model_copy(update={"frameworks": frameworks, "site_packages": horovod.folder}),
        mpi=mpi,
        compiler=Compiler(path=wrapper, kind="unknown", version=""),
        gpu=gpu,
        event_loop=extension.event_loop,
        cuda=None,
        cuda_arch=[],
        nccl=None,
        modules=modules.names,
        build_env=[],
        run_env=[],
        warnings=[],
    )
    return Manifest(
        build=name,
        folder=horovod.folder,
        created=datetime.now(timezone.utc),
        fingerprint="",
        hvdkit=importlib.metadata.version("hvdkit"),
        site_file=None,
        patches=[],
        conda_packages=[],
        python_packages={package: each.version for package, each in sorted(python.distributions.items())},
        spec=Spec(python=python.path),
        plan=plan,
        site_settings=modules.settings,
        audit=Audit(ranks="skipped", extensions=extensions, libraries=extension.libraries),
        is_site_module=True,
    )


def _interpreter(name: str, env: dict[str, str]) -> Interpreter:
    found = shutil.which("python", path=env["PATH"]) or shutil.which("python3", path=env["PATH"])
    python = probe_interpreter(Path(found), env) if found else None
    if python is None or "horovod" not in python.distributions:
        raise InputError(f"With the module {name} loaded, {found or 'python'} has no Horovod.")
    return python
