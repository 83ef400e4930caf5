"""`--like`: the Spec and the packages with which an earlier build is repeated."""

import contextlib
import logging
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.install.pins import Pins, freed_from_its_mpi
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import source_digest
from hvdkit.publish.manifest import Manifest, read_manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.resources import ENVS
from hvdkit.site.model import Site
from hvdkit.site.values import absolute
from hvdkit.spec.options import BuildOptions
from hvdkit.spec.spec import Spec
from hvdkit.spec.stack import Stack
from hvdkit.spec.stack_file import file_of, load_stack

log = logging.getLogger(__name__)


def find_earlier_build(name: str, prefix: Prefix) -> Manifest:
    """A build or a module of the prefix; or the path of a manifest, or of the folder that holds one."""
    path = absolute(name)
    if (path / "manifest.json").is_file():
        return read_manifest(path / "manifest.json")
    if path.is_file():
        return read_manifest(path)
    if name.endswith(".json") or name.startswith(("/", ".", "~")):
        raise InputError(f"--like: there is no manifest at {name}")
    return prefix.find(name)


def repeat(earlier: Manifest, site: Site, options: BuildOptions, upgrade: bool) -> tuple[Spec, Pins]:
    spec = earlier.spec.changed(**dict.fromkeys(_left_to_the_site(earlier.spec, site)))
    same_stack = not (options.stack or options.python)
    if "derived" in spec.origins.values():
        log.warning(_what_is_unknown(earlier))
    if earlier.source_digest != source_digest():
        log.warning(f"The patch series has changed since {earlier.build} was built. This build gets today's.")
    if same_stack and spec.stack_content:
        spec = _with_usable_stack(spec, spec.stack_content, earlier, upgrade)
    if not same_stack and not upgrade:
        log.warning(f"With another stack or Python, the packages are not held to the versions of {earlier.build}.")
    pins = Pins.of(earlier) if same_stack and not upgrade else Pins()
    # An MPI that no site file locates is sought again when it is named, so the same name may find another.
    same_mpi = options.mpi is None or (options.mpi == spec.mpi and spec.mpi_location is None)
    if not same_mpi:
        pins = pins.for_another_mpi()
        if spec.stack_content and spec.origins.get("stack") == "derived":
            spec = spec.changed(stack_content=freed_from_its_mpi(spec.stack_content))
    return spec.with_options(options), pins


def warn_of_differences(earlier: Plan | None, plan: Plan) -> None:
    """Says what the site or the options have changed, besides the packages."""
    for difference in site_differences(earlier, plan) if earlier else ():
        log.warning(difference)


def site_differences(earlier: Plan, plan: Plan) -> list[str]:
    before, after = _site_parts(earlier), _site_parts(plan)
    changed = (part for part in before if part in after and before[part] != after[part])
    return [f"The {part} was {before[part]}, and is now {after[part]}." for part in changed]


def _site_parts(plan: Plan) -> dict[str, str]:
    """A packaged part has no version here, because that is known only once it is installed."""
    mpi, compiler, cuda = plan.mpi, plan.compiler, plan.cuda
    parts = {
        "list of modules": " ".join(plan.modules) or "empty",
        "MPI": f"the packaged {mpi.row.title}" if mpi.packaged else f"{mpi.title} in {mpi.prefix}",
        "compiler": "conda-forge's" if compiler.packages else f"{compiler.kind} {compiler.version} at {compiler.path}",
    }
    if cuda:
        parts["CUDA toolkit"] = "conda-forge's" if cuda.packages else f"{cuda.version} in {cuda.prefix}"
    if plan.environment.users_own:
        parts["framework"] = ", ".join(map(" ".join, plan.environment.frameworks.items()))
    return parts


def _left_to_the_site(spec: Spec, site: Site) -> list[str]:
    """The site file holds the facts about the cluster, so a repeat follows it unless an option overrode it."""
    named_today = {"compiler": site.compiler, "cuda_arch": site.names_gpu_architectures}
    return [
        name
        for name, origin in spec.origins.items()
        if origin == "site" or (origin in ("machine", "derived") and named_today.get(name))
    ]


def _what_is_unknown(earlier: Manifest) -> str:
    unknown = ["whether --partition was given"]
    if earlier.spec.origins.get("compiler") == "derived":
        unknown.append("whether its compiler was named with --compiler or just found")
    if earlier.spec.stack_content:
        unknown.append("what its stack file said")
    return (
        f"{earlier.build} goes back to a release that didn't record a build's options, so they are derived from what "
        f"was built. These can't be known: {'; '.join(unknown)}. Give any option that matters beside --like."
    )


def _with_usable_stack(spec: Spec, stack: Stack, earlier: Manifest, upgrade: bool) -> Spec:
    """The stored stack will do, unless it lacks the passwords of its URLs, or was derived from the exact packages."""
    derived = spec.origins.get("stack") == "derived"
    original = next((path for path in (stack.path, ENVS / stack.path.name) if file_of(path).is_file()), None)
    if derived and upgrade:
        if original is None:
            raise InputError(
                f"--upgrade needs the stack file of {earlier.build}, and {stack.path} is gone. Give one beside --like."
            )
        return spec.changed(stack=str(original), stack_content=load_stack(original))
    if derived:
        return _with_sources_from(earlier.folder / f"{stack.name}.yml", spec, stack)
    if stack.lacks_passwords():
        with contextlib.suppress(InputError):  # the file, or one that it includes, may have changed in any way
            if original and (on_disk := load_stack(original)).without_passwords() == stack:
                return spec.changed(stack_content=on_disk)
        log.warning(f"The passwords in the stack's URLs aren't stored, and {stack.path} is gone or has changed.")
    return spec.changed(stack_content=stack.without_password_marks())


def _with_sources_from(pinned_file: Path, spec: Spec, stack: Stack) -> Spec:
    """An old manifest names no channel or index, but the pinned stack in its build's folder does."""
    if not pinned_file.is_file():
        log.warning(f"{pinned_file} isn't on this machine, so the packages are sought on conda-forge and PyPI only.")
        return spec
    pinned = load_stack(pinned_file).without_password_marks()
    return spec.changed(stack_content=pinned.model_copy(update={"name": stack.name, "path": stack.path}))
