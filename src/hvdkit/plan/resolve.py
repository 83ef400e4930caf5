"""From a Site and a Spec to a Plan, and to the Spec with every open option filled in."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hvdkit.plan.environment import Environment, expected_environment, found_environment, is_shared_python
from hvdkit.plan.plan import Plan, make_plan
from hvdkit.plan.stack_checks import check_stack
from hvdkit.plan.target import Places, Target, find_target
from hvdkit.probe.elf import dependencies
from hvdkit.probe.interpreter import Interpreter, probe_interpreter
from hvdkit.settings import applied
from hvdkit.site.model import Site
from hvdkit.site.modules import load_modules, loaded_modules
from hvdkit.site.mpi_choice import MpiLocation, modules_besides_mpis
from hvdkit.site.needed_modules import files_of, needed_modules
from hvdkit.site.shell import clean_env
from hvdkit.spec.options import DIRECT_ROUTE
from hvdkit.spec.spec import Origin, Spec


@dataclass(frozen=True)
class Resolved:
    spec: Spec
    target: Target
    plan: Plan


def resolve(site: Site, spec: Spec, places: Places) -> Resolved:
    """Asks the site's programs and libraries what they are, and installs nothing."""
    loaded = loaded_modules() if spec.loaded_modules is None else spec.loaded_modules
    about_the_stack = check_stack(spec.stack_content, spec.gpu) if spec.stack_content else []
    environment = _environment(spec, loaded, places)
    for_python = modules_besides_mpis(site, loaded) if spec.python else []
    target = find_target(site, spec, places, environment, loaded, for_python)
    target = _without_unneeded_modules(replace(target, notes=[*about_the_stack, *target.notes]), environment)
    needs_the_shells_modules = spec.python or not target.mpi_choice.located_by_site
    needed = [name for name in loaded if needs_the_shells_modules and name in target.modules.names]
    spec = replace(spec, loaded_modules=needed)
    return Resolved(_filled_in(spec, target, environment), target, make_plan(target, environment))


def _environment(spec: Spec, loaded: list[str], places: Places) -> Environment:
    if spec.stack_content:
        return expected_environment(spec.stack_content, places.env, spec.gloo, spec.gpu)
    assert spec.python
    python, is_shared = examine_python(spec.python, loaded)
    environment = found_environment(python, gloo=spec.gloo)
    if is_shared:
        return environment.with_horovod_in(places.packages)
    return environment.with_a_copy_from(places.packages) if (spec.via or DIRECT_ROUTE) == DIRECT_ROUTE else environment


def examine_python(path: Path, loaded: list[str]) -> tuple[Interpreter, bool]:
    """The interpreter as it is with these modules loaded, and whether the site provides it."""
    from_modules = load_modules(loaded).settings
    python = probe_interpreter(path, applied(from_modules, clean_env()))
    return python, is_shared_python(python, from_modules)


def _without_unneeded_modules(target: Target, environment: Environment) -> Target:
    """Cray's compiler drivers take their settings from all the modules that are loaded, so there all stay."""
    if not target.modules.each or target.mpi.row.compiler:
        return target
    files = [target.compiler.path, *([] if target.mpi.packaged else files_of(target.mpi, target.modules))]
    files += [target.cuda.prefix / "bin" / "nvcc"] if target.cuda else []
    files += [target.nccl.library] if target.nccl else []
    if plugin := target.network.plugin:
        files += [plugin.library, *filter(None, dependencies(plugin.library, target.env).values())]
    files += [environment.python] if environment.users_own else []
    needed = needed_modules(target.modules, files, target.site_modules, for_python=environment.users_own)
    notes = []
    if unneeded := [name for name in target.modules.names if name not in needed.names]:
        notes.append(
            f"Left out these loaded modules, which the build doesn't use: {' '.join(unneeded)}. "
            "If jobs need one of them, list it under `modules` in the site file."
        )
    return replace(target, modules=needed, notes=[*target.notes, *notes])


def _filled_in(spec: Spec, target: Target, environment: Environment) -> Spec:
    compiler, mpi, choice = target.compiler, target.mpi, target.mpi_choice
    found: dict[str, tuple[Any, Origin]] = {
        "compiler": (
            f"conda-forge={compiler.version}" if compiler.packages else str(compiler.path),
            "site" if target.compiler_from_site else "machine",
        ),
        "gpu": (target.gpu, "default"),
        "gloo": (environment.gloo, "default"),
        "cuda": (target.cuda.prefix if target.cuda and not target.cuda.packages else None, "site"),
        "cuda_arch": (target.cuda_arch or None, "site" if target.site.names_gpu_architectures else "machine"),
        "nccl": (target.nccl and target.nccl.include.parent, "site"),
    }
    origins: dict[str, Origin] = {
        name: origin if getattr(spec, name) is None else "option"
        for name, (value, origin) in found.items()
        if value is not None
    }
    location = MpiLocation(packaged=mpi.family)
    if not mpi.packaged:
        location = MpiLocation(prefix=mpi.prefix, library_path=mpi.library_path)
    return replace(
        spec,
        **{name: value for name, (value, _) in found.items()},
        mpi=str(choice.entry.prefix) if spec.names_an_mpi_folder else mpi.name,
        mpi_location=None if choice.located_by_site else location,
        via=spec.via or DIRECT_ROUTE,
        origins=origins | spec.origins,
    )
